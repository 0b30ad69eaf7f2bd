//! Starts and ends the threads that sample one run.

use super::clock::TickScheduler;
use super::output::SamplerSharedState;
use super::process::RunProcessMembership;
use super::settings::SamplerSettings;
use super::stacks::{PerfEventReader, StackInterner};
use super::tree_sampler::ProcessTreeSampler;
use crate::recording::Micros;
use crossbeam_channel::{RecvTimeoutError, Sender};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub struct SamplingLosses {
    /// The number of sampling signals that dbgprof could not take back, and that the debugger therefore saw.
    pub leaked_signals: u32,
    pub lost_samples: u64,
    /// dbgprof's CPU time while the program wanted every CPU.
    pub competing_cpu_time: Micros,
}

pub struct Sampler {
    output: Arc<SamplerSharedState>,
    stop: Sender<()>,
    /// It returns [`SamplingLosses::competing_cpu_time`].
    thread: JoinHandle<Duration>,
}

impl Sampler {
    /// Starts to sample `tree`. Times in the recording are counted from `start`.
    pub fn start(
        tree: RunProcessMembership,
        start: Instant,
        settings: SamplerSettings,
        starts_debugger: bool,
        interner: Arc<StackInterner>,
    ) -> std::io::Result<Self> {
        let output = Arc::new(SamplerSharedState::new(start, interner.sink.clone()));
        let (stop, stopped) = crossbeam_channel::bounded(0);
        let clock_output = output.clone();
        let perf =
            settings.perf.map(|scope| PerfEventReader::start(scope, settings.interval, output.clone())).transpose()?;
        let thread = std::thread::Builder::new().name("clock".into()).spawn(move || {
            crate::linux::scheduling::wake_promptly();
            let mut sampler = ProcessTreeSampler::new(tree, settings, perf, interner, clock_output);
            let mut clock = TickScheduler::new(start, settings.interval);
            loop {
                // A debugger's start-up is sampled even during a delay, or it would be counted as the program's time.
                let is_starting = starts_debugger && !sampler.has_program_begun();
                let earliest = if is_starting { start } else { start + settings.delay };
                if stopped.recv_deadline(clock.next_tick(Instant::now().max(earliest)).max(earliest))
                    != Err(RecvTimeoutError::Timeout)
                {
                    break;
                }
                if let Some(interval) = sampler.tick() {
                    clock.set_interval(interval);
                }
            }
            sampler.finish()
        })?;
        Ok(Self { output, stop, thread })
    }

    pub fn ticks(&self) -> u32 {
        self.output.ticks.load(Ordering::Relaxed)
    }

    pub fn has_debugger_now(&self) -> bool {
        self.output.has_debugger_now.load(Ordering::Relaxed)
    }

    /// Returns the executable of the first gdb or cuda-gdb that traced a process and belongs to dbgprof's own user.
    pub fn debugger(&self) -> Option<PathBuf> {
        self.output.debugger.get().cloned()
    }

    pub fn finish(self) -> SamplingLosses {
        drop(self.stop);
        // If the clock thread has panicked, what was recorded so far is still worth showing.
        let competing_cpu_time = self.thread.join().unwrap_or_default().into();
        SamplingLosses {
            competing_cpu_time,
            leaked_signals: self.output.leaked_signals.load(Ordering::Relaxed),
            lost_samples: self.output.lost_samples.load(Ordering::Relaxed),
        }
    }
}
