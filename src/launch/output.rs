//! Passes the program's output on, and counts the lines that match `--progress`.
//!
//! A program that writes to a pipe holds its lines back in a buffer. So each stream goes through a pseudo-terminal
//! instead.

use crate::recording::{Micros, ProgressCountAtTime, Record, RecordSink};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};
use parking_lot::Mutex;
use regex::bytes::Regex;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

/// Only this many bytes of a line are matched against the pattern.
const LINE_LIMIT: usize = 64 << 10;
/// Lines that follow each other faster than this share one progress mark.
const MARK_SPACING: Micros = Micros(2_000);
const POLL_TIMEOUT_MS: u8 = 50;

/// The program's standard output and error.
pub struct OutputStreams(pub [OwnedFd; 2]);

impl OutputStreams {
    pub fn discarded() -> io::Result<Self> {
        let null = File::options().write(true).open("/dev/null")?;
        Ok(Self([null.try_clone()?.into(), null.into()]))
    }

    pub fn inherited() -> io::Result<Self> {
        Ok(Self([io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?]))
    }
}

pub struct ProgramOutputRelay {
    counter: Arc<ProgressMatchCounter>,
    threads: Vec<JoinHandle<()>>,
}

struct ProgressMatchCounter {
    pattern: Regex,
    start: Instant,
    is_finishing: AtomicBool,
    /// The latest mark, and the time of the last mark that was written to the recording.
    marks: Mutex<(ProgressCountAtTime, Option<Micros>)>,
    sink: RecordSink,
}

impl ProgramOutputRelay {
    pub fn open(pattern: &Regex, start: Instant, sink: RecordSink) -> io::Result<(Self, OutputStreams)> {
        let marks = Mutex::new((ProgressCountAtTime { at: Micros(0), units: 0 }, None));
        let counter = Arc::new(ProgressMatchCounter {
            pattern: pattern.clone(),
            start,
            is_finishing: AtomicBool::new(false),
            marks,
            sink,
        });
        let mut threads = Vec::new();
        let mut start_relay = |real: OwnedFd| {
            let ((from, program_end), counter) = (terminal_like(real.as_fd())?, counter.clone());
            threads.push(
                std::thread::Builder::new().name("output".into()).spawn(move || counter.relay(from, real.into()))?,
            );
            io::Result::Ok(program_end)
        };
        let OutputStreams([output, errors]) = OutputStreams::inherited()?;
        let streams = OutputStreams([start_relay(output)?, start_relay(errors)?]);
        Ok((Self { counter, threads }, streams))
    }

    /// Passes on the remaining output, and records the last mark.
    pub fn finish(self) {
        self.counter.is_finishing.store(true, Ordering::SeqCst);
        self.threads.into_iter().for_each(|thread| _ = thread.join());
        let (mark, recorded) = *self.counter.marks.lock();
        if recorded.is_some_and(|at| at < mark.at) {
            self.counter.sink.send(Record::Mark(mark));
        }
    }
}

/// Opens a pseudo-terminal that changes no byte. If `real` is a terminal, the new one has the same size.
pub(super) fn terminal_like(real: BorrowedFd) -> io::Result<(File, OwnedFd)> {
    let (ws_col, ws_row) =
        terminal_size::terminal_size_of(real).map_or((80, 24), |(width, height)| (width.0, height.0));
    let pair = openpty(&Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
    let mut settings = tcgetattr(&pair.slave)?;
    cfmakeraw(&mut settings);
    tcsetattr(&pair.slave, SetArg::TCSANOW, &settings)?;
    for end in [&pair.master, &pair.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok((pair.master.into(), pair.slave))
}

impl ProgressMatchCounter {
    fn relay(&self, mut from: File, mut to: File) {
        // A terminal buffers fewer bytes than this. After the run, more can come only from a daemon that the program
        // left behind.
        let mut bytes_allowed_after_run: usize = 1 << 20;
        let (mut chunk, mut line) = ([0; 16 << 10], Vec::new());
        loop {
            let is_finishing = self.is_finishing.load(Ordering::SeqCst);
            if poll(&mut [PollFd::new(from.as_fd(), PollFlags::POLLIN)], POLL_TIMEOUT_MS) != Ok(1) {
                if is_finishing { return } else { continue }
            }
            let Ok(length @ 1..) = from.read(&mut chunk) else { return };
            self.count(&chunk[..length], &mut line);
            // If nobody reads the output any more, the relay ends, so that the program's next write fails too.
            if to.write_all(&chunk[..length]).is_err() || bytes_allowed_after_run == 0 {
                return;
            }
            bytes_allowed_after_run =
                bytes_allowed_after_run.saturating_sub(if is_finishing { length.max(4096) } else { 0 });
        }
    }

    /// A carriage return ends a line too, because progress bars use it to redraw.
    fn count(&self, chunk: &[u8], line: &mut Vec<u8>) {
        let mut units = 0;
        for &byte in chunk {
            if byte == b'\n' || byte == b'\r' {
                units += u64::from(!line.is_empty() && self.pattern.is_match(line));
                line.clear();
            } else if line.len() < LINE_LIMIT {
                line.push(byte);
            }
        }
        if units > 0 {
            let (mark, recorded) = &mut *self.marks.lock();
            *mark = ProgressCountAtTime { at: self.start.elapsed().into(), units: mark.units + units };
            if recorded.is_none_or(|at| mark.at - at >= MARK_SPACING) {
                *recorded = Some(mark.at);
                self.sink.send(Record::Mark(*mark));
            }
        }
    }
}
