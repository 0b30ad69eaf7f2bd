//! Chooses which of a process's idle threads are read at a tick. Reading a thread's state costs a system call, and
//! thread pools have thousands of threads.
//!
//! Idle threads are read in groups, one group at each tick. When the process's CPU clock has grown by more than the
//! threads that were read have run, one of the other threads has woken, and then all threads are read.

use crate::linux::Pid;
use crate::linux::scheduling::cpu_time_of;
use std::time::Duration;

/// This many threads are read at each tick, whether they are idle or not.
const GROUP_SIZE: usize = 64;
/// An idle thread that wakes and runs for less than this is not read until its group is due.
const NOTICEABLE_CPU_TIME: Duration = Duration::from_micros(200);

pub struct IdleThreadReadSchedule {
    pid: Pid,
    due_group: usize,
    /// The total CPU time of the threads, as far as they have been read.
    threads_cpu_time: Duration,
    /// The process's CPU clock at the start of this tick. It is `None` if every thread is read anyway.
    process_cpu_time: Option<Duration>,
    /// The seconds by which `process_cpu_time` is ahead of `threads_cpu_time` while no idle thread runs.
    baseline_gap_seconds: f64,
}

impl IdleThreadReadSchedule {
    pub fn new(pid: Pid) -> Self {
        Self { pid, due_group: 0, threads_cpu_time: Duration::ZERO, process_cpu_time: None, baseline_gap_seconds: 0.0 }
    }

    /// Begins a tick, and returns a function that says whether the thread with a given index is due to be read.
    pub fn begin_tick(&mut self, thread_count: usize) -> impl Fn(usize) -> bool + use<> {
        // The clock is read before the threads, so that threads which keep running can only make the gap smaller.
        self.process_cpu_time = (thread_count > GROUP_SIZE).then(|| cpu_time_of(self.pid)).flatten();
        self.due_group = if (self.due_group + 1) * GROUP_SIZE < thread_count { self.due_group + 1 } else { 0 };
        let (due_group, is_all) = (self.due_group, self.process_cpu_time.is_none());
        move |index| is_all || index == 0 || index / GROUP_SIZE == due_group
    }

    pub fn note_cpu_time(&mut self, ran: Duration) {
        self.threads_cpu_time += ran;
    }

    pub fn has_unexplained_cpu_time(&mut self) -> bool {
        let Some(gap) = self
            .process_cpu_time
            .map(|process_cpu_time| process_cpu_time.as_secs_f64() - self.threads_cpu_time.as_secs_f64())
        else {
            return false;
        };
        self.baseline_gap_seconds = self.baseline_gap_seconds.min(gap);
        gap > self.baseline_gap_seconds + NOTICEABLE_CPU_TIME.as_secs_f64()
    }

    /// Notes that every thread has been read in this tick, so the gap that remains is not caused by an idle thread.
    pub fn note_all_read(&mut self) {
        self.baseline_gap_seconds =
            cpu_time_of(self.pid).unwrap_or_default().as_secs_f64() - self.threads_cpu_time.as_secs_f64();
    }
}
