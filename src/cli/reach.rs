//! `dbgprof reach`.

use crate::cpp_names::FunctionPattern;
use crate::host::{InstalledDebugger, JobRank};
use crate::launch::{DebuggerWithCommands, OutputStreams, ProgramStartError, TargetProgram};
use crate::reach::{CountedTarget, ReachSettings};
use crate::recording::AutomaticRemedy;
use anyhow::{Context, Result, bail};
use clap::Args;
use regex::bytes::Regex;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof reach -- ./app input.xml
  dbgprof reach --at tide::flux --hit 300000 -- ./app
  dbgprof reach --after-output '^epoch 12' --at softmax_kernel -- python3 train.py
  dbgprof reach --at solve --hit 5000 --ex backtrace --batch -- ./app
  dbgprof reach --rank 2 --at solve -- mpirun -n 4 ./app";

#[derive(Args)]
pub struct ReachArguments {
    /// The debugger that takes over: gdb, cuda-gdb or a path to one [default: cuda-gdb if it is installed, or else gdb]
    #[arg(long, value_name = "DEBUGGER")]
    under: Option<PathBuf>,
    /// Stop in this function or kernel, named as in gdb. A crash and a device exception always stop the program
    #[arg(long, value_name = "NAME", value_parser = function_name)]
    at: Option<FunctionPattern>,
    /// Stop at this call or launch, counted from 1 [default: 1]
    #[arg(long, value_name = "N", requires = "at", value_parser = hit_number)]
    hit: Option<NonZeroU64>,
    /// Stop after the first line of output that matches. With --at, start counting there
    #[arg(long, value_name = "REGEX")]
    after_output: Option<Regex>,
    /// In a parallel job, stop only this rank
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// A debugger command to give after the hand-over; repeatable
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    ex: Vec<String>,
    /// Leave the debugger after the commands of --ex, and let the program run on
    #[arg(long)]
    batch: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn reach(arguments: ReachArguments) -> Result<u8> {
    let program = TargetProgram::find(arguments.command)?;
    if crate::debugger::by_executable(&program.path).is_some() {
        bail!("reach starts the debugger itself; give it the program, and name the debugger with --under");
    }
    // With one dbgprof for each rank, only rank 0 usually gets the user's input.
    if JobRank::from_environment().is_some_and(|rank| rank.has_peers && rank.number != arguments.rank.unwrap_or(0)) {
        let error =
            crate::linux::spawn::exec(&mut program.command(&AutomaticRemedy::default(), OutputStreams::inherited()?));
        return Err(ProgramStartError::from_spawn(program.name(), &error).into());
    }
    let debugger = match &arguments.under {
        Some(name) => InstalledDebugger::find(name)?,
        None => InstalledDebugger::preferred()
            .context("neither cuda-gdb nor gdb is installed; install one, or give its path to --under")?,
    };
    let DebuggerWithCommands { debugger, commands } = DebuggerWithCommands::new(debugger, arguments.ex)?;
    let target = arguments.at.map(|pattern| CountedTarget { pattern, hit: arguments.hit.unwrap_or(NonZeroU64::MIN) });
    let (after_output, rank, is_batch) = (arguments.after_output, arguments.rank, arguments.batch);
    crate::reach::reach(&ReachSettings { program, debugger, target, after_output, rank, commands, is_batch })
}

fn function_name(text: &str) -> Result<FunctionPattern, &'static str> {
    let pattern = FunctionPattern::new(text);
    let is_line = text.trim().rsplit(':').next().is_some_and(|last| last.parse::<u32>().is_ok());
    match () {
        () if pattern.text.is_empty() => Err("the name is empty"),
        () if is_line => {
            Err("it takes a function or a kernel, not a line; reach the line's function, and add --ex 'advance LINE'")
        }
        () => Ok(pattern),
    }
}

/// dbgprof prints counts with commas, so they are taken that way too.
fn hit_number(text: &str) -> Result<NonZeroU64, &'static str> {
    let groups: Vec<_> = text.trim().split([',', '_']).collect();
    let number = groups[1..].iter().all(|group| group.len() == 3).then(|| groups.concat().parse().ok()).flatten();
    number
        .filter(|number: &NonZeroU64| number.get() < 1 << 62)
        .ok_or("it takes a whole number from 1 up, such as 300000")
}
