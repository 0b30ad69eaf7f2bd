//! Reads what a process writes to its standard output and error, line by line.

use super::memory::ProcessMemory;
use crate::arch::registers::{UserRegisters, WORD};
use crate::linux::{Address, Pid};
use crate::platform::is_same_file;
use std::os::unix::fs::FileTypeExt;

/// Only this many bytes of a line are matched.
const LINE_LIMIT: usize = 64 << 10;
/// Only this many bytes of one write are read.
const WRITE_LIMIT: u64 = 64 << 20;

#[derive(Default)]
pub struct OutputLines {
    /// The unfinished line of each of the two streams.
    unfinished: [Vec<u8>; 2],
}

/// The bytes that a system call has written to standard output or error.
pub struct WrittenOutput {
    stream: usize,
    pub bytes: Vec<u8>,
}

impl WrittenOutput {
    /// `registers` are those of a system-call stop. `None` unless it is the exit from such a write.
    pub fn of(registers: &UserRegisters, memory: &ProcessMemory) -> Option<Self> {
        let ([descriptor, buffer, count], call) = (registers.arguments(), registers.syscall()?);
        let stream =
            [libc::STDOUT_FILENO, libc::STDERR_FILENO].iter().position(|&standard| standard == descriptor as i32)?;
        if registers.is_entering_syscall() || !(call.is_write() || call.is_write_of_vectors()) {
            return None;
        }
        let written = u64::try_from(registers.syscall_result()).unwrap_or(0).min(WRITE_LIMIT);
        let vector = |index: u64| memory.words(Address(buffer).offset(2 * WORD * index as i64)).ok();
        let parts: Vec<_> = if call.is_write() || written == 0 {
            vec![[buffer, count]]
        } else {
            (0..count).map_while(vector).collect()
        };
        let mut bytes = Vec::new();
        for [start, length] in parts {
            bytes.extend(memory.read(Address(start), length.min(written - bytes.len() as u64) as usize).ok()?);
        }
        Some(Self { stream, bytes })
    }

    /// Whether the stream is a pipe to another process of the program.
    pub fn goes_to_inner_pipe(&self, writer: Pid) -> bool {
        let stream = format!("/proc/{writer}/fd/{}", self.stream + 1);
        std::fs::metadata(&stream).is_ok_and(|file| file.file_type().is_fifo())
            && !["/proc/self/fd/1", "/proc/self/fd/2"].iter().any(|own| is_same_file(own, &stream))
    }

    /// glibc writes a long line to an unbuffered stream in pieces.
    pub fn is_piece_of_a_line(&self) -> bool {
        const PIECE: usize = 128;
        self.bytes.len() == PIECE && !self.bytes.ends_with(b"\n")
    }
}

impl OutputLines {
    /// Whether one of the lines that this output finishes fits. A carriage return ends a line too, because progress bars
    /// use it to redraw.
    pub fn finishes_line(&mut self, output: &WrittenOutput, fits: impl Fn(&[u8]) -> bool) -> bool {
        let line = &mut self.unfinished[output.stream];
        for &byte in &output.bytes {
            if byte == b'\n' || byte == b'\r' {
                if fits(&std::mem::take(line)) {
                    return true;
                }
            } else if line.len() < LINE_LIMIT {
                line.push(byte);
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_can_take_several_writes_of_its_own_stream() {
        let mut lines = OutputLines::default();
        let mut write = |stream, text: &str| {
            lines.finishes_line(&WrittenOutput { stream, bytes: text.into() }, |line| line == b"step 2")
        };
        assert_eq!(
            [write(0, "step 1\r\nstep"), write(1, " 2\n"), write(0, " 2"), write(0, "\nstep 3")],
            [false, false, false, true]
        );
    }
}
