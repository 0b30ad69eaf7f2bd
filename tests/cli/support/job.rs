//! A process group that a test started, and that does not outlive it.

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Job {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Job {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let append = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        command.stdin(Stdio::null()).stdout(append(&stdout)).stderr(append(&stderr)).process_group(0);
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn is_stopped(&self) -> bool {
        std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap().contains("T (stopped)")
    }

    pub fn child_of_leader(&self) -> Pid {
        let parent = format!("\nPPid:\t{}\n", self.pid());
        let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
        let child = processes.find(|entry| {
            std::fs::read_to_string(entry.path().join("status")).is_ok_and(|status| status.contains(&parent))
        });
        Pid::from_raw(child.unwrap().file_name().to_str().unwrap().parse().unwrap())
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stdout).unwrap()).into()
    }

    pub fn wait_for_output(&self, text: &str) {
        wait_until(&format!("the output holds {text:?}"), || self.stdout().contains(text));
    }

    pub fn finish(&mut self) -> Finished {
        wait_until("the process ends", || self.child.try_wait().unwrap().is_some());
        let stderr = String::from_utf8_lossy(&std::fs::read(&self.stderr).unwrap()).into();
        Finished { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("output so far: {}", self.stdout());
            let _ = killpg(self.pid(), Signal::SIGKILL);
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

    /// Wherever the summary happens to break its lines.
    #[track_caller]
    pub fn said(self, words: &str) -> Self {
        let flowing = self.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(flowing.contains(words), "{words:?} is not in:\n{}", self.stderr);
        self
    }

    /// The numbers of the program's `NAME NUMBER` lines, in order.
    #[track_caller]
    pub fn figures(&self, name: &str) -> Vec<f64> {
        let lines = self.stdout.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        let figures: Vec<_> = lines.map(|figure| figure.parse().unwrap()).collect();
        assert!(!figures.is_empty(), "no {name} in {self:?}");
        figures
    }
}
