//! A command that a test has started, and what it printed.

use super::supervisor::Supervisor;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// Only a hang takes this long.
pub const TIMEOUT: Duration = Duration::from_secs(180);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        // Many conditions run dbgprof, and would take a whole CPU if they were checked without a growing pause.
        std::thread::sleep((began.elapsed() / 2).clamp(Duration::from_millis(2), Duration::from_millis(50)));
    }
}

pub struct Job {
    pid: Pid,
    from_supervisor: BufReader<UnixStream>,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Finished {
    /// The exit code, or `None` if a signal ended the command.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Job {
    pub(super) fn start(command: &Command) -> (Self, Supervisor) {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let append = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let (supervisor, socket) = Supervisor::start(command, append(&stdout), append(&stderr));
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        let mut from_supervisor = BufReader::new(socket);
        let pid = Pid::from_raw(read_number(&mut from_supervisor, "the command starts"));
        (Self { pid, from_supervisor, stdout, stderr }, supervisor)
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn is_stopped(&self) -> bool {
        has_stopped(self.pid())
    }

    /// The process that does dbgprof's work, if the command is dbgprof.
    pub fn worker(&self) -> Pid {
        child_of(self.pid())
    }

    /// Stops dbgprof's worker, and returns it.
    pub fn pause_worker(&self) -> Pid {
        let worker = self.worker();
        kill(worker, Signal::SIGSTOP).unwrap();
        wait_until("dbgprof is stopped", || has_stopped(worker));
        worker
    }

    /// The program that the command has started.
    pub fn child(&self) -> Pid {
        let child = child_of(self.pid());
        let is_worker = std::fs::read_to_string(format!("/proc/{child}/comm")).unwrap() == "dbg-worker\n";
        if is_worker { child_of(child) } else { child }
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stdout).unwrap()).into()
    }

    pub fn wait_for_output(&self, text: &str) {
        wait_until(&format!("the output holds {text:?}"), || self.stdout().contains(text));
    }

    pub fn finish(&mut self) -> Finished {
        let status = ExitStatus::from_raw(read_number(&mut self.from_supervisor, "the command ends"));
        let stderr = String::from_utf8_lossy(&std::fs::read(&self.stderr).unwrap()).into();
        Finished { code: status.code(), stdout: self.stdout(), stderr }
    }
}

fn has_stopped(process: Pid) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/status")).unwrap().contains("T (stopped)")
}

/// dbgprof's own helpers, which work in the root folder, are passed over.
fn child_of(parent: Pid) -> Pid {
    let parent = format!("\nPPid:\t{parent}\n");
    let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
    let child = processes.find(|entry| {
        std::fs::read_to_string(entry.path().join("status")).is_ok_and(|status| status.contains(&parent))
            && !entry.path().join("cwd").read_link().is_ok_and(|folder| folder.as_os_str() == "/")
    });
    Pid::from_raw(child.unwrap().file_name().to_str().unwrap().parse().unwrap())
}

fn read_number(from_supervisor: &mut impl BufRead, event: &str) -> i32 {
    let mut line = String::new();
    from_supervisor.read_line(&mut line).unwrap_or_else(|error| panic!("gave up waiting until {event}: {error}"));
    line.trim().parse().unwrap_or_else(|_| panic!("the supervisor ended before {event}"))
}

impl Drop for Job {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("output so far: {}", self.stdout());
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.exited(0)
    }

    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the standard error holds these words, wherever its lines are broken.
    #[track_caller]
    pub fn said(self, words: &str) -> Self {
        let flowing = self.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(flowing.contains(words), "{words:?} is not in:\n{}", self.stderr);
        self
    }

    /// Returns the numbers of the program's `NAME NUMBER` lines, in order.
    #[track_caller]
    pub fn figures(&self, name: &str) -> Vec<f64> {
        let lines = self.stdout.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        let figures: Vec<_> = lines.map(|figure| figure.parse().unwrap()).collect();
        assert!(!figures.is_empty(), "no {name} in {self:?}");
        figures
    }
}
