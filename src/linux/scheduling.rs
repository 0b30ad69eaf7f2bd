//! Asks the scheduler to wake a sampling thread on time, and reads CPU-time clocks.

use nix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// Returns the calling thread's CPU time. Unlike wall time, it does not include waits for a CPU.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}

/// Returns the CPU time of all the threads of a process, including those that have ended.
pub fn cpu_time_of(process: super::Pid) -> Option<Duration> {
    nix::time::clock_getcpuclockid(process.into()).and_then(clock_gettime).ok().map(Duration::from)
}

/// The first version of the kernel's `struct sched_attr`.
#[repr(C)]
#[derive(Default)]
struct SchedulerAttributes {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime_ns: u64,
    deadline_ns: u64,
    period_ns: u64,
}

/// Gives the calling thread exact timers and, since Linux 6.12, a short time slice, which lets it preempt a busy thread
/// when it wakes. A sampler that has to wait until the program sleeps would mostly see the program asleep.
///
/// This needs no privilege, and a failure only costs precision. Children inherit both settings, so the calling thread
/// must not start any.
pub fn wake_promptly() {
    const SHORTEST_SLICE_NS: u64 = 100_000;
    let _ = nix::sys::prctl::set_timerslack(1);
    let mut attributes = SchedulerAttributes::default();
    // SAFETY: the kernel writes at most the given size to `attributes`, and reads back the size that it wrote there.
    unsafe {
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size_of::<SchedulerAttributes>(), 0) == 0 {
            attributes.runtime_ns = SHORTEST_SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
