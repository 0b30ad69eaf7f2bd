//! `dbgprof demo`. Its workload and the stand-in driver are compiled by build.rs and carried in the binary.

use super::run::RunAndDemoArguments;
use super::stop_report::{StopPrinter, run_record};
use crate::analysis::diagnose::{DEMO_FOLDER_PREFIX, DEMO_REACH_COMMAND};
use crate::conditions::Condition;
use crate::cpp_names::FunctionPattern;
use crate::experiment::Experiment;
use crate::host::InstalledDebugger;
use crate::launch::{DebuggerWithCommands, TargetProgram};
use crate::reach::{CountedTarget, ReachSettings};
use anyhow::{Context, Result};
use clap::Args;
use nix::sys::statvfs::{FsFlags, statvfs};
use std::io::Write;
use std::num::NonZeroU64;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use tempfile::TempDir;

const WORKLOAD: &str = "transport";
const FILES: [(&str, &[u8]); 2] = [
    (WORKLOAD, include_bytes!(concat!(env!("OUT_DIR"), "/transport"))),
    ("libcuda.so.1", include_bytes!(concat!(env!("OUT_DIR"), "/libcuda.so.1"))),
];

pub const EXAMPLES: &str = "\
Examples:
  dbgprof demo
  dbgprof demo --try-remedies -o demo.dbgprof
  dbgprof demo --reach";

/// The place and the condition at which `--reach` stops.
const REACHED: (&str, &str) = ("step", "number == 15000");

#[derive(Args)]
pub struct DemoArguments {
    /// The debugger [default: cuda-gdb or else gdb, if one is installed]
    #[arg(long, value_name = "DEBUGGER")]
    under: Option<PathBuf>,
    /// Show `dbgprof reach` instead: run alone until a condition holds in a late step, and then start the debugger
    #[arg(long, conflicts_with_all = ["repeat", "try_remedies", "output", "duration"])]
    reach: bool,
    #[command(flatten)]
    options: RunAndDemoArguments,
}

pub fn demo(DemoArguments { under, reach, options }: DemoArguments) -> Result<u8> {
    let debugger = match under {
        Some(name) => Some(InstalledDebugger::find(&name)?),
        None => InstalledDebugger::preferred(),
    };
    let directory = unpack().context("cannot unpack the demo; set TMPDIR to a directory where programs may run")?;
    if !options.sampling.quiet {
        let alone =
            if debugger.is_none() { "dbgprof: neither cuda-gdb nor gdb is installed, so it runs alone\n" } else { "" };
        let _ = write!(
            std::io::stderr(),
            "dbgprof: this demo launches kernels on a stand-in for the CUDA driver, and uses no GPU\n{alone}"
        );
    }
    let program = TargetProgram::find(vec![directory.path().join(WORKLOAD).into()])?;
    if reach {
        return reach_in(program, debugger.context("--reach needs cuda-gdb or gdb")?);
    }
    let offers_reach = debugger.is_some() && !options.sampling.quiet;
    let plan =
        options.plan(program, debugger.map(|debugger| DebuggerWithCommands { debugger, commands: Vec::new() }))?;
    let exit_code = options.execute(Experiment::self_contained(plan))?;
    if offers_reach {
        let _ = writeln!(
            std::io::stderr(),
            "To run at full speed up to a late step, and debug from there: {DEMO_REACH_COMMAND}"
        );
    }
    Ok(exit_code)
}

fn reach_in(program: TargetProgram, debugger: InstalledDebugger) -> Result<u8> {
    let (function, condition) = REACHED;
    let _ = writeln!(
        std::io::stderr(),
        "dbgprof: running `dbgprof reach --at {function} --if '{condition}' -- {WORKLOAD}`\n\
         dbgprof: try `backtrace`, then `break {function} if number == 19000` and `fast-continue`"
    );
    let condition = Some(Condition::parse(condition).map_err(anyhow::Error::msg)?);
    let target =
        Some(CountedTarget { pattern: FunctionPattern::new(function), line: None, condition, hit: NonZeroU64::MIN });
    let settings = ReachSettings {
        first_records: vec![run_record(&program, None)],
        program,
        debugger,
        target,
        after_output: None,
        rank: None,
        commands: Vec::new(),
        is_batch: false,
        stall: None,
        under: None,
        is_other_rank: false,
    };
    crate::reach::reach(&settings, &mut StopPrinter::default())
}

fn unpack() -> std::io::Result<TempDir> {
    let temporary = std::env::temp_dir();
    let forbids_programs = statvfs(&temporary).is_ok_and(|mount| mount.flags().contains(FsFlags::ST_NOEXEC));
    let directory = tempfile::Builder::new().prefix(DEMO_FOLDER_PREFIX).tempdir_in(if forbids_programs {
        ".".into()
    } else {
        temporary
    })?;
    for (name, bytes) in FILES {
        std::fs::File::options()
            .write(true)
            .create_new(true)
            .mode(0o755)
            .open(directory.path().join(name))?
            .write_all(bytes)?;
    }
    Ok(directory)
}
