//! Reads what gdb writes while it runs the program.

use crate::debugger::gdb_output::ParsedGdbOutput;
use crate::host::file_in_memory;
use nix::fcntl::{FallocateFlags, fallocate};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::fd::AsRawFd;

/// cuda-gdb warns of each failing call, and a loop can have thousands.
const SHOWN_REPEATS: u64 = 3;

/// gdb's output, collected in an unnamed file. Unlike a pipe, a file never makes gdb wait and does not kill gdb if
/// dbgprof dies.
pub struct GdbOutputFileReader {
    file: BufReader<File>,
    line: Vec<u8>,
    /// How often each warning has come.
    warnings: BTreeMap<String, u64>,
    pub output: ParsedGdbOutput,
}

impl GdbOutputFileReader {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            file: BufReader::new(file_in_memory()?),
            line: Vec::new(),
            warnings: BTreeMap::new(),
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
            if self.output.parse_line(line.trim_end()) && self.times_warned(line.trim_end()) <= SHOWN_REPEATS {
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

    /// Counts the line if it is a warning. It returns zero for any other line.
    fn times_warned(&mut self, line: &str) -> u64 {
        const DISTINCT_LIMIT: usize = 1000;
        if !line.starts_with("warning: ")
            || (self.warnings.len() >= DISTINCT_LIMIT && !self.warnings.contains_key(line))
        {
            return 0;
        }
        let count = self.warnings.entry(line.into()).or_default();
        *count += 1;
        *count
    }

    /// One sentence for each warning whose repeats were left out.
    pub fn repeated_warnings(&self) -> impl Iterator<Item = String> {
        let repeated = self.warnings.iter().filter(|(_, count)| **count > SHOWN_REPEATS);
        repeated.map(|(warning, count)| format!("the debugger said this {count} times: {warning}"))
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
    fn a_warning_is_shown_three_times_and_then_counted() {
        const WARNING: &str = "warning: Cuda API error detected: cudaFree returned (0x1)";
        let mut transcript = GdbOutputFileReader::new().unwrap();
        transcript.writer().unwrap().write_all(format!("{WARNING}\nown\n").repeat(1000).as_bytes()).unwrap();
        let shown = transcript.read_new_messages();
        assert_eq!([WARNING, "own"].map(|line| shown.matches(line).count()), [3, 1000]);
        assert_eq!(
            transcript.repeated_warnings().collect::<Vec<_>>(),
            [format!("the debugger said this 1000 times: {WARNING}")]
        );
    }
}
