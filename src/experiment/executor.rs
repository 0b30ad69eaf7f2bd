//! Carries out one run: prepares it, starts the program and records how the run went.

use super::ExperimentSettings;
use super::plan::GpuTraceChoice;
use super::progress_lines::{ProgressCounter, WatchedStreams};
use super::recorder::Recorder;
use super::running::RunSupervisor;
use super::warm_up_output::WarmUpOutput;
use crate::console::OutsideSignals;
use crate::console::TerminalStatusLine;
use crate::debugger::DebuggerStartMethod;
use crate::gpu::GpuTracer;
use crate::launch::{DebuggerWithCommands, GdbSession, OutputStreams, ProgramStartError, RewindableStdin};
use crate::linux::Pid;
use crate::linux::signals::SignalNumber;
use crate::linux::spawn::ChildJobSignals;
use crate::recording::{AutomaticRemedy, EarlyEndReason, ProgramExit, Record, RunEnd, RunSetup};
use crate::sample::RunProcessMembership;
use anyhow::{Context, Result, bail};
use std::cell::{Cell, RefCell};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A reader that does not read, such as a pager, must not keep dbgprof from ending.
const TIME_FOR_OUTPUT_AFTER_A_SIGNAL: Duration = Duration::from_secs(1);

pub struct RunExecutor<'a> {
    pub plan: &'a ExperimentSettings,
    pub input: Option<&'a RewindableStdin>,
    pub recorder: &'a Recorder<'a>,
    pub warm_up_output: RefCell<WarmUpOutput>,
    pub signals: OutsideSignals<'a>,
}

pub struct RunOutcome {
    pub exit_code: u8,
    /// The user has interrupted dbgprof, so no more runs are to be made.
    pub is_interrupted: bool,
}

struct StartedProgram {
    root: Pid,
    gdb: Option<GdbSession>,
    progress: Option<ProgressCounter>,
    start: Instant,
}

