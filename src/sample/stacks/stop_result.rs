//! What a seize and a borrow both report about one stop.

use crate::arch::registers::UserRegisters;
use crate::recording::{PageFaultKind, StackId};
use std::time::{Duration, Instant};

/// What one attempt to stop a thread produced.
#[derive(Default)]
pub struct ThreadStopResult {
    pub stack: Option<StackId>,
    pub held: Duration,
    pub fault: Option<PageFaultKind>,
}

/// Estimates how long a stop kept the thread from working. While a stop is slow to arrive, the thread keeps working in
/// the kernel or waits for a CPU. It can have stood still only for the last part of that wait, while dbgprof woke up.
pub fn time_held(requested_at: Instant, seen_stopped: Instant, released: Instant) -> Duration {
    const LONGEST_WAKE_UP: Duration = Duration::from_micros(100);
    (seen_stopped - requested_at).min(LONGEST_WAKE_UP) + (released - seen_stopped)
}

/// Whether the stack counts as that of a running thread. A stop that came too late finds the thread asleep, and its
/// stack would pass sleeping time off as running time.
pub fn is_running_stack(registers: &UserRegisters) -> bool {
    registers.is_64_bit() && !registers.was_asleep()
}
