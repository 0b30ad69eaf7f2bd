//! `dbgprof reach`.

use super::stop_report::{StopPrinter, run_record};
use super::units;
use crate::conditions::Condition;
use crate::console::tell;
use crate::cpp_names::FunctionPattern;
use crate::experiment::RecordingFile;
use crate::host::{InstalledDebugger, JobRank, describe_machine};
use crate::launch::{DebuggerWithCommands, OutputStreams, ProgramStartError, TargetProgram};
use crate::launchers::is_job_launcher;
use crate::platform::identity;
use crate::reach::{CountedTarget, ReachSettings, SourceLine, StallLimit};
use crate::recording::AutomaticRemedy;
use anyhow::{Context, Result, bail};
use clap::Args;
use regex::bytes::Regex;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof reach -- ./app input.xml
  dbgprof reach --at tide::flux --hit 300000 -- ./app
  dbgprof reach --at solver.c:88 --if 'step > 9000 && energy < 0' -- ./app
  dbgprof reach --after-output '^epoch 12' --at softmax_kernel -- python3 train.py
  dbgprof reach --at solve --hit 5000 --ex backtrace --batch -- ./app
  dbgprof reach --rank 2 --at solve -- mpirun -n 4 ./app
  dbgprof reach --stall 5m --batch -o stop.dbgprof -- torchrun --nproc-per-node 4 train.py";

#[derive(Args)]
pub struct ReachArguments {
    /// The debugger that takes over: gdb, cuda-gdb or a path to one [default: cuda-gdb if it is installed, or else gdb]
    #[arg(long, value_name = "DEBUGGER")]
    under: Option<PathBuf>,
    /// Stop in this function or kernel, named as in gdb, or at FILE:LINE. A crash and a device exception always stop the program
    #[arg(long, value_name = "PLACE", value_parser = place)]
    at: Option<FunctionPattern>,
    /// Stop there only if this holds, such as 'step > 9000 && isnan(cell->energy)'. It is tested inside the program
    #[arg(long = "if", value_name = "CONDITION", requires = "at", allow_hyphen_values = true, value_parser = Condition::parse)]
    condition: Option<Condition>,
    /// Stop at this call, launch or pass, counted from 1 among those for which --if holds [default: 1]
    #[arg(long, value_name = "N", requires = "at", value_parser = hit_number)]
    hit: Option<NonZeroU64>,
    /// Stop after the first line of output that matches. With --at, start counting there
    #[arg(long, value_name = "REGEX")]
    after_output: Option<Regex>,
    /// Stop the job once no process of it has written to standard output or error, launched a kernel or called the function of
    /// --at for this long, such as 90s or 10m. Ctrl-\ stops it at any time
    #[arg(long, value_name = "TIME", value_parser = units::time)]
    stall: Option<Duration>,
    /// Save the stop as a recording, for `report` and `ticket`; %r stands for the rank and %p for dbgprof's process id
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// In a parallel job, give only this rank to the debugger
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// A debugger command to give after the hand-over; repeatable
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    ex: Vec<String>,
    /// Leave the debugger after the commands of --ex, and let the program run on. A job that has stalled is ended, with exit code 124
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
    // A launcher that inherits a rank starts a job of its own.
    let own_rank = JobRank::from_environment().filter(|rank| rank.has_peers && !is_job_launcher(&program.path));
    // With one dbgprof for each rank, only rank 0 usually gets the user's input.
    let other_rank = own_rank.as_ref().filter(|rank| rank.number != arguments.rank.unwrap_or(0));
    if let Some(rank) = other_rank.filter(|_| arguments.stall.is_none() && arguments.output.is_none()) {
        if rank.may_be_inherited {
            tell(&format!(
                "{} is {}, which is not the wanted rank, so the program runs unwatched",
                rank.variable, rank.number
            ));
        }
        let error =
            crate::linux::spawn::exec(&mut program.command(&AutomaticRemedy::default(), OutputStreams::inherited()?));
        return Err(ProgramStartError::from_spawn(program.name(), &error).into());
    }
    let (own_rank, other_rank) = (own_rank.as_ref().map(|rank| rank.number), other_rank.map(|rank| rank.number));
    let debugger = match &arguments.under {
        Some(name) => InstalledDebugger::find(name)?,
        None => InstalledDebugger::preferred()
            .context("neither cuda-gdb nor gdb is installed; install one, or give its path to --under")?,
    };
    let DebuggerWithCommands { debugger, commands } = DebuggerWithCommands::new(debugger, arguments.ex)?;
    let destination =
        arguments.output.as_ref().map(|path| RecordingFile::named(path, own_rank, &program.inputs())).transpose()?;
    let mut first_records = if destination.is_some() { describe_machine(identity()) } else { Vec::new() };
    first_records.push(run_record(&program, own_rank));
    let is_other_rank = other_rank.is_some();
    let hit = if is_other_rank { CountedTarget::LAST_HIT } else { arguments.hit.unwrap_or(NonZeroU64::MIN) };
    let output_folder = arguments.output.as_deref().and_then(Path::parent).filter(|folder| folder.is_dir());
    let shared_folder = own_rank.map(|_| output_folder.unwrap_or(Path::new(".")).into());
    let settings = ReachSettings {
        program,
        debugger,
        target: arguments.at.map(|pattern| CountedTarget {
            line: SourceLine::parse(&pattern.text),
            pattern,
            condition: arguments.condition.filter(|_| !is_other_rank),
            hit,
        }),
        after_output: arguments.after_output.filter(|_| !is_other_rank),
        rank: arguments.rank.filter(|_| !is_other_rank),
        commands: if is_other_rank { Vec::new() } else { commands },
        is_batch: arguments.batch || is_other_rank,
        stall: arguments.stall.map(|time| StallLimit { time, shared_folder }),
        under: arguments.under.map(|name| name.to_string_lossy().into()),
        is_other_rank,
        first_records,
    };
    let mut printer = StopPrinter::new(destination, other_rank);
    let exit_code = crate::reach::reach(&settings, &mut printer);
    printer.finish().and(exit_code)
}

fn place(text: &str) -> Result<FunctionPattern, &'static str> {
    let pattern = FunctionPattern::new(text);
    match SourceLine::parse(&pattern.text) {
        None if pattern.text.is_empty() => Err("the name is empty"),
        None if pattern.text.parse::<u32>().is_ok() => Err("a line needs its file, as in solver.c:88"),
        None if pattern.text.contains(" if ") => Err("give the condition with --if"),
        Some(line) if line.file.is_empty() || line.line == 0 => Err("a line is written as in solver.c:88"),
        _ => Ok(pattern),
    }
}

/// dbgprof prints counts with commas, so they are taken that way too.
fn hit_number(text: &str) -> Result<NonZeroU64, &'static str> {
    let groups: Vec<_> = text.trim().split([',', '_']).collect();
    let number = groups[1..].iter().all(|group| group.len() == 3).then(|| groups.concat().parse().ok()).flatten();
    number
        .filter(|number: &NonZeroU64| *number < CountedTarget::LAST_HIT)
        .ok_or("it takes a whole number from 1 up, such as 300000")
}