impl RunExecutor<'_> {
    pub fn run(&self, under: Option<&DebuggerWithCommands>, trial: Option<&AutomaticRemedy>) -> Result<RunOutcome> {
        self.run_as(self.plan.run_start(under, trial), under)
    }

    /// Makes a run alone that fills the page cache and the caches of JIT compilers.
    pub fn warm_up(&self) -> Result<RunOutcome> {
        self.run_as(RunSetup { is_warm_up: true, ..self.plan.run_start(None, None) }, None)
    }

    fn run_as(&self, run: RunSetup, under: Option<&DebuggerWithCommands>) -> Result<RunOutcome> {
        self.prepare()?;
        let tracer = self.gpu_tracer_for(&run);
        let mut warm_up_output = self.warm_up_output.borrow_mut();
        let start = || warm_up_output.start_run(&run, || self.start(&run, under, tracer.as_ref()));
        let StartedProgram { root, gdb, progress, start } = self.recorder.begin_run(run.clone(), start)?;
        under.into_iter().for_each(|under| self.recorder.record_version(&under.debugger));

        let label = match (&run.trial, under, &self.plan.under) {
            _ if run.is_warm_up => "warm-up",
            (Some(_), ..) => "remedy",
            (None, Some(_), _) => "debugged",
            (None, None, Some(_)) => "alone",
            (None, None, None) => "running",
        };
        let mut running = RunSupervisor {
            gdb,
            is_under_debugger: under.is_some(),
            is_users_debugger: self.plan.program_is_debugger(),
            ..self.running(root, start, Some(label))
        };
        let end = self.sample_to_end(&mut running);
        let (ended, interruption) = (Instant::now(), Cell::new(running.interruption));
        let patience = || {
            match self.signals.wait(Duration::ZERO, |_| false) {
                Some(received) if received.signal == SignalNumber::SUSPEND => self.signals.suspend(),
                Some(received) => interruption.set(Some(received)),
                None => {}
            }
            interruption.get().is_none() || ended.elapsed() < TIME_FOR_OUTPUT_AFTER_A_SIGNAL
        };
        if let Some(progress) = progress {
            progress.finish(&patience);
        }
        warm_up_output.end_run(&run, &patience);
        running.interruption = interruption.get();
        if let Some(tracer) = tracer {
            self.record_gpu_trace(tracer, start);
        }
        outcome_of(&end?, &running, under)
    }

    /// Makes a further run, unless a signal has asked dbgprof to end since the previous run.
    pub fn run_again(
        &self,
        under: Option<&DebuggerWithCommands>,
        trial: Option<&AutomaticRemedy>,
    ) -> Result<RunOutcome> {
        self.recorder.flush();
        if let Some(signal) = self.signals.reason_to_start_no_run() {
            return Ok(RunOutcome { exit_code: exit_code_for_signal(signal), is_interrupted: true });
        }
        self.run(under, trial)
    }

    fn gpu_tracer_for(&self, run: &RunSetup) -> Option<GpuTracer> {
        let debugger = self.plan.under.as_ref().map(|under| &*under.debugger.path);
        let is_asked_for = self.plan.gpu_trace == GpuTraceChoice::AskedFor;
        let tracer =
            self.plan.traces_gpu_in(run).then(|| GpuTracer::prepare(&self.plan.program, debugger, is_asked_for))?;
        tracer.inspect_err(|error| self.plan.options.say(&format!("cannot trace the GPU: {error}"))).ok()
    }

    /// A program that plain gdb debugs and that never loaded the driver needs no word about a GPU.
    fn record_gpu_trace(&self, tracer: GpuTracer, run_start: Instant) {
        match tracer.finish(run_start) {
            Ok(trace)
                if self.plan.expects_gpu() || self.recorder.interner.has_driver() || !trace.kernels.is_empty() =>
            {
                self.recorder.send(Record::GpuTrace(trace))
            }
            Ok(_) => {}
            Err(error) => self.plan.options.say(&format!("cannot read the trace of the GPU: {error}")),
        }
    }

    fn start(
        &self,
        run: &RunSetup,
        under: Option<&DebuggerWithCommands>,
        tracer: Option<&GpuTracer>,
    ) -> Result<StartedProgram> {
        let (watched, streams) = match &self.plan.progress {
            Some(_) => WatchedStreams::open().map(|(watched, streams)| (Some(watched), streams)),
            None => OutputStreams::inherited().map(|streams| (None, streams)),
        }
        .context("cannot set up the program's output")?;
        let mut remedy = run.trial.clone().unwrap_or_default();
        remedy.environment.extend(watched.iter().flat_map(WatchedStreams::environment));
        let program = &self.plan.program;
        let spawner = &self.recorder.spawner;
        let start = Instant::now();
        let cannot_start = |under: &DebuggerWithCommands| format!("cannot start {}", under.debugger.name);
        let (root, gdb) = match under.map(|under| (under, under.debugger.description.start_method())) {
            Some((under, DebuggerStartMethod::CommandPrefix(options_of))) => {
                let options = options_of(&[&under.commands[..], &remedy.commands].concat());
                let mut command = program.command_under(&under.debugger.path, &options, &remedy, streams);
                (spawner.spawn(&mut command, ChildJobSignals::Inherited).with_context(|| cannot_start(under))?, None)
            }
            Some((under, DebuggerStartMethod::GdbBatch(questions))) => {
                let gdb = GdbSession::start(under, questions, program, &remedy, streams, spawner);
                gdb.map(|gdb| (gdb.pid, Some(gdb))).with_context(|| cannot_start(under))?
            }
            None => {
                let mut command = program.command(&remedy, streams);
                command.envs(tracer.into_iter().flat_map(GpuTracer::environment));
                let spawned = spawner.spawn(&mut command, ChildJobSignals::Inherited);
                (spawned.map_err(|error| ProgramStartError::from_spawn(program.name(), &error))?, None)
            }
        };
        let progress = watched.zip(self.plan.progress.as_ref()).map(|(watched, pattern)| {
            watched.count(pattern, RunProcessMembership::of(root), start, self.recorder.interner.sink.clone())
        });
        Ok(StartedProgram {
            root,
            gdb,
            progress: progress.transpose().context("cannot count the program's lines")?,
            start,
        })
    }

    fn running(&self, root: Pid, start: Instant, label: Option<&'static str>) -> RunSupervisor<'_> {
        RunSupervisor {
            root,
            tree: RunProcessMembership::of(root),
            start,
            gdb: None,
            is_under_debugger: false,
            progress: TerminalStatusLine::new(label.filter(|_| !self.plan.options.is_quiet)),
            signals: &self.signals,
            shows_debugger_messages: !self.plan.options.is_quiet,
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
                .spawn(shell.arg("-c").arg(script).stdin(Stdio::null()), ChildJobSignals::Inherited);
            let mut running = self.running(root.context("cannot start the --prepare command")?, Instant::now(), None);
            running.wait_for_exit();
            match running.exit {
                Some(ProgramExit::Code(code @ 1..)) => bail!("the --prepare command exited with status {code}"),
                Some(ProgramExit::Signal(signal)) => bail!("the --prepare command was ended by {signal}"),
                _ => {}
            }
        }
        self.input.map_or(Ok(()), RewindableStdin::rewind).context("cannot rewind standard input")
    }

    fn sample_to_end(&self, running: &mut RunSupervisor) -> Result<RunEnd> {
        let (ExperimentSettings { options, under, .. }, sink) = (self.plan, &self.recorder.interner.sink);
        let starts_debugger = running.is_under_debugger || running.is_users_debugger;
        let (mut end, debugger) = self
            .recorder
            .sample(running.tree.clone(), running.start, options.sampling, starts_debugger, |sampler| {
                running.wait_while_sampled(sampler, options.time_limit(), under.is_none())
            })
            .with_context(|| format!("cannot start sampling; the program runs on as process {}", running.root))?;
        running.progress.hide();

        end.suspended = running.suspended.into();
        if end.cut.is_some() {
            // The end is recorded at once, because the program may run for hours yet and dbgprof may be killed before
            // it exits.
            sink.send(Record::End(end.clone()));
            if running.is_users_debugger {
                running.wait_for_exit()
            } else {
                running.terminate(end.cut == Some(EarlyEndReason::Duration))
            }
        }
        while running.relay_debugger_messages() {}
        if let Some(sentence) = running.gdb.as_ref().and_then(|gdb| gdb.transcript.repeated_warnings()) {
            options.say(&sentence);
        }
        end.exit = running.gdb.as_ref().map_or(running.exit, |gdb| gdb.transcript.output.exit);
        sink.send(Record::End(end.clone()));
        running.gdb.iter().flat_map(|gdb| gdb.transcript.output.records()).for_each(|record| sink.send(record));
        debugger
            .filter(|_| under.is_none())
            .into_iter()
            .for_each(|executable| self.recorder.record_debugger_details(&executable));
        Ok(end)
    }
}

