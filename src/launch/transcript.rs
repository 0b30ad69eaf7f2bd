//! Reads what gdb writes while it runs the program.

use crate::debugger::gdb_output::ParsedGdbOutput;
use crate::host::file_in_memory;
use crate::text::count;
use nix::fcntl::{FallocateFlags, fallocate};
use regex::Regex;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

/// The warnings for one mistake differ in these.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new("0x[0-9a-fA-F]{6,}").expect("the pattern is valid"));

/// gdb's output, collected in an unnamed file. Unlike a pipe, a file never makes gdb wait and does not kill gdb if
/// dbgprof dies.
pub struct GdbOutputFileReader {
    file: BufReader<File>,
    line: Vec<u8>,
    /// cuda-gdb warns of each failing call, and a loop can have thousands. So each warning is shown once.
    shown_warnings: BTreeSet<String>,
    repeated_warnings: u64,
    pub output: ParsedGdbOutput,
}

impl GdbOutputFileReader {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            file: BufReader::new(file_in_memory()?),
            line: Vec::new(),
            shown_warnings: BTreeSet::new(),
            repeated_warnings: 0,
            output: ParsedGdbOutput::default(),
        })
    }

    /// Opens the file again for gdb, so that gdb and the reader have separate positions in it.
    pub(super) fn writer(&self) -> io::Result<File> {
        File::options().append(true).open(format!("/proc/self/fd/{}", self.file.get_ref().as_raw_fd()))
    }

    /// Parses the lines that gdb has written since the last call, and returns those that are meant for the user.
    pub fn read_new_messages(&mut self) -> String {
        const BATCH_BYTES: usize = 1 << 20;
        let mut messages = String::new();
        while messages.len() < BATCH_BYTES
            && self.file.read_until(b'\n', &mut self.line).is_ok()
            && self.line.ends_with(b"\n")
        {
            let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
            if self.output.parse_line(line.trim_end()) && !self.repeats_a_warning(line.trim_end()) {
                messages.push_str(&line);
            }
        }
        // The file is in memory, so what has been read is given back.
        if let Ok(read @ 1..) = self.file.get_ref().stream_position() {
            let flags = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let _ = fallocate(self.file.get_ref(), flags, 0, read as i64);
        }
        messages
    }

    fn repeats_a_warning(&mut self, line: &str) -> bool {
        const DISTINCT_LIMIT: usize = 1000;
        if !line.starts_with("warning: ") {
            return false;
        }
        let warning = ADDRESS.replace_all(line, "");
        let is_repeat = self.shown_warnings.contains(&*warning);
        self.repeated_warnings += u64::from(is_repeat);
        if !is_repeat && self.shown_warnings.len() < DISTINCT_LIMIT {
            self.shown_warnings.insert(warning.into());
        }
        is_repeat
    }

    /// One sentence for all the repeats that were left out. `None` if there were none.
    pub fn repeated_warnings(&self) -> Option<String> {
        let times = match self.repeated_warnings {
            0 => return None,
            1 => "once".into(),
            repeats => format!("{} times", count(repeats)),
        };
        Some(format!("the debugger repeated the warnings above {times}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::ProgramExit;
    use std::io::Write;

    #[test]
    fn hides_dbgprofs_markers_and_thread_announcements() {
        let mut transcript = GdbOutputFileReader::new().unwrap();
        let mut gdb = transcript.writer().unwrap();
        write!(gdb, "[New Thread 0x1 (LWP 2)]\n\nThread 1 \"a\" received signal CUDA_EXCEPTION_14, Warp Ill").unwrap();
        assert_eq!(transcript.read_new_messages(), "");
        write!(gdb, "egal Address.\ndbgprof-exit-code 3\n").unwrap();
        assert!(transcript.read_new_messages().ends_with("Warp Illegal Address.\n"));
        assert_eq!(transcript.output.device_exception.as_deref(), Some("Warp Illegal Address"));
        assert_eq!(transcript.output.exit, Some(ProgramExit::Code(3)));
    }

    #[test]
    fn each_warning_is_shown_once_and_all_repeats_are_one_line() {
        let mut transcript = GdbOutputFileReader::new().unwrap();
        let mut gdb = transcript.writer().unwrap();
        for turn in 0..1000 {
            writeln!(gdb, "warning: cudaFree returned (0x{})\nown", turn % 2).unwrap();
            writeln!(gdb, "warning: Pointer {:#x} is not valid", 0x7f00_0000_0000_u64 + turn).unwrap();
        }
        let shown = transcript.read_new_messages();
        assert_eq!(["(0x0)", "(0x1)", "Pointer", "own"].map(|text| shown.matches(text).count()), [1, 1, 1, 1000]);
        assert_eq!(transcript.repeated_warnings().unwrap(), "the debugger repeated the warnings above 1,997 times");
    }
}
