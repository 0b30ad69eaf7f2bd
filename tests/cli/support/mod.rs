//! A directory to work in, and dbgprof's output taken apart.

mod browser;
mod job;
mod report;
mod synthetic;
mod terminal;

pub use browser::Browser;
pub use job::{Finished, Job, wait_until};
pub use report::{Folded, Report, Run};
pub use synthetic::Synthetic;
pub use terminal::{SHELL_PROMPT, Terminal};

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const DBGPROF: &str = env!("CARGO_BIN_EXE_dbgprof");
pub const RECORDING: &str = "out.dbgprof";

/// Those that give the stacks of running threads.
pub const SAMPLERS: [&str; 2] = ["ptrace", "perf"];
pub const FORMATS: [&str; 7] = ["text", "json", "folded", "markdown", "html", "svg", "pprof"];
/// Debian ships Brendan Gregg's flamegraph.pl with NYTProf.
pub const FLAMEGRAPH: &str = "perl /usr/share/perl5/Devel/NYTProf/flamegraph.pl";

/// With the options for each sampler, alone and under gdb. The recording's last run is the one that they ask for.
pub fn each_way(mut check: impl FnMut(&[&str])) {
    for sampler in SAMPLERS {
        check(&["--sampler", sampler]);
        check(&["--sampler", sampler, "--under", "gdb"]);
    }
}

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

    /// Likewise, but never as root. `$DBGPROF` is then a copy that anyone can reach.
    pub fn shell_as_ordinary_user(&self, script: &str) -> Finished {
        self.shell("test -e dbgprof || cp \"$DBGPROF\" .; chmod -R a+rwX .").succeeded();
        let mut command = self.command("setpriv");
        if nix::unistd::geteuid().is_root() {
            command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        self.finish(command.args(["sh", "-c", script]).env("DBGPROF", self.path("dbgprof")))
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

    /// Fails where that sampler cannot be had.
    #[track_caller]
    pub fn run_with(&self, sampler: &str, arguments: &[&str]) -> Finished {
        let finished = self.run(&[&["--sampler", sampler], arguments].concat());
        assert_eq!(self.report().last_run().sampler, sampler, "{}", finished.stderr);
        finished
    }

    pub fn report(&self) -> Report {
        self.report_of(RECORDING)
    }

    pub fn report_of(&self, recording: &str) -> Report {
        Report::parse(&self.dbgprof(&["report", recording, "--format", "json"]).succeeded().stdout)
    }

    /// What a file holds, inflated if it is compressed.
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let (bytes, mut inflated) = (std::fs::read(self.path(name)).unwrap(), Vec::new());
        let is_compressed = flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut inflated).is_ok();
        String::from_utf8_lossy(if is_compressed { &inflated } else { &bytes }).into()
    }

    /// Writes the report to a file that is named after its format.
    pub fn render(&self, recording: &str, format: &str, options: &[&str]) -> String {
        let file = format!("report.{format}");
        self.dbgprof(&[&["report", recording, "--format", format, "-o", &file], options].concat()).succeeded();
        self.read(file)
    }

    pub fn folded(&self) -> Folded {
        Folded::parse(&self.dbgprof(&["report", RECORDING, "--format", "folded"]).succeeded().stdout)
    }
}
