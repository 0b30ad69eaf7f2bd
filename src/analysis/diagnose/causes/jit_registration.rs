//! `jit-registration`: a JIT tells the debugger of each piece of code that it makes.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.stops(|reason| reason == StopReason::JitRegistration);
    Some(
        case.take_stops("jit-registration", "A JIT compiler stops the program to show the debugger its code", &claim)?
            .because("It is held in __jit_debug_register_code, and each stop costs more than the last.".to_owned())
            .remedy(
                "turn off the runtime's gdb interface (for Numba NUMBA_DEBUGINFO=0, for Julia ENABLE_GDBLISTENER=0)",
            ),
    )
}
