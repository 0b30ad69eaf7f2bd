//! `debuginfod`: the debugger waits for a server of debug info.

use crate::diagnose::Finding;
use crate::diagnose::case::Case;
use crate::ledger::Reason;

pub fn find(case: &mut Case) -> Option<Finding> {
    Some(
        case.take_slow_start("debuginfod", "The debugger waits for a debuginfod server", &[Reason::Debuginfod])?
            .because("Its stack is in libdebuginfod, which asks the servers in DEBUGINFOD_URLS.".to_owned())
            .setting(&case.options, &["set debuginfod enabled off"], "to do without the servers")
            .remedy("unset DEBUGINFOD_URLS in the shell that starts the debugger"),
    )
}
