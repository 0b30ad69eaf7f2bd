//! `dbgprof run`.

use super::{terminal, units};
use crate::experiment::{Destination, Experiment, Outcome, Plan};
use crate::host::InstalledDebugger;
use crate::launch::{Program, Under};
use crate::report::{View, text};
use crate::sample::{PerfAccess, Settings, Stops};
use crate::sys::perf_event::Scope;
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use regex::bytes::Regex;
use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Args)]
pub struct Arguments {
    /// Run alone, then under this debugger, and explain the difference: gdb, cuda-gdb or a path to one
    #[arg(long, value_name = "DEBUGGER")]
    under: Option<PathBuf>,
    /// A debugger command to give before the program starts; repeatable
    #[arg(long, value_name = "COMMAND", requires = "under")]
    ex: Vec<String>,
    /// Each line of output that matches is one unit of work. Runs that are cut short are then compared per unit
    #[arg(long, value_name = "REGEX")]
    progress: Option<Regex>,
    /// A shell command to run before each run, for a program that changes its own input
    #[arg(long, value_name = "COMMAND")]
    prepare: Option<OsString>,
    #[command(flatten)]
    options: Options,
    /// The program and its arguments. It may be a debugger itself
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// The options that `demo` shares.
#[derive(Args)]
pub struct Options {
    /// The recording; %r is the rank and %p dbgprof's process id [default: PROGRAM-PID.dbgprof]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Sample each run this long, then end it: 10, 500ms, 1.5m. A debugger given as the program runs on
    #[arg(long, value_name = "TIME", value_parser = units::time)]
    duration: Option<Duration>,
    /// Start sampling this long after the start of each run
    #[arg(long, value_name = "TIME", value_parser = units::delay)]
    delay: Option<Duration>,
    /// Make this many runs of each kind, in turn, and report the median
    #[arg(long, value_name = "N", default_value = "1", value_parser = units::repeats)]
    repeat: NonZeroUsize,
    /// Run again with each remedy that is a debugger setting or an environment variable, and measure its gain
    #[arg(long)]
    try_remedies: bool,
    /// Samples a second. Naming a rate lifts the limit on what stopping threads may cost [default: 200]
    #[arg(long = "rate", value_name = "HZ", value_parser = units::rate)]
    interval: Option<Duration>,
    /// How stacks are taken
    #[arg(long, value_enum, default_value_t = Sampler::Auto)]
    sampler: Sampler,
    /// Another place to look for debug files; repeatable
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
    /// No summary, progress line or debugger messages
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Sampler {
    /// perf where it may see the kernel's time, and else ptrace
    Auto,
    /// Have the kernel sample running threads through perf_event, without stopping them
    Perf,
    /// Stop running threads for a moment
    Ptrace,
    /// Stop nothing; running threads give no stacks
    Passive,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let program = Program::find(arguments.command)?;
    let debugger = arguments.under.as_deref().map(InstalledDebugger::find).transpose()?;
    let plan = arguments.options.plan(program, debugger.map(|debugger| Under { debugger, commands: arguments.ex }))?;
    arguments.options.conduct(Experiment::new(Plan {
        progress: arguments.progress,
        prepare: arguments.prepare,
        ..plan
    })?)
}

impl Options {
    pub fn plan(&self, program: Program, under: Option<Under>) -> Result<Plan> {
        for directory in &self.debug_dir {
            ensure!(directory.is_dir(), "--debug-dir {} is not a directory", directory.display());
        }
        let stops = match (self.sampler, self.interval) {
            (Sampler::Passive, _) => Stops::Never,
            (_, None) => Stops::WithinBudget,
            (_, Some(_)) => Stops::AtEveryTick,
        };
        let perf = matches!(self.sampler, Sampler::Auto | Sampler::Perf).then(PerfAccess::try_out);
        let scope = perf.as_ref().and_then(|access| access.scope);
        let sampling = Settings {
            perf: scope.filter(|&scope| scope == Scope::WithKernel || self.sampler == Sampler::Perf),
            interval: self.interval.unwrap_or(DEFAULT_INTERVAL),
            stops,
            delay: self.delay.unwrap_or_default(),
        };
        Ok(Plan {
            program,
            under,
            duration: self.duration,
            sampling,
            perf,
            progress: None,
            prepare: None,
            repeat: self.repeat,
            tries_remedies: self.try_remedies,
            debug_directories: self.debug_dir.clone(),
            is_quiet: self.quiet,
        })
    }

    /// Makes the runs, prints the summary and returns the exit code.
    pub fn conduct(&self, experiment: Experiment) -> Result<u8> {
        let destination = Destination::create(self.output.as_deref(), &experiment.plan.program)?;
        let Outcome { recording, exit_code } = match experiment.conduct(&destination) {
            Ok(outcome) => outcome,
            Err(error) => {
                destination.discard_if_empty();
                return Err(error);
            }
        };
        if !self.quiet {
            let (view, saved) = (View::of(&recording)?, format!("Saved to {}", destination.path.display()));
            let summary = text(&view, view.run(None)?, terminal::screen_of(&std::io::stderr()), Some(&saved));
            let _ = write!(std::io::stderr(), "\n{summary}");
        }
        exit_code
    }
}
