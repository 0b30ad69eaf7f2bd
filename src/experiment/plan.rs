//! The runs that the user has asked for.

use super::RecordingOptions;
use crate::debugger::{self, Debugger};
use crate::host::JobRank;
use crate::launch::{DebuggerWithCommands, TargetProgram};
use crate::recording::{AutomaticRemedy, DebuggerInvocation, DebuggerKind, RunSetup};
use regex::bytes::Regex;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;

pub struct ExperimentSettings {
    pub program: TargetProgram,
    pub under: Option<DebuggerWithCommands>,
    pub options: RecordingOptions,
    pub progress: Option<Regex>,
    /// A shell command to run before each run.
    pub prepare: Option<OsString>,
    pub repeat: NonZeroUsize,
    pub tries_remedies: bool,
    /// Whether a run alone that does not count comes first.
    pub warms_up: bool,
    pub gpu_trace: GpuTraceChoice,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GpuTraceChoice {
    Off,
    /// The trace then changes no time that is reported.
    InWarmUpOnly,
    /// Without a warm-up run, each run that has no debugger is traced.
    AskedFor,
}

impl ExperimentSettings {
    /// Returns the option that makes the program run more than once, if one was given.
    pub(super) fn reason_to_rerun(&self) -> Option<&'static str> {
        let options = [
            ("--under", self.under.is_some()),
            ("--repeat", self.repeat.get() > 1),
            ("--try-remedies", self.tries_remedies),
        ];
        options.into_iter().find_map(|(option, is_given)| is_given.then_some(option))
    }

    /// CUPTI records nothing under a debugger.
    pub(super) fn traces_gpu_in(&self, run: &RunSetup) -> bool {
        match self.gpu_trace {
            GpuTraceChoice::Off => false,
            GpuTraceChoice::AskedFor if !self.warms_up => run.under.is_none(),
            GpuTraceChoice::AskedFor | GpuTraceChoice::InWarmUpOnly => run.is_warm_up,
        }
    }

    /// Whether the command line shows that the program is meant to use a GPU.
    pub(super) fn expects_gpu(&self) -> bool {
        let is_for_cuda = |under: &DebuggerWithCommands| under.debugger.description.kind() != DebuggerKind::Gdb;
        self.gpu_trace == GpuTraceChoice::AskedFor || self.under.as_ref().is_some_and(is_for_cuda)
    }

    pub fn program_is_debugger(&self) -> bool {
        self.under.is_none() && debugger::by_executable(&self.program.path).is_some_and(Debugger::is_gdb_based)
    }

    /// How many runs there are before any remedy is tried.
    pub(super) fn run_count(&self) -> usize {
        let runs_in_a_round = if self.under.is_some() { 2 } else { 1 };
        runs_in_a_round * self.repeat.get() + usize::from(self.warms_up)
    }

    pub(super) fn announce(&self) {
        let (name, repeat) = (self.program.name().display(), self.repeat.get());
        let count = self.run_count();
        let warm_up = if self.warms_up { "a warm-up, then " } else { "" };
        let runs = match (&self.under, repeat) {
            (None, 1) if !self.tries_remedies => return,
            (None, 1) => "once".into(),
            (None, _) => format!("{repeat} times"),
            (Some(under), 1) => format!("{count} times: {warm_up}alone, then under {}", under.debugger.version),
            (Some(under), _) => format!("{count} times: {warm_up}alone and under {} in turn", under.debugger.version),
        };
        self.options.say(&format!(
            "running {name} {runs}{}",
            if self.tries_remedies { ", and then with each remedy" } else { "" }
        ));
        if self.under.as_ref().is_some_and(|under| under.debugger.description.is_gdb_based())
            && !self.program.interpreter.is_empty()
        {
            self.options
                .say(&format!("{name} is a script: the debugger follows what it starts by exec, but not its children"));
        }
    }

    pub(super) fn run_start(&self, under: Option<&DebuggerWithCommands>, trial: Option<&AutomaticRemedy>) -> RunSetup {
        let command = self.program.arguments.iter().map(|argument| argument.to_string_lossy().into());
        let is_only_run = self.reason_to_rerun().is_none();
        RunSetup {
            under: under.map(|under| DebuggerInvocation {
                name: under.debugger.name.clone(),
                commands: under.commands.clone(),
            }),
            // A report takes the runs of a recording that have ranks for those of one job.
            rank: JobRank::from_environment().filter(|_| is_only_run).map(|rank| rank.number),
            program_checksum: (!is_only_run).then(|| self.program.checksum()).flatten(),
            progress: self.progress.as_ref().map(|pattern| pattern.as_str().into()),
            trial: trial.cloned(),
            ..self.options.run_start(command.collect(), Path::new("."))
        }
    }
}
