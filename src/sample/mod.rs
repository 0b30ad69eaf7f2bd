//! Samples a process tree. docs/sampling.md explains the three ways to a stack: peek, seize and borrow.

mod borrow;
mod budget;
mod catalog;
mod clock;
mod discovery;
mod family;
mod log;
mod member;
mod peek;
mod procfs;
mod resolver;
mod roles;
mod seize;
mod snapshot;
mod space;
mod stoppers;
mod subject;
mod tree;
mod waits;

pub use catalog::Catalog;
pub use family::Family;
pub use roles::debugger_kind;

use crate::sys::Pid;
use crossbeam_channel::{RecvTimeoutError, Sender};
use log::Log;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// When running threads are stopped for their stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stops {
    Never,
    WithinBudget,
    AtEveryTick,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub interval: Duration,
    pub stops: Stops,
}

pub struct Sampler {
    log: Arc<Log>,
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Sampler {
    /// Samples `root` and its descendants, with times counted from `start`.
    pub fn start(root: Pid, start: Instant, settings: Settings, catalog: Arc<Catalog>) -> std::io::Result<Self> {
        let log = Arc::new(Log::new(start, catalog.sink.clone()));
        let (stop, stopped) = crossbeam_channel::bounded(0);
        let mut tree = tree::Tree::new(root, settings, catalog, log.clone());
        let thread = std::thread::Builder::new().name("clock".into()).spawn(move || {
            crate::sys::scheduling::wake_promptly();
            let mut clock = clock::Clock::new(start, settings.interval);
            while stopped.recv_deadline(clock.next(Instant::now())) == Err(RecvTimeoutError::Timeout) {
                tree.tick();
            }
            tree.finish();
        })?;
        Ok(Self { log, stop, thread })
    }

    pub fn ticks(&self) -> u32 {
        self.log.ticks.load(Ordering::Relaxed)
    }

    /// Whether gdb or cuda-gdb has been seen in the tree.
    pub fn has_seen_debugger(&self) -> bool {
        self.log.has_seen_debugger.load(Ordering::Relaxed)
    }

    /// Returns how many sampling signals got past dbgprof.
    pub fn finish(self) -> u32 {
        drop(self.stop);
        // After a panic there, what was recorded so far is still worth showing.
        let _ = self.thread.join();
        self.log.leaked_signals.load(Ordering::Relaxed)
    }
}
