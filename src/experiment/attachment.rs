//! Samples a program that is already running, and leaves it running.

use super::progress::Progress;
use super::recorder::{Recorder, RecordingOutcome};
use super::running::POLL;
use super::{RecordingFile, RecordingOptions};
use crate::platform::identity_with;
use crate::recording::{EarlyEndReason, Record, RunStart};
use crate::report::printable;
use crate::sample::{AttachedProcess, Sampler, pause_thread_stops};
use crate::sys::signals::{SignalNumber, SignalReceiver};
use anyhow::{Context, Result};
use std::time::Instant;

pub struct AttachSession {
    pub program: AttachedProcess,
    pub method: RecordingOptions,
}

impl AttachSession {
    pub fn conduct(&self, destination: &RecordingFile) -> Result<RecordingOutcome> {
        let recorder = Recorder::start(destination, &self.method, identity_with(self.program.owner))?;
        let exit_code = self.watch(&recorder).map(|()| 0);
        recorder.finish(exit_code)
    }

    fn watch(&self, recorder: &Recorder) -> Result<()> {
        let Self { program, method } = self;
        let run = RunStart { attached_to: Some(program.pid), rank: program.rank, ..method.start_of(program.command()) };
        let (family, start) = recorder.begin(run, || Ok((program.family(), Instant::now())))?;
        program.obstacle().into_iter().for_each(|obstacle| recorder.send(Record::Obstacle(obstacle)));
        let wait = |sampler: &Sampler| {
            let until = if method.duration.is_some() { "" } else { " until Ctrl-C" };
            method.say(&format!(
                "sampling {} (process {}){until}; it will run on",
                printable(&program.name),
                program.pid
            ));
            self.wait(sampler, &recorder.spawner.inbox, start)
        };
        let (end, debugger) =
            recorder.sample(family, start, method.sampling, false, wait).context("cannot start sampling")?;
        recorder.send(Record::End(end));
        debugger.into_iter().for_each(|executable| recorder.describe(&executable));
        Ok(())
    }

    /// Waits until sampling is to stop, and returns the reason, or `None` if the program has ended.
    fn wait(&self, sampler: &Sampler, inbox: &SignalReceiver, start: Instant) -> Option<EarlyEndReason> {
        let progress = Progress::new(Some("attached").filter(|_| !self.method.is_quiet));
        while self.program.is_alive() {
            let left = self.method.time_limit().map_or(POLL, |limit| limit.saturating_sub(start.elapsed()));
            match inbox.wait(left.min(POLL)).map(|request| request.signal) {
                Some(SignalNumber::SUSPEND) => {
                    let _no_stops = pause_thread_stops();
                    inbox.suspend();
                }
                Some(signal) => return Some(EarlyEndReason::Interrupted(signal)),
                None if left.is_zero() => return Some(EarlyEndReason::Duration),
                None => progress.show(sampler.ticks()),
            }
        }
        None
    }
}
