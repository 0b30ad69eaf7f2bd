//! `dbgprof demo`. Its workload and the stand-in driver are compiled by build.rs and carried in the binary.

use super::run::RunAndDemoArguments;
use crate::experiment::Experiment;
use crate::host::InstalledDebugger;
use crate::launch::{DebuggerWithCommands, TargetProgram};
use anyhow::{Context, Result};
use clap::Args;
use nix::sys::statvfs::{FsFlags, statvfs};
use std::io::Write;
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
  dbgprof demo --try-remedies -o demo.dbgprof";

#[derive(Args)]
pub struct DemoArguments {
    /// The debugger [default: cuda-gdb or else gdb, if one is installed]
    #[arg(long, value_name = "DEBUGGER")]
    under: Option<PathBuf>,
    #[command(flatten)]
    options: RunAndDemoArguments,
}

pub fn demo(DemoArguments { under, options }: DemoArguments) -> Result<u8> {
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
    let plan =
        options.plan(program, debugger.map(|debugger| DebuggerWithCommands { debugger, commands: Vec::new() }))?;
    options.execute(Experiment::self_contained(plan))
}

fn unpack() -> std::io::Result<TempDir> {
    let temporary = std::env::temp_dir();
    let forbids_programs = statvfs(&temporary).is_ok_and(|mount| mount.flags().contains(FsFlags::ST_NOEXEC));
    let directory = tempfile::Builder::new().prefix("dbgprof-demo-").tempdir_in(if forbids_programs {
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
