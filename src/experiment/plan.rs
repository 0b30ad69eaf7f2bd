//! What the user has asked for.

use super::progress;
use crate::host::Rank;
use crate::launch::{Program, Under};
use crate::recording::{Change, Debugger, RunStart, SamplerKind};
use crate::sample::{PerfAccess, Settings, Stops, debugger_kind};
use regex::bytes::Regex;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

pub struct Plan {
    pub program: Program,
    pub under: Option<Under>,
    /// Counted from the end of the delay.
    pub duration: Option<Duration>,
    pub sampling: Settings,
    /// `None` if perf_event is not wanted.
    pub perf: Option<PerfAccess>,
    pub progress: Option<Regex>,
    /// A shell command to run before each run.
    pub prepare: Option<OsString>,
    pub repeat: NonZeroUsize,
    pub tries_remedies: bool,
    pub debug_directories: Vec<PathBuf>,
    pub is_quiet: bool,
}

impl Plan {
    /// The option that makes the program run more than once.
    pub(super) fn reason_to_rerun(&self) -> Option<&'static str> {
        let options = [
            ("--under", self.under.is_some()),
            ("--repeat", self.repeat.get() > 1),
            ("--try-remedies", self.tries_remedies),
        ];
        options.into_iter().find_map(|(option, is_given)| is_given.then_some(option))
    }

    pub(super) fn program_is_debugger(&self) -> bool {
        self.under.is_none() && debugger_kind(&self.program.path).is_some()
    }

    pub(super) fn say(&self, message: &str) {
        if !self.is_quiet {
            progress::say(&format!("dbgprof: {message}\n"));
        }
    }

    pub(super) fn announce(&self) {
        let (name, repeat) = (self.program.name().display(), self.repeat.get());
        let runs = match (&self.under, repeat) {
            (None, 1) if !self.tries_remedies => return,
            (None, 1) => "once".into(),
            (None, _) => format!("{repeat} times"),
            (Some(under), 1) => format!("2 times: alone, then under {}", under.debugger.version),
            (Some(under), _) => format!("{} times: alone and under {} in turn", 2 * repeat, under.debugger.version),
        };
        self.say(&format!(
            "running {name} {runs}{}",
            if self.tries_remedies { ", and then with each remedy" } else { "" }
        ));
        if self.under.is_some() && !self.program.interpreter.is_empty() {
            self.say(&format!("{name} is a script: the debugger follows what it starts by exec, but not its children"));
        }
    }

    pub(super) fn start_of(&self, under: Option<&Under>, trial: Option<&Change>) -> RunStart {
        RunStart {
            command: self.program.arguments.iter().map(|argument| argument.to_string_lossy().into()).collect(),
            under: under.map(|under| Debugger { name: under.debugger.name.clone(), commands: under.commands.clone() }),
            rank: Rank::from_environment().map(|rank| rank.number),
            sampler: match self.sampling {
                Settings { perf: Some(_), .. } => SamplerKind::Perf,
                Settings { stops: Stops::Never, .. } => SamplerKind::Passive,
                _ => SamplerKind::Ptrace,
            },
            perf_limit: self.perf.as_ref().and_then(|access| access.limit),
            interval: self.sampling.interval.into(),
            delay: self.sampling.delay.into(),
            progress: self.progress.as_ref().map(|pattern| pattern.as_str().into()),
            trial: trial.cloned(),
        }
    }
}
