//! Samples a program that is already running, and leaves it running.

use super::recorder::{Recorder, RecordingOutcome};
use super::running::POLL_INTERVAL;
use super::{RecordingFile, RecordingOptions};
use crate::console::{TerminalStatusLine, end_as_killed};
use crate::linux::front::leave_job_group;
use crate::linux::signals::{SignalNumber, SignalReceiver};
use crate::platform::identity_with;
use crate::recording::{EarlyEndReason, Record, RunSetup};
use crate::sample::{AttachedProcess, Sampler, pause_thread_stops};
use crate::text::printable;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::time::Instant;

pub struct AttachSession {
    pub program: AttachedProcess,
    pub options: RecordingOptions,
}

impl AttachSession {
    pub fn execute(&self, destination: &RecordingFile) -> Result<RecordingOutcome> {
        let recorder = Recorder::start(destination, &self.options, identity_with(self.program.owner))?;
        leave_job_group().context("cannot prepare to sample")?;
        let exit_code = self.record_run(&recorder).map(|()| 0);
        recorder.finish(exit_code, 1)
    }

    fn record_run(&self, recorder: &Recorder) -> Result<()> {
        let Self { program, options } = self;
        let folder = PathBuf::from(format!("/proc/{}/cwd", program.pid));
        let run = options.run_start(program.command(), &folder);
        let run = RunSetup { attached_to: Some(program.pid), rank: program.rank, ..run };
        let (tree, start) = recorder.begin_run(run, || Ok((program.process_tree(), Instant::now())))?;
        program.obstacle().into_iter().for_each(|obstacle| recorder.send(Record::Obstacle(obstacle)));
        let wait = |sampler: &Sampler| {
            let until = if options.duration.is_some() { "" } else { " until Ctrl-C" };
            options.say(&format!(
                "sampling {} (process {}){until}; it will run on",
                printable(&program.name),
                program.pid
            ));
            self.wait(sampler, &recorder.spawner.signals, start)
        };
        let (end, debugger) =
            recorder.sample(tree, start, options.sampling, false, wait).context("cannot start sampling")?;
        recorder.send(Record::End(end));
        debugger.into_iter().for_each(|executable| recorder.record_debugger_details(&executable));
        Ok(())
    }

    /// Waits until sampling is to stop, and returns the reason, or `None` if the program has ended.
    fn wait(&self, sampler: &Sampler, signals: &SignalReceiver, start: Instant) -> Option<EarlyEndReason> {
        let progress = TerminalStatusLine::new(Some("attached").filter(|_| !self.options.is_quiet));
        while self.program.is_alive() {
            let time_left =
                self.options.time_limit().map_or(POLL_INTERVAL, |limit| limit.saturating_sub(start.elapsed()));
            match signals.wait(time_left.min(POLL_INTERVAL)).map(|received| received.signal) {
                Some(SignalNumber::SUSPEND) => {
                    let _no_stops = pause_thread_stops();
                    progress.hide_during(|| signals.suspend());
                }
                Some(SignalNumber::KILL) => end_as_killed(),
                Some(signal) => return Some(EarlyEndReason::Interrupted(signal)),
                None if time_left.is_zero() => return Some(EarlyEndReason::Duration),
                None => progress.show(sampler.ticks()),
            }
        }
        None
    }
}
