//! Runs commands in a temporary directory, and parses dbgprof's output.

mod amounts;
mod chromium;
mod firefox;
mod job;
mod page;
mod programs;
mod recording;
mod report;
mod supervisor;
mod synthetic;
mod terminal;

pub use amounts::{turns_for_milliseconds, with_enough_work};
pub use chromium::Chromium;
pub use firefox::Firefox;
pub use job::{Finished, Job, wait_until};
pub use page::{NamedKey, PageDriver};
pub use programs::compiled;
pub use recording::RecordedRun;
pub use report::{Folded, Report, Run};
pub use synthetic::Synthetic;
pub use terminal::{SHELL_PROMPT, Terminal};

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use supervisor::Supervisor;
use tempfile::TempDir;

pub const DBGPROF: &str = env!("CARGO_BIN_EXE_dbgprof");
pub const RECORDING: &str = "out.dbgprof";

pub const IS_ARM: bool = cfg!(target_arch = "aarch64");

pub const FORMATS: [&str; 7] = ["text", "json", "folded", "markdown", "html", "svg", "pprof"];
/// Debian ships Brendan Gregg's flamegraph.pl with NYTProf.
pub const FLAMEGRAPH: &str = "perl /usr/share/perl5/Devel/NYTProf/flamegraph.pl";

/// `scripts/test` sets this. Without it, a test that goes through debuggers or samplers takes only gdb and ptrace.
pub fn has_all_tools() -> bool {
    std::env::var_os("DBGPROF_TEST_ALL_TOOLS").is_some()
}

/// The samplers that give the stacks of running threads. Most systems allow perf_event only to root.
pub fn samplers() -> Vec<&'static str> {
    if has_all_tools() || IS_ARM { vec!["ptrace", "perf"] } else { vec!["ptrace"] }
}

/// The same under a debugger. Arm has no borrow.
fn samplers_under_debugger() -> Vec<&'static str> {
    if IS_ARM { vec!["perf"] } else { samplers() }
}

/// Returns the variants of a check that are to be run. `scripts/soak heavy` runs the `more` ones too.
pub fn variants<T>(usual: impl IntoIterator<Item = T>, more: impl IntoIterator<Item = T>) -> Vec<T> {
    let is_exhaustive = std::env::var_os("DBGPROF_TEST_ALL_VARIANTS").is_some();
    usual.into_iter().chain(more.into_iter().filter(|_| is_exhaustive)).collect()
}

/// Pairs each case with one sampler, taking the samplers in turn. The other pairs are further variants.
pub fn with_samplers_in_turn<T: Copy>(cases: &[T]) -> Vec<(T, &'static str)> {
    let pairs = |first| cases.iter().copied().zip(samplers().into_iter().cycle().skip(first));
    variants(pairs(0), pairs(1))
}

