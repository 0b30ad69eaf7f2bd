//! The reasons for a stop that the debugger's own lists of breakpoints and options leave possible.

use super::reason::StopReason;
use crate::debugger::cuda_gdb::{BREAK_ON_LAUNCH, KERNEL_EVENTS};
use crate::debugger::{BreakpointKind, DebuggerSettingsAndBreakpoints};

/// Each field is true unless the debugger was asked and has no such thing.
#[derive(Clone, Copy)]
pub struct DebuggerStopFeaturesInUse {
    pub breakpoints: bool,
    pub watchpoints: bool,
    catchpoints: bool,
    break_on_launch: bool,
    kernel_events: bool,
}

impl DebuggerStopFeaturesInUse {
    pub fn of(answers: &DebuggerSettingsAndBreakpoints) -> Self {
        let may_be_on = |option| answers.is_cuda_option_on(option) != Some(false);
        Self {
            breakpoints: answers.may_have_had(BreakpointKind::Breakpoint),
            watchpoints: answers.may_have_had(BreakpointKind::Watchpoint),
            catchpoints: answers.may_have_had(BreakpointKind::Catchpoint),
            break_on_launch: may_be_on(BREAK_ON_LAUNCH),
            kernel_events: may_be_on(KERNEL_EVENTS),
        }
    }

    /// A stop can look like one of the user's without being one. The debugger has breakpoints of its own and steps over
    /// them, and dbgprof causes system-call stops.
    pub fn allow(self, reason: StopReason) -> bool {
        match reason {
            StopReason::Breakpoint => self.breakpoints,
            StopReason::DeviceBreakpoint => self.breakpoints || self.break_on_launch,
            StopReason::Step => self.watchpoints,
            StopReason::Syscall => self.catchpoints,
            StopReason::Exception => self.catchpoints || self.breakpoints,
            StopReason::LaunchEvent => self.break_on_launch || self.kernel_events,
            _ => true,
        }
    }
}