fn exit_code_for_signal(signal: SignalNumber) -> u8 {
    crate::linux::wait::ChildTermination::Killed(signal).exit_code()
}

fn outcome_of(end: &RunEnd, running: &RunSupervisor, under: Option<&DebuggerWithCommands>) -> Result<RunOutcome> {
    let exit_code = match (&end.cut, end.exit) {
        (Some(EarlyEndReason::Duration), _) if !running.is_users_debugger => 0,
        (_, Some(ProgramExit::Signal(signal))) | (&Some(EarlyEndReason::Interrupted(signal)), None) => {
            exit_code_for_signal(signal)
        }
        (_, Some(ProgramExit::Code(code))) => code,
        (Some(_), None) => exit_code_for_signal(SignalNumber::KILL),
        (None, None) if running.exit == Some(ProgramExit::Signal(SignalNumber::FILE_SIZE_LIMIT)) => {
            bail!("the debugger's output went over the limit that `ulimit -f` sets, which ended it")
        }
        (None, None) => {
            let last_message = running.gdb.as_ref().and_then(|gdb| gdb.transcript.output.last_message.as_ref());
            let last_message =
                last_message.map(|last_message| format!("; it last said: {last_message}")).unwrap_or_default();
            bail!(
                "{} did not run the program to its end{last_message}",
                under.map_or("the debugger", |under| &under.debugger.name)
            );
        }
    };
    Ok(RunOutcome { exit_code, is_interrupted: running.interruption.is_some() })
}
