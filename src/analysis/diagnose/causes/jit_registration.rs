//! `jit-registration`: a JIT tells the debugger of each piece of code that it makes.

use crate::analysis::diagnose::{CauseId, Evidence, Finding, UnclaimedTime};
use crate::analysis::stop_reasons::StopReason;

pub const ID: CauseId = CauseId("jit-registration");

pub(super) fn find(unclaimed: &mut UnclaimedTime) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::JitRegistration);
    Some(
        unclaimed
            .take_stops(ID, "A JIT compiler stops the program to show the debugger its code", &selected)?
            .with_evidence(Evidence::Observation(
                "It is held in __jit_debug_register_code, and each stop costs more than the last.",
            ))
            .with_remedy(
                "turn off the runtime's gdb interface (for Numba NUMBA_DEBUGINFO=0, for Julia ENABLE_GDBLISTENER=0)",
            ),
    )
}
