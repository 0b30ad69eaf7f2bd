//! Reads what gdb writes while it runs the program.

use crate::debugger::gdb_output::ParsedGdbOutput;
use crate::sys::Pid;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsRawFd;

/// gdb's output, collected in an unnamed file. Unlike a pipe, a file never makes gdb wait and does not kill gdb if
/// dbgprof dies.
pub struct GdbOutputFileReader {
    file: BufReader<File>,
    line: Vec<u8>,
    pub output: ParsedGdbOutput,
}

impl GdbOutputFileReader {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { file: BufReader::new(tempfile::tempfile()?), line: Vec::new(), output: ParsedGdbOutput::default() })
    }

    /// Opens the file again for gdb, so that gdb and the reader have separate positions in it.
    pub(super) fn writer(&self) -> io::Result<File> {
        File::options().append(true).open(format!("/proc/{}/fd/{}", Pid::own(), self.file.get_ref().as_raw_fd()))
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
            if self.output.parse_line(line.trim_end()) {
                messages.push_str(&line);
            }
        }
        messages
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
}
