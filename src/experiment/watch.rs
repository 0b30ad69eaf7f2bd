//! Carries out one run: prepares it, starts the program and records how the run went.

use super::ExperimentPlan;
use super::progress::Progress;
use super::recorder::Recorder;
use super::running::Running;
use crate::debugger::StartMethod;
use crate::launch::{DebuggerChoice, GdbSession, OutputStreams, ProgressTap, RewindableStdin, StartError};
use crate::recording::{EarlyEndReason, ProgramExit, Record, RemedySettings, RunEnd};
use crate::sample::ProcessTree;
use crate::sys::Pid;
use crate::sys::signals::SignalNumber;
use crate::sys::spawn::ChildInterruptMask;
use anyhow::{Context, Result, bail};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub struct Watcher<'a> {
    pub plan: &'a ExperimentPlan,
    pub input: Option<&'a RewindableStdin>,
    pub recorder: &'a Recorder<'a>,
}

pub struct Finished {
    pub exit_code: u8,
    /// The user has interrupted dbgprof, so no more runs are to be made.
    pub is_interrupted: bool,
}

struct Started {
    root: Pid,
    gdb: Option<GdbSession>,
    tap: Option<ProgressTap>,
    start: Instant,
}

impl Watcher<'_> {
    pub fn run(&self, under: Option<&DebuggerChoice>, trial: Option<&RemedySettings>) -> Result<Finished> {
        self.prepare()?;
        let Started { root, gdb, tap, start } =
            self.recorder.begin(self.plan.start_of(under, trial), || self.start(under, trial))?;
        under.into_iter().for_each(|under| self.recorder.note_version(&under.debugger));

        let label = match (trial, under, &self.plan.under) {
            (Some(_), ..) => "remedy",
            (None, Some(_), _) => "debugged",
            (None, None, Some(_)) => "alone",
            (None, None, None) => "running",
        };
        let mut running = Running {
            gdb,
            is_under: under.is_some(),
            is_users_debugger: self.plan.program_is_debugger(),
            ..self.running(root, start, Some(label))
        };
        let end = self.follow(&mut running);
        tap.into_iter().for_each(ProgressTap::finish);
        finished(&end?, &running, under)
    }

    /// Makes a further run, unless a signal has asked dbgprof to end since the previous run.
    pub fn run_again(&self, under: Option<&DebuggerChoice>, trial: Option<&RemedySettings>) -> Result<Finished> {
        self.recorder.settle();
        let inbox = &self.recorder.spawner.inbox;
        while let Some(request) = inbox.wait(Duration::ZERO) {
            if request.signal != SignalNumber::SUSPEND {
                return Ok(Finished { exit_code: by_signal(request.signal), is_interrupted: true });
            }
            inbox.suspend();
        }
        self.run(under, trial)
    }

    fn start(&self, under: Option<&DebuggerChoice>, trial: Option<&RemedySettings>) -> Result<Started> {
        let (program, sink, start) = (&self.plan.program, &self.recorder.catalog.sink, Instant::now());
        let (tap, streams) = match &self.plan.progress {
            Some(pattern) => ProgressTap::open(pattern, start, sink.clone()).map(|(tap, streams)| (Some(tap), streams)),
            None => OutputStreams::inherited().map(|streams| (None, streams)),
        }
        .context("cannot set up the program's output")?;
        let (change, spawner) = (trial.cloned().unwrap_or_default(), &self.recorder.spawner);
        let cannot_start = |under: &DebuggerChoice| format!("cannot start {}", under.debugger.name);
        let (root, gdb) = match under.map(|under| (under, under.debugger.profile.start_method())) {
            Some((under, StartMethod::CommandPrefix(options_of))) => {
                let options = options_of(&under.commands);
                let mut command = program.command_after(&under.debugger.path, &options, &change, streams);
                (spawner.spawn(&mut command, ChildInterruptMask::Inherited).with_context(|| cannot_start(under))?, None)
            }
            Some((under, StartMethod::GdbBatch(questions))) => {
                let gdb = GdbSession::start(under, questions, program, &change, streams, spawner);
                gdb.map(|gdb| (gdb.pid, Some(gdb))).with_context(|| cannot_start(under))?
            }
            None => {
                let spawned = spawner.spawn(&mut program.command(&change, streams), ChildInterruptMask::Inherited);
                (spawned.map_err(|error| StartError::from_spawn(program.name(), &error))?, None)
            }
        };
        Ok(Started { root, gdb, tap, start })
    }

    fn running(&self, root: Pid, start: Instant, label: Option<&'static str>) -> Running<'_> {
        Running {
            root,
            family: ProcessTree::of(root),
            start,
            gdb: None,
            is_under: false,
            progress: Progress::new(label.filter(|_| !self.plan.method.is_quiet)),
            inbox: &self.recorder.spawner.inbox,
            shows_debugger_messages: !self.plan.method.is_quiet,
            is_users_debugger: false,
            exit: None,
            suspended: Duration::ZERO,
            interruption: None,
        }
    }

    fn prepare(&self) -> Result<()> {
        if let Some(script) = &self.plan.prepare {
            let mut shell = Command::new("/bin/sh");
            let root = self
                .recorder
                .spawner
                .spawn(shell.arg("-c").arg(script).stdin(Stdio::null()), ChildInterruptMask::Inherited);
            let mut running = self.running(root.context("cannot start the --prepare command")?, Instant::now(), None);
            running.outlast();
            match running.exit {
                Some(ProgramExit::Code(code @ 1..)) => bail!("the --prepare command exited with status {code}"),
                Some(ProgramExit::Signal(signal)) => bail!("the --prepare command was ended by {signal}"),
                _ => {}
            }
        }
        self.input.map_or(Ok(()), RewindableStdin::rewind).context("cannot rewind standard input")
    }

    fn follow(&self, running: &mut Running) -> Result<RunEnd> {
        let (ExperimentPlan { method, under, .. }, sink) = (self.plan, &self.recorder.catalog.sink);
        let starts_debugger = running.is_under || running.is_users_debugger;
        let (mut end, debugger) = self
            .recorder
            .sample(running.family.clone(), running.start, method.sampling, starts_debugger, |sampler| {
                running.sample(sampler, method.time_limit(), under.is_none())
            })
            .with_context(|| format!("cannot start sampling; the program runs on as process {}", running.root))?;
        running.progress.hide();

        end.suspended = running.suspended.into();
        if end.cut.is_some() {
            // The end is recorded at once, because the program may run for hours yet and dbgprof may be killed before
            // it exits.
            sink.send(Record::End(end.clone()));
            if running.is_users_debugger { running.outlast() } else { running.end() }
        }
        while running.relay() {}
        end.exit = running.gdb.as_ref().map_or(running.exit, |gdb| gdb.transcript.output.exit);
        sink.send(Record::End(end.clone()));
        for (topic, answer) in running.gdb.iter().flat_map(|gdb| &gdb.transcript.output.answers) {
            sink.send(Record::Answer(*topic, answer.clone()));
        }
        debugger.filter(|_| under.is_none()).into_iter().for_each(|executable| self.recorder.describe(&executable));
        Ok(end)
    }
}

fn by_signal(signal: SignalNumber) -> u8 {
    (128 + signal.0) as u8
}

fn finished(end: &RunEnd, running: &Running, under: Option<&DebuggerChoice>) -> Result<Finished> {
    let exit_code = match (&end.cut, end.exit) {
        (Some(EarlyEndReason::Duration), _) if !running.is_users_debugger => 0,
        (_, Some(ProgramExit::Signal(signal))) | (&Some(EarlyEndReason::Interrupted(signal)), None) => {
            by_signal(signal)
        }
        (_, Some(ProgramExit::Code(code))) => code,
        (Some(_), None) => by_signal(SignalNumber::KILL),
        (None, None) => {
            let words = running.gdb.as_ref().and_then(|gdb| gdb.transcript.output.last_message.as_ref());
            let words = words.map(|words| format!("; it last said: {words}")).unwrap_or_default();
            bail!(
                "{} did not run the program to its end{words}",
                under.map_or("the debugger", |under| &under.debugger.name)
            );
        }
    };
    Ok(Finished { exit_code, is_interrupted: running.interruption.is_some() })
}
