//! Counts the lines of the program's output that match `--progress`.
//!
//! The program keeps the kinds of streams that it has alone. A file is read as it grows. Any other stream goes through the
//! copier, which shows dbgprof each byte. Lines that C's `stdout` holds back are read in its buffer.

mod held_back;
mod marks;
mod python_lines;
mod source;

use super::streams::{Patience, StreamName, UserStream};
use crate::launch::OutputStreams;
use crate::recording::RecordSink;
use crate::sample::RunProcessMembership;
use held_back::HeldBackLines;
use marks::{LineMatcher, ProgressMarks};
use python_lines::PythonLineBuffering;
use regex::bytes::Regex;
use source::OutputSource;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// gfortran has a buffer of its own, and writes each line at once if it finds this variable.
const FORTRAN_LINES: &str = "GFORTRAN_UNBUFFERED_PRECONNECTED";
/// How often files and buffers are looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The streams of a run that has not started yet.
pub struct WatchedStreams {
    sources: Vec<OutputSource>,
    /// The device and inode of the program's standard output, if the C library buffers that.
    buffered_output: Option<(u64, u64)>,
    python: Option<PythonLineBuffering>,
}

pub struct ProgressCounter {
    is_finishing: Arc<AtomicBool>,
    thread: JoinHandle<Counting>,
    _python: Option<PythonLineBuffering>,
}

impl WatchedStreams {
    /// Also returns the streams for the program.
    pub fn open() -> io::Result<(Self, OutputStreams)> {
        let OutputStreams([mut output, mut errors]) = OutputStreams::inherited()?;
        let mut sources = Vec::new();
        for stream in UserStream::all()? {
            let (source, programs_end) = OutputSource::open(&stream)?;
            sources.push(source);
            if stream.name != StreamName::Error {
                output = programs_end.try_clone()?;
            }
            if stream.name != StreamName::Output {
                errors = programs_end;
            }
        }
        let file = nix::sys::stat::fstat(&output)?;
        let buffered_output = (!output.is_terminal()).then_some((file.st_dev, file.st_ino));
        // Without a folder for it, Python's lines count when its buffer is written.
        let python = buffered_output.and_then(|output| PythonLineBuffering::prepare(output).ok());
        Ok((Self { sources, buffered_output, python }, OutputStreams([output, errors])))
    }

    /// The variables that the program must get.
    pub fn environment(&self) -> impl Iterator<Item = (String, String)> {
        let is_needed = self.buffered_output.is_some() && std::env::var_os(FORTRAN_LINES).is_none();
        let fortran = is_needed.then(|| (FORTRAN_LINES.into(), "1".into()));
        fortran.into_iter().chain(self.python.as_ref().and_then(PythonLineBuffering::variable))
    }

    pub fn count(
        self,
        pattern: &Regex,
        tree: RunProcessMembership,
        start: Instant,
        sink: RecordSink,
    ) -> io::Result<ProgressCounter> {
        let is_finishing = Arc::new(AtomicBool::new(false));
        let mut counting = Counting {
            sources: self.sources.into_iter().map(|source| (source, LineMatcher::new(pattern))).collect(),
            held_back: self.buffered_output.map(|output| HeldBackLines::new(tree, output)),
            marks: ProgressMarks::new(start, sink),
            written: 0,
        };
        let finishing = is_finishing.clone();
        let thread = std::thread::Builder::new().name("output".into()).spawn(move || {
            while !finishing.load(Ordering::SeqCst) {
                counting.advance();
            }
            counting
        })?;
        Ok(ProgressCounter { is_finishing, thread, _python: self.python })
    }
}

impl ProgressCounter {
    /// Waits until the remaining output has been passed on, and records the last mark.
    pub fn finish(self, patience: Patience) {
        self.is_finishing.store(true, Ordering::SeqCst);
        if let Ok(counting) = self.thread.join() {
            counting.finish(patience);
        }
    }
}

struct Counting {
    /// The first is standard output.
    sources: Vec<(OutputSource, LineMatcher)>,
    held_back: Option<HeldBackLines>,
    marks: ProgressMarks,
    /// The matching lines that have come through the sources.
    written: u64,
}

impl Counting {
    fn advance(&mut self) {
        let mut is_idle = true;
        for (index, (source, matcher)) in self.sources.iter_mut().enumerate() {
            let bytes = source.read_available();
            is_idle &= bytes.is_empty();
            self.written += matcher.count(bytes);
            if let Some(held_back) = self.held_back.as_mut().filter(|_| index == 0 && !bytes.is_empty()) {
                held_back.note_output();
            }
        }
        let held =
            self.held_back.as_mut().filter(|_| is_idle).map_or(0, |held_back| held_back.count(&self.sources[0].1));
        self.marks.note(self.written + held);
        if is_idle {
            OutputSource::wait_for_any(self.sources.iter().map(|(source, _)| source), POLL_INTERVAL);
        }
    }

    fn finish(mut self, patience: Patience) {
        for (source, mut matcher) in self.sources {
            source.read_to_end(patience, |bytes| self.written += matcher.count(bytes));
        }
        self.marks.note(self.written);
        self.marks.finish();
    }
}
