//! Reads what gdb writes while it runs the program.

use crate::recording::{DebuggerQuery, ProgramExit};
use crate::sys::Pid;
use crate::sys::signals::SignalNumber;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsRawFd;

pub(super) const EXIT_MARK: &str = "dbgprof-exit-code ";
pub(super) const SIGNAL_MARK: &str = "dbgprof-exit-signal ";
pub(super) const TOPIC_MARK: &str = "dbgprof-topic ";
const ANSWER_LIMIT: usize = 64 << 10;

/// What gdb says in every run, and that tells its user nothing.
const CHATTER: [&str; 12] = [
    "[Thread debugging using",
    "Using host libthread_db",
    "[New Thread ",
    "[Thread ",
    "[New LWP ",
    "[New process ",
    "[LWP ",
    "[Detaching after ",
    "[Inferior ",
    "[Switching to ",
    "The program no longer exists.",
    "warning: Error disabling address space randomization",
];

/// A nameless file, which unlike a pipe never makes gdb wait and does not kill it if dbgprof dies.
pub struct Transcript {
    file: BufReader<File>,
    line: Vec<u8>,
    topic: Option<DebuggerQuery>,
    pub answers: BTreeMap<DebuggerQuery, String>,
    pub exit: Option<ProgramExit>,
    pub device_exception: Option<String>,
    pub last_words: Option<String>,
}

impl Transcript {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            file: BufReader::new(tempfile::tempfile()?),
            line: Vec::new(),
            topic: None,
            answers: BTreeMap::new(),
            exit: None,
            device_exception: None,
            last_words: None,
        })
    }

    /// Opened anew, so that gdb's position in the file is not the reader's.
    pub(super) fn writer(&self) -> io::Result<File> {
        File::options().append(true).open(format!("/proc/{}/fd/{}", Pid::own(), self.file.get_ref().as_raw_fd()))
    }

    /// Takes in the lines written since the last call, and returns those that are meant for the user.
    pub fn read_on(&mut self) -> String {
        const BATCH: usize = 1 << 20;
        let mut said = String::new();
        while said.len() < BATCH && self.file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
            if self.take_in(line.trim_end()) {
                said.push_str(&line);
            }
        }
        said
    }

    fn take_in(&mut self, line: &str) -> bool {
        if let Some(name) = line.strip_prefix(TOPIC_MARK) {
            self.topic = [DebuggerQuery::Settings, DebuggerQuery::Breakpoints, DebuggerQuery::Statistics]
                .into_iter()
                .find(|topic| format!("{topic:?}") == name);
        } else if let Some(topic) = self.topic {
            if !line.is_empty()
                && !line.starts_with("Undefined ")
                && self.answers.get(&topic).map_or(0, String::len) < ANSWER_LIMIT
            {
                self.answers.entry(topic).or_default().extend([line, "\n"]);
            }
        } else if let Some(code) = line.strip_prefix(EXIT_MARK) {
            self.exit = code.parse().ok().map(ProgramExit::Code);
        } else if let Some(signal) = line.strip_prefix(SIGNAL_MARK) {
            self.exit = signal.parse().ok().map(|number| ProgramExit::Signal(SignalNumber(number)));
        } else if !line.is_empty() && !CHATTER.iter().any(|start| line.starts_with(start)) {
            if let Some((_, name)) = line.split_once("received signal CUDA_EXCEPTION_") {
                let name = name.split_once(", ").map_or(name, |(_, words)| words);
                self.device_exception.get_or_insert(name.trim_end_matches('.').into());
            }
            if let Some((name, _)) = line.split_once("received signal ").and_then(|(_, rest)| rest.split_once(',')) {
                let names = self.answers.entry(DebuggerQuery::Signals).or_default();
                if names.lines().all(|known| known != name) {
                    names.extend([name, "\n"]);
                }
            }
            self.last_words = Some(line.into());
            return true;
        }
        false
    }
}

#[cfg(fuzzing)]
pub fn answers_in(text: &str) -> BTreeMap<Topic, String> {
    let mut transcript = Transcript::new().expect("a temporary file");
    text.lines().for_each(|line| _ = transcript.take_in(line));
    transcript.answers
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn keeps_the_marks_and_the_chatter_to_itself() {
        let mut transcript = Transcript::new().unwrap();
        let mut gdb = transcript.writer().unwrap();
        write!(gdb, "[New Thread 0x1 (LWP 2)]\n\nThread 1 \"a\" received signal CUDA_EXCEPTION_14, Warp Ill").unwrap();
        assert_eq!(transcript.read_on(), "");
        write!(gdb, "egal Address.\n{EXIT_MARK}3\n").unwrap();
        assert!(transcript.read_on().ends_with("Warp Illegal Address.\n"));
        assert_eq!(transcript.device_exception.as_deref(), Some("Warp Illegal Address"));
        assert_eq!(transcript.exit, Some(ProgramExit::Code(3)));
    }
}
