//! `dbgprof run`.

use super::{terminal, units};
use crate::experiment::{Destination, Experiment, Outcome, Plan};
use crate::host::InstalledDebugger;
use crate::launch::{Program, Under};
use crate::recording::{Cut, Exit, RunEnd};
use crate::report::{View, text};
use crate::sample::{Settings, Stops};
use crate::sys::signals::SignalNumber;
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use std::ffi::OsString;
use std::io::Write;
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
    /// The best that works here, which is ptrace
    Auto,
    /// Stop running threads for a moment
    Ptrace,
    /// Stop nothing; running threads give no stacks
    Passive,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let program = Program::find(arguments.command)?;
    let debugger = arguments.under.as_deref().map(InstalledDebugger::find).transpose()?;
    let plan = arguments.options.plan(program, debugger.map(|debugger| Under { debugger, commands: arguments.ex }))?;
    arguments.options.conduct(Experiment::new(plan)?)
}

impl Options {
    pub fn plan(&self, program: Program, under: Option<Under>) -> Result<Plan> {
        for directory in &self.debug_dir {
            ensure!(directory.is_dir(), "--debug-dir {} is not a directory", directory.display());
        }
        let stops = match (self.sampler, self.interval) {
            (Sampler::Passive, _) => Stops::Never,
            (Sampler::Auto | Sampler::Ptrace, None) => Stops::WithinBudget,
            (Sampler::Auto | Sampler::Ptrace, Some(_)) => Stops::AtEveryTick,
        };
        let sampling = Settings { interval: self.interval.unwrap_or(DEFAULT_INTERVAL), stops };
        Ok(Plan {
            program,
            under,
            duration: self.duration,
            sampling,
            debug_directories: self.debug_dir.clone(),
            is_quiet: self.quiet,
        })
    }

    /// Makes the runs, prints the summary and returns the exit code.
    pub fn conduct(&self, experiment: Experiment) -> Result<u8> {
        let destination = Destination::create(self.output.as_deref(), &experiment.plan.program)?;
        let Outcome { recording, last_run, failure } = match experiment.conduct(&destination) {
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
        failure.map_or(Ok(exit_code(&last_run)), Err)
    }
}

fn exit_code(end: &RunEnd) -> u8 {
    let by_signal = |signal: SignalNumber| (128 + signal.0) as u8;
    match (&end.cut, end.exit) {
        (Some(Cut::Duration), _) => 0,
        (_, Some(Exit::Signal(signal))) | (&Some(Cut::Interrupted(signal)), None) => by_signal(signal),
        (_, Some(Exit::Code(code))) => code,
        (_, None) => by_signal(SignalNumber::KILL),
    }
}
