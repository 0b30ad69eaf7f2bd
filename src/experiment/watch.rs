//! One run: preparing it, starting it, and recording how it went.

use super::Plan;
use super::gpu_watch::GpuWatch;
use super::progress::Progress;
use super::running::Running;
use crate::host::InstalledDebugger;
use crate::launch::{GdbSession, Input, StartError, Streams, Tap, Under};
use crate::recording::{Change, Cut, Exit, Probe, Record, Reply, RunEnd, Topic};
use crate::sample::{Catalog, Family, Losses, Sampler};
use crate::sys::Pid;
use crate::sys::signals::SignalNumber;
use crate::sys::spawn::{Interrupts, Spawner};
use anyhow::{Context, Result, bail};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub struct Watcher<'a> {
    pub plan: &'a Plan,
    pub input: Option<&'a Input>,
    pub spawner: &'a Spawner,
    pub catalog: &'a Arc<Catalog>,
}

#[derive(Default)]
pub struct Finished {
    pub exit_code: u8,
    /// The user wants no more runs.
    pub is_interrupted: bool,
}

impl Watcher<'_> {
    pub fn run(&self, under: Option<&Under>, trial: Option<&Change>) -> Result<Finished> {
        self.prepare()?;
        let (program, sink, start) = (&self.plan.program, &self.catalog.sink, Instant::now());
        let (tap, streams) = match &self.plan.progress {
            Some(pattern) => Tap::open(pattern, start, sink.clone()).map(|(tap, streams)| (Some(tap), streams)),
            None => Streams::inherited().map(|streams| (None, streams)),
        }
        .context("cannot set up the program's output")?;
        let change = trial.cloned().unwrap_or_default();
        let (root, gdb) = match under {
            Some(under) => {
                let gdb = GdbSession::start(under, program, &change, streams, self.spawner);
                gdb.map(|gdb| (gdb.pid, Some(gdb))).with_context(|| format!("cannot start {}", under.debugger.name))?
            }
            None => {
                let spawned = self.spawner.spawn(&mut program.command(&change, streams), Interrupts::Inherited);
                (spawned.map_err(|error| StartError::from_spawn(program.name(), &error))?, None)
            }
        };
        sink.send(Record::Run(self.plan.start_of(under, trial)));
        under.into_iter().for_each(|under| self.note_version(&under.debugger));
        tap.iter().for_each(Tap::begin);

        let label = match (trial, under, &self.plan.under) {
            (Some(_), ..) => "remedy",
            (None, Some(_), _) => "debugged",
            (None, None, Some(_)) => "alone",
            (None, None, None) => "running",
        };
        let mut running = Running {
            gdb,
            is_users_debugger: self.plan.program_is_debugger(),
            ..self.running(root, start, Some(label))
        };
        let end = self.follow(&mut running);
        tap.into_iter().for_each(Tap::finish);
        finished(&end?, &running, under)
    }

    fn running(&self, root: Pid, start: Instant, label: Option<&'static str>) -> Running<'_> {
        Running {
            root,
            family: Family::of(root),
            start,
            gdb: None,
            progress: Progress::new(label.filter(|_| !self.plan.is_quiet)),
            inbox: &self.spawner.inbox,
            shows_debugger_messages: !self.plan.is_quiet,
            is_users_debugger: false,
            exit: None,
            suspended: Duration::ZERO,
            interruption: None,
        }
    }

    fn prepare(&self) -> Result<()> {
        if let Some(script) = &self.plan.prepare {
            let mut shell = Command::new("/bin/sh");
            let root = self.spawner.spawn(shell.arg("-c").arg(script).stdin(Stdio::null()), Interrupts::Inherited);
            let mut running = self.running(root.context("cannot start the --prepare command")?, Instant::now(), None);
            running.outlast();
            match running.exit {
                Some(Exit::Code(code @ 1..)) => bail!("the --prepare command exited with status {code}"),
                Some(Exit::Signal(signal)) => bail!("the --prepare command was ended by {signal}"),
                _ => {}
            }
        }
        self.input.map_or(Ok(()), Input::rewind).context("cannot rewind standard input")
    }

    fn follow(&self, running: &mut Running) -> Result<RunEnd> {
        let (Plan { sampling, duration, under, .. }, sink) = (self.plan, &self.catalog.sink);
        let starts_debugger = running.gdb.is_some() || running.is_users_debugger;
        let sampler =
            Sampler::start(running.family, running.start, *sampling, starts_debugger, self.catalog.clone())
                .with_context(|| format!("cannot start sampling; the program runs on as process {}", running.root))?;
        let gpus = GpuWatch::start(running.family, self.catalog.clone());
        let cut =
            running.sample(&sampler, duration.map(|duration| duration.saturating_add(sampling.delay)), under.is_none());
        let (at, users_debugger) = (running.start.elapsed().into(), sampler.debugger().filter(|_| under.is_none()));
        let Losses { leaked_signals, lost_samples } = sampler.finish();
        gpus.finish(sink);
        running.progress.hide();

        let mut end = RunEnd { at, exit: None, cut, leaked_signals, lost_samples, suspended: running.suspended.into() };
        if end.cut.is_some() {
            // The program may take hours yet, and dbgprof may not live to see it.
            sink.send(Record::End(end.clone()));
            if running.is_users_debugger { running.outlast() } else { running.end() }
        }
        while running.relay() {}
        end.exit = running.gdb.as_ref().map_or(running.exit, |gdb| gdb.transcript.exit);
        sink.send(Record::End(end.clone()));
        for (topic, answer) in running.gdb.iter().flat_map(|gdb| &gdb.transcript.answers) {
            sink.send(Record::Answer(*topic, answer.clone()));
        }
        users_debugger.into_iter().for_each(|executable| self.describe(&executable));
        Ok(end)
    }

    /// Asks a debugger that the user ran for its version and its options, so that none is advised that it lacks.
    fn describe(&self, executable: &Path) {
        let Ok(debugger) = InstalledDebugger::find(executable) else { return };
        debugger
            .defaults()
            .into_iter()
            .for_each(|answer| self.catalog.sink.send(Record::Answer(Topic::Defaults, answer)));
        self.note_version(&debugger);
    }

    fn note_version(&self, debugger: &InstalledDebugger) {
        self.catalog.sink.send(Record::DebuggerVersion(debugger.version.clone()));
        self.catalog.sink.send(Record::Probe(Probe::Debugger, Reply::Text(debugger.banner.clone())));
    }
}

fn finished(end: &RunEnd, running: &Running, under: Option<&Under>) -> Result<Finished> {
    let by_signal = |signal: SignalNumber| (128 + signal.0) as u8;
    let exit_code = match (&end.cut, end.exit) {
        (Some(Cut::Duration), _) if !running.is_users_debugger => 0,
        (_, Some(Exit::Signal(signal))) | (&Some(Cut::Interrupted(signal)), None) => by_signal(signal),
        (_, Some(Exit::Code(code))) => code,
        (Some(_), None) => by_signal(SignalNumber::KILL),
        (None, None) => {
            let words = running.gdb.as_ref().and_then(|gdb| gdb.transcript.last_words.as_ref());
            let words = words.map(|words| format!("; it last said: {words}")).unwrap_or_default();
            bail!(
                "{} did not run the program to its end{words}",
                under.map_or("the debugger", |under| &under.debugger.name)
            );
        }
    };
    Ok(Finished { exit_code, is_interrupted: running.interruption.is_some() })
}
