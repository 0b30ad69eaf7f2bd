//! Finds the crash that a thread is in the signal handler of.

use super::trigger::CRASH_SIGNALS;
use crate::arch::signal_frame::SignalFrame;
use crate::linux::Pid;
use crate::linux::memory::ProcessMemory;
use crate::sample::{HeldThread, frame_stack_pointers};

/// Returns the first crash, since a handler may raise the signal again, abort or crash itself.
pub fn crash_under_handler(process: Pid, thread: HeldThread, memory: &ProcessMemory) -> Option<SignalFrame> {
    frame_stack_pointers(process, thread)?.array_windows().rev().find_map(|&[inner, outer]| {
        let frame = SignalFrame::parse(&memory.words(inner).ok()?)?;
        (frame.interrupted.sp() == outer && CRASH_SIGNALS.contains(&frame.signal)).then_some(frame)
    })
}
