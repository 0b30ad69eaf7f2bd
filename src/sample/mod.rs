//! Samples a process tree. docs/sampling.md explains the four ways to a stack: peek, perf, seize and borrow.

mod borrow;
mod budget;
mod catalog;
mod clock;
mod discovery;
mod family;
mod faults;
#[cfg(test)]
mod judge;
mod log;
mod member;
mod module_file;
mod peek;
mod perf;
mod perf_map;
mod procfs;
mod resolver;
mod roles;
mod rota;
mod seize;
mod snapshot;
mod space;
mod stoppers;
mod stranger;
mod subject;
mod traps;
mod tree;
mod waits;

pub use catalog::StackInterner;
pub use family::{ProcessTree, is_suspended};
pub use module_file::own_libc;
pub use perf::PerfAccess;
#[cfg(fuzzing)]
pub use procfs::parse_all as parse_proc_files;
pub use stoppers::pause_thread_stops;
pub use stranger::AttachedProcess;

use crate::sys::perf_event::PerfScope;
use crossbeam_channel::{RecvTimeoutError, Sender};
use log::Log;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// When running threads are stopped for their stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopPolicy {
    Never,
    WithinBudget,
    AtEveryTick,
}

#[derive(Clone, Copy, Debug)]
pub struct SamplerSettings {
    pub interval: Duration,
    pub stops: StopPolicy,
    /// With it, only threads that perf_event cannot serve are stopped.
    pub perf: Option<PerfScope>,
    /// From the start of a run to its first tick.
    pub delay: Duration,
}

pub struct SamplingLosses {
    /// Sampling signals that got past dbgprof.
    pub leaked_signals: u32,
    pub lost_samples: u64,
}

pub struct Sampler {
    log: Arc<Log>,
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Sampler {
    /// With times counted from `start`.
    pub fn start(
        family: ProcessTree,
        start: Instant,
        settings: SamplerSettings,
        starts_debugger: bool,
        catalog: Arc<StackInterner>,
    ) -> std::io::Result<Self> {
        let log = Arc::new(Log::new(start, catalog.sink.clone()));
        let (stop, stopped) = crossbeam_channel::bounded(0);
        let shared = log.clone();
        let perf =
            settings.perf.map(|scope| perf::PerfReader::start(scope, settings.interval, log.clone())).transpose()?;
        let thread = std::thread::Builder::new().name("clock".into()).spawn(move || {
            crate::sys::scheduling::wake_promptly();
            let mut tree = tree::Tree::new(family, settings, perf, catalog, shared);
            let mut clock = clock::Clock::new(start, settings.interval);
            loop {
                // A debugger's start is watched even during a delay, or it would pass for the program's time.
                let is_starting = starts_debugger && !tree.has_program_begun();
                let earliest = if is_starting { start } else { start + settings.delay };
                if stopped.recv_deadline(clock.next(Instant::now().max(earliest)).max(earliest))
                    != Err(RecvTimeoutError::Timeout)
                {
                    break;
                }
                tree.tick();
            }
            tree.finish();
        })?;
        Ok(Self { log, stop, thread })
    }

    pub fn ticks(&self) -> u32 {
        self.log.ticks.load(Ordering::Relaxed)
    }

    pub fn has_debugger_now(&self) -> bool {
        self.log.has_debugger_now.load(Ordering::Relaxed)
    }

    /// The executable of the first gdb or cuda-gdb of dbgprof's own user that traced something.
    pub fn debugger(&self) -> Option<PathBuf> {
        self.log.debugger.get().cloned()
    }

    pub fn finish(self) -> SamplingLosses {
        drop(self.stop);
        // After a panic there, what was recorded so far is still worth showing.
        let _ = self.thread.join();
        SamplingLosses {
            leaked_signals: self.log.leaked_signals.load(Ordering::Relaxed),
            lost_samples: self.log.lost_samples.load(Ordering::Relaxed),
        }
    }
}
