//! Matches lines against the pattern, and records when each count was reached.

use crate::recording::{Micros, ProgressCountAtTime, Record, RecordSink};
use regex::bytes::Regex;
use std::time::Instant;

/// Only this many bytes of a line are matched against the pattern.
const LINE_LIMIT: usize = 64 << 10;
/// Lines that follow each other faster than this share one progress mark.
const MARK_SPACING: Micros = Micros(2_000);

/// Follows one stream.
pub struct LineMatcher {
    pattern: Regex,
    unfinished: Vec<u8>,
}

impl LineMatcher {
    pub fn new(pattern: &Regex) -> Self {
        Self { pattern: pattern.clone(), unfinished: Vec::new() }
    }

    /// Returns how many matching lines the stream's next bytes finish.
    pub fn count(&mut self, bytes: &[u8]) -> u64 {
        count_lines(&self.pattern, &mut self.unfinished, bytes)
    }

    /// Does the same for bytes that have not been written yet, and will come again.
    pub fn count_ahead(&self, bytes: &[u8]) -> u64 {
        count_lines(&self.pattern, &mut self.unfinished.clone(), bytes)
    }
}

/// A carriage return ends a line too, because progress bars use it to redraw.
fn count_lines(pattern: &Regex, line: &mut Vec<u8>, bytes: &[u8]) -> u64 {
    let mut matching = 0;
    for &byte in bytes {
        if byte == b'\n' || byte == b'\r' {
            matching += u64::from(!line.is_empty() && pattern.is_match(line));
            line.clear();
        } else if line.len() < LINE_LIMIT {
            line.push(byte);
        }
    }
    matching
}

pub struct ProgressMarks {
    start: Instant,
    sink: RecordSink,
    latest: ProgressCountAtTime,
    /// The time of the last mark that was written to the recording.
    recorded_at: Option<Micros>,
}

impl ProgressMarks {
    pub fn new(start: Instant, sink: RecordSink) -> Self {
        Self { start, sink, latest: ProgressCountAtTime { at: Micros(0), units: 0 }, recorded_at: None }
    }

    /// The program has printed at least this many lines by now.
    pub fn note(&mut self, units: u64) {
        if units <= self.latest.units {
            return;
        }
        self.latest = ProgressCountAtTime { at: self.start.elapsed().into(), units };
        if self.recorded_at.is_none_or(|at| self.latest.at - at >= MARK_SPACING) {
            self.recorded_at = Some(self.latest.at);
            self.sink.send(Record::Mark(self.latest));
        }
    }

    pub fn finish(self) {
        if self.recorded_at.is_some_and(|at| at < self.latest.at) {
            self.sink.send(Record::Mark(self.latest));
        }
    }
}
