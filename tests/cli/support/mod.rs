//! A directory to work in, and dbgprof's output taken apart.

mod job;
mod report;

pub use job::{Finished, Job, wait_until};
pub use report::{Folded, Report, Run};

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const DBGPROF: &str = env!("CARGO_BIN_EXE_dbgprof");
pub const RECORDING: &str = "out.dbgprof";

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> String {
    in_repository("tests/fixtures").join(name).to_str().unwrap().into()
}

/// gdb, then cuda-gdb.
pub fn debuggers() -> [String; 2] {
    [installed("gdb"), cuda_gdb()]
}

pub fn cuda_gdb() -> String {
    installed(&std::env::var("DBGPROF_CUDA_GDB").unwrap_or("cuda-gdb".into()))
}

pub fn installed(program: &str) -> String {
    let path = which::which(program).unwrap_or_else(|_| panic!("this test needs {program}; scripts/test installs it"));
    path.to_str().unwrap().into()
}

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With one of testprogs/host built in it.
    pub fn with(program: &str) -> Self {
        let sandbox = Self::new();
        sandbox.compile(&format!("host/{program}.c"), &["-o", program]);
        sandbox
    }

    /// With one of testprogs/causes.
    pub fn with_cause(program: &str) -> Self {
        let sandbox = Self::new();
        sandbox.compile(
            &format!("causes/{program}.c"),
            &["-I", in_repository("testprogs/host").to_str().unwrap(), "-o", program],
        );
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn compile(&self, source: &str, arguments: &[&str]) {
        let mut compiler = self.command(if source.ends_with(".cpp") { "c++" } else { "cc" });
        compiler.args(["-O1", "-g", "-pthread", "-fno-inline", "-fno-builtin", "-Wall", "-Werror"]);
        self.finish(compiler.arg(in_repository("testprogs").join(source)).args(arguments)).succeeded();
    }

    /// Executables are made by a shell: one that this process had open for writing could be busy in another test's fork.
    pub fn shell(&self, script: &str) -> Finished {
        self.finish(self.command("sh").args(["-c", script]))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("HOME", self.0.path()).env("DBGPROF", DBGPROF);
        for variable in ["XDG_CONFIG_HOME", "DEBUGINFOD_URLS", "COLUMNS", "NO_COLOR", "LD_LIBRARY_PATH"] {
            command.env_remove(variable);
        }
        command
    }

    pub fn finish(&self, command: &mut Command) -> Finished {
        Job::start(command).finish()
    }

    pub fn dbgprof(&self, arguments: &[&str]) -> Finished {
        self.finish(self.command(DBGPROF).args(arguments))
    }

    pub fn start_run(&self, arguments: &[&str]) -> Job {
        // The tests themselves may run under nohup.
        Job::start(self.command("env").args(["--default-signal", DBGPROF, "run", "-o", RECORDING]).args(arguments))
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.start_run(arguments).finish()
    }

    pub fn report(&self) -> Report {
        self.report_of(RECORDING)
    }

    pub fn report_of(&self, recording: &str) -> Report {
        Report::parse(&self.dbgprof(&["report", recording, "--format", "json"]).succeeded().stdout)
    }

    pub fn folded(&self) -> Folded {
        Folded::parse(&self.dbgprof(&["report", RECORDING, "--format", "folded"]).succeeded().stdout)
    }
}
