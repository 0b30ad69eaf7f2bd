//! `debuginfod`: the debugger waits for a server of debug info.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    Some(
        case.take_slow_start("debuginfod", "The debugger waits for a debuginfod server", &[StopReason::Debuginfod])?
            .because("Its stack is in libdebuginfod, which asks the servers in DEBUGINFOD_URLS.".to_owned())
            .setting(&case.options, &["set debuginfod enabled off"], "to do without the servers")
            .remedy("unset DEBUGINFOD_URLS in the shell that starts the debugger"),
    )
}
