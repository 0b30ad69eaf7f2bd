//! `debuginfod`: the debugger waits for a server of debug info.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb;

pub const ID: CauseId = CauseId("debuginfod");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    Some(
        unclaimed
            .take_slow_start(ID, "The debugger waits for a debuginfod server", &[StopReason::Debuginfod])?
            .with_evidence(Evidence::Observation(
                "Its stack is in libdebuginfod, which asks the servers in DEBUGINFOD_URLS.",
            ))
            .with_commands(&unclaimed.answers, &[gdb::DISABLE_DEBUGINFOD], "to do without the servers")
            .with_remedy("unset DEBUGINFOD_URLS in the shell that starts the debugger"),
    )
}