/// Calls `check` with the options for each way to get a running thread's stack: a stop, perf_event, and a stop through a
/// borrowed debugger. The options describe the recording's last run.
pub fn each_way(check: impl FnMut(&[&str])) {
    let usual = [&["--sampler", "ptrace"][..], &["--sampler", "perf"], &["--sampler", "ptrace", "--under", "gdb"]];
    let ways = variants(usual, [&["--sampler", "perf", "--under", "gdb"][..]]);
    let works = |options: &&[&str]| {
        if options.contains(&"--under") { samplers_under_debugger() } else { samplers() }.contains(&options[1])
    };
    ways.into_iter().filter(works).for_each(check);
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> String {
    in_repository("tests/fixtures").join(name).to_str().unwrap().into()
}

pub fn both_debuggers() -> [String; 2] {
    [installed("gdb"), cuda_gdb()]
}

/// Returns the paths of the debuggers that this size of tests has.
pub fn debuggers() -> Vec<String> {
    if has_all_tools() { vec![installed("gdb"), cuda_gdb()] } else { vec![installed("gdb")] }
}

pub fn cuda_gdb() -> String {
    installed(&std::env::var("DBGPROF_CUDA_GDB").unwrap_or("cuda-gdb".into()))
}

pub fn installed(program: &str) -> String {
    let path = which::which(program).unwrap_or_else(|_| panic!("this test needs {program}; scripts/test installs it"));
    path.to_str().unwrap().into()
}

/// A test's working directory and the owner of its processes. Dropping it kills them, and then removes the directory.
pub struct Sandbox {
    supervisors: Mutex<Vec<Supervisor>>,
    directory: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { supervisors: Mutex::default(), directory: tempfile::tempdir().unwrap() }
    }

    /// Returns a sandbox that holds a program of `testprogs/host`.
    pub fn with(program: &str) -> Self {
        let sandbox = Self::new();
        sandbox.install(&format!("host/{program}.c"), &[], program);
        sandbox
    }

    /// Returns a sandbox that holds a program of `testprogs/causes`.
    pub fn with_cause(program: &str) -> Self {
        let sandbox = Self::new();
        sandbox.install(&format!("causes/{program}.c"), &[], program);
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Copies in what a file of `testprogs` compiles to with these flags.
    pub fn install(&self, source: &str, flags: &[&str], name: &str) {
        self.finish(self.command("cp").arg(programs::compiled(source, flags)).arg(name)).succeeded();
    }

    /// Builds `app`, which calls the `libhot.so` that is in the sandbox.
    pub fn link_hot_library_user(&self) {
        let mut compiler = programs::compiler("host/hot_library_user.c");
        compiler.current_dir(self.path("")).args(["-L.", "-lhot", "-Wl,-rpath,$ORIGIN", "-o", "app"]);
        self.finish(&compiler).succeeded();
    }

    /// Returns the /proc directory of each live process that works in or below the sandbox, apart from the supervisors.
    /// A process that is exiting, as the last command's supervisor may be, loses its executable before its directory.
    pub fn processes(&self) -> Vec<PathBuf> {
        let [directory, supervisor] = [&self.path(""), &*programs::SUPERVISOR].map(|path| path.canonicalize().unwrap());
        let belongs_here = |process: &PathBuf| {
            process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&directory))
                && process.join("exe").read_link().is_ok_and(|exe| exe != supervisor)
        };
        std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(belongs_here).collect()
    }

    /// Runs a shell script. Tests must write executables this way: if the test binary wrote one, another test's fork
    /// could inherit the open file, and running it would fail with `ETXTBSY`.
    pub fn shell(&self, script: &str) -> Finished {
        self.finish(self.command("sh").args(["-c", script]))
    }

    /// Runs a shell script as `nobody` if the tests run as root. `$DBGPROF` is a copy that any user can run.
    pub fn start_as_ordinary_user(&self, script: &str) -> Job {
        self.shell("test -e dbgprof || cp \"$DBGPROF\" .; chmod -R a+rwX .").succeeded();
        let mut command = self.command("setpriv");
        if nix::unistd::geteuid().is_root() {
            command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        self.start(command.args(["sh", "-c", script]).env("DBGPROF", self.path("dbgprof")))
    }

    pub fn shell_as_ordinary_user(&self, script: &str) -> Finished {
        self.start_as_ordinary_user(script).finish()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.directory.path()).env("HOME", self.directory.path()).env("DBGPROF", DBGPROF);
        for variable in ["XDG_CONFIG_HOME", "DEBUGINFOD_URLS", "COLUMNS", "NO_COLOR", "LD_LIBRARY_PATH"] {
            command.env_remove(variable);
        }
        command
    }

    /// Whatever the command leaves running stays alive until the sandbox is dropped, so that a test can look for it.
    pub fn start(&self, command: &Command) -> Job {
        let (job, supervisor) = Job::start(command);
        let mut supervisors = self.supervisors.lock().unwrap();
        supervisors.retain_mut(|supervisor| !supervisor.has_exited());
        supervisors.push(supervisor);
        job
    }

    pub fn finish(&self, command: &Command) -> Finished {
        self.start(command).finish()
    }

    pub fn dbgprof(&self, arguments: &[&str]) -> Finished {
        self.finish(self.command(DBGPROF).args(arguments))
    }

    /// An earlier recording is removed first. It would stay until the new one is finished, and be taken for it.
    pub fn start_run(&self, arguments: &[&str]) -> Job {
        let _ = std::fs::remove_file(self.path(RECORDING));
        self.start_run_over_earlier(arguments)
    }

    pub fn start_run_over_earlier(&self, arguments: &[&str]) -> Job {
        // The tests themselves may run under nohup.
        self.start(self.command("env").args(["--default-signal", DBGPROF, "run", "-o", RECORDING]).args(arguments))
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.start_run_over_earlier(arguments).finish()
    }

    /// Fails if dbgprof falls back to another sampler.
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

    /// Returns a file's text, inflated if it is compressed.
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let (bytes, mut inflated) = (std::fs::read(self.path(name)).unwrap(), Vec::new());
        let is_compressed = flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut inflated).is_ok();
        String::from_utf8_lossy(if is_compressed { &inflated } else { &bytes }).into()
    }

    /// Writes a copy of a recording, in which `edit` has changed each record.
    pub fn copy_edited(&self, recording: &str, name: &str, mut edit: impl FnMut(&mut serde_json::Value)) {
        let text = self.read(recording);
        let (header, records) = text.split_once('\n').unwrap();
        let edited = records.lines().map(|line| {
            let mut record = serde_json::from_str(line).unwrap();
            edit(&mut record);
            format!("{record}\n")
        });
        let mut file = std::fs::File::create(self.path(name)).unwrap();
        for text in [format!("{header}\n"), edited.collect()] {
            let mut member = flate2::write::GzEncoder::new(&mut file, flate2::Compression::fast());
            member.write_all(text.as_bytes()).unwrap();
            member.finish().unwrap();
        }
    }

    /// Writes the report to a file that is named after its format.
    pub fn render(&self, recording: &str, format: &str, options: &[&str]) -> String {
        let file = format!("report.{format}");
        self.dbgprof(&[&["report", recording, "--format", format, "-o", &file], options].concat()).succeeded();
        self.read(file)
    }

    pub fn recorded_runs(&self) -> Vec<RecordedRun> {
        RecordedRun::read_all(&self.path(RECORDING))
    }

    /// Asserts that the last run has a stack of a running thread which holds `part`. The folded report cannot show this on a
    /// busy machine, because it may give no time to the stacks that were taken while the thread waited for a CPU.
    #[track_caller]
    pub fn assert_caught_in(&self, part: &str) {
        let stacks = self.recorded_runs().pop().unwrap().running_stacks;
        assert!(stacks.iter().any(|stack| stack.contains(part)), "no stack holds {part}: {stacks:#?}");
    }

    /// Waits until the recording that dbgprof is writing has a stack which holds `part`.
    #[track_caller]
    pub fn wait_for_stack(&self, part: &str) {
        wait_until(&format!("a stack with {part:?} is recorded"), || {
            self.dbgprof(&["report", RECORDING, "--format", "folded"]).stdout.contains(part)
        });
    }

    pub fn folded(&self) -> Folded {
        Folded::parse(&self.dbgprof(&["report", RECORDING, "--format", "folded"]).succeeded().stdout)
    }
}
