//! `dbgprof run`.

use super::sampling::{self, StderrAudience};
use super::units;
use crate::debugger::gdb_commands::asks_for_mi;
use crate::experiment::{Experiment, ExperimentSettings, GpuTraceChoice};
use crate::host::{InstalledDebugger, JobRank};
use crate::launch::{DebuggerWithCommands, TargetProgram};
use crate::platform::is_same_file;
use anyhow::Result;
use clap::Args;
use regex::bytes::Regex;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof run --under cuda-gdb -- ./app input.xml
  dbgprof run --under cuda-gdb --ex 'break solve' --duration 10s --progress '^step' -- ./app
  dbgprof run --under cuda-gdb --try-remedies -- python3 train.py
  dbgprof run --under compute-sanitizer --ex '--tool racecheck' -- ./app
  dbgprof run --gpu-trace -- ./app
  dbgprof run -- cuda-gdb --args ./app
  mpirun -n 4 dbgprof run -o rank-%r.dbgprof -- ./app";

#[derive(Args)]
pub struct RunArguments {
    /// Run the program alone, then under this debugger, and explain the difference. It can be gdb, cuda-gdb,
    /// compute-sanitizer or a path to one
    #[arg(long, value_name = "DEBUGGER")]
    under: Option<PathBuf>,
    /// A debugger command to give before the program starts, or an option of the sanitizer; repeatable
    #[arg(long, value_name = "COMMAND", requires = "under", allow_hyphen_values = true)]
    ex: Vec<String>,
    /// Count each line of output that matches as one unit of work, so that runs which are cut short can be compared
    #[arg(long, value_name = "REGEX")]
    progress: Option<Regex>,
    /// A shell command to run before each run, for a program that changes its own input
    #[arg(long, value_name = "COMMAND")]
    prepare: Option<OsString>,
    /// Leave out the first run of --under, which only fills caches and does not count
    #[arg(long)]
    no_warm_up: bool,
    /// Count the kernels and their time on the GPU with CUPTI. With --under the warm-up run does this anyway
    #[arg(long, overrides_with = "no_gpu_trace")]
    gpu_trace: bool,
    /// Load nothing into the program to trace the GPU
    #[arg(long)]
    no_gpu_trace: bool,
    #[command(flatten)]
    options: RunAndDemoArguments,
    /// The program and its arguments. It may be a debugger itself
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// The options that `demo` shares.
#[derive(Args)]
pub struct RunAndDemoArguments {
    /// Make this many runs of each kind, in turn, and report the median
    #[arg(long, value_name = "N", default_value = "1", value_parser = units::repeats)]
    repeat: NonZeroUsize,
    /// Run again with each remedy that is a debugger setting or an environment variable, and measure its gain
    #[arg(long)]
    try_remedies: bool,
    #[command(flatten)]
    pub sampling: sampling::SamplingArguments,
}

pub fn run(arguments: RunArguments) -> Result<u8> {
    let program = TargetProgram::find(arguments.command)?;
    let debugger = arguments.under.as_deref().map(InstalledDebugger::find).transpose()?;
    let under = debugger.map(|debugger| DebuggerWithCommands::new(debugger, arguments.ex)).transpose()?;
    let plan = ExperimentSettings {
        warms_up: under.is_some() && !arguments.no_warm_up,
        gpu_trace: match (arguments.gpu_trace, arguments.no_gpu_trace) {
            (true, _) => GpuTraceChoice::AskedFor,
            (_, true) => GpuTraceChoice::Off,
            _ => GpuTraceChoice::InWarmUpOnly,
        },
        progress: arguments.progress,
        prepare: arguments.prepare,
        ..arguments.options.plan(program, under)?
    };
    arguments.options.execute(Experiment::new(plan)?)
}

impl RunAndDemoArguments {
    pub fn plan(&self, program: TargetProgram, under: Option<DebuggerWithCommands>) -> Result<ExperimentSettings> {
        let (options, repeat, tries_remedies) = (self.sampling.recording_options()?, self.repeat, self.try_remedies);
        Ok(ExperimentSettings {
            program,
            under,
            options,
            progress: None,
            prepare: None,
            repeat,
            tries_remedies,
            warms_up: false,
            gpu_trace: GpuTraceChoice::Off,
        })
    }

    /// Makes the runs, prints the summary and returns the exit code.
    pub fn execute(&self, experiment: Experiment) -> Result<u8> {
        let program = &experiment.plan.program;
        let (name, rank) =
            (program.path.file_name().unwrap_or_default().to_string_lossy(), JobRank::from_environment());
        let destination = self.sampling.destination(&name, rank.map(|rank| rank.number), &program.inputs())?;
        self.sampling.conclude(experiment.execute(&destination), destination, audience(&experiment.plan))
    }
}

fn audience(plan: &ExperimentSettings) -> StderrAudience {
    let shares_stream = is_same_file("/proc/self/fd/1", "/proc/self/fd/2");
    match JobRank::from_environment() {
        _ if plan.program_is_debugger() && asks_for_mi(&plan.program.arguments[1..]) && shares_stream => {
            StderrAudience::Ide
        }
        Some(JobRank { number, has_peers: true, .. }) => StderrAudience::OfJob { rank: number },
        _ => StderrAudience::User,
    }
}
