//! Tells when cuda-gdb's attach hangs. It waits for the driver, which may never answer while the program is inside a launch.

use crate::linux::Pid;
use crate::linux::procfs::{ProcStateLetter, stat_of};
use crate::linux::scheduling::cpu_time_of;
use std::time::{Duration, Instant};

pub const LONGEST_IDLE_ATTACH: Duration = Duration::from_secs(10);
/// A debugger that only polls for the answer uses less CPU time than this meanwhile, and one that reads symbols far more.
const CPU_TIME_OF_WORK: Duration = Duration::from_secs(1);

const PAGE_FAULTS_OF_WORK: u64 = 100;

pub struct AttachWatch {
    debugger: Pid,
    idle_since: Instant,
    cpu_time_then: Duration,
    page_faults_then: u64,
}

impl AttachWatch {
    pub fn start(debugger: Pid) -> Self {
        Self { debugger, idle_since: Instant::now(), cpu_time_then: Duration::ZERO, page_faults_then: 0 }
    }

    pub fn hangs(&mut self, awaits_user: bool) -> bool {
        let cpu_time = cpu_time_of(self.debugger).unwrap_or_default();
        let stat = stat_of(self.debugger);
        // Symbols from a slow file system take little CPU time, but each page of them is a fault.
        let page_faults = stat.as_ref().map_or(0, |stat| stat.page_faults);
        let is_suspended = stat.is_some_and(|stat| stat.state == ProcStateLetter::Stopped);
        let reads = page_faults > self.page_faults_then + PAGE_FAULTS_OF_WORK;
        if awaits_user || is_suspended || reads || cpu_time > self.cpu_time_then + CPU_TIME_OF_WORK {
            self.idle_since = Instant::now();
            self.cpu_time_then = cpu_time;
            self.page_faults_then = page_faults;
        }
        self.idle_since.elapsed() > LONGEST_IDLE_ATTACH
    }
}
