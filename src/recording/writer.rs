//! Appends records to the file from a thread of its own, so that a slow disk never delays a tick.

use super::record::{FORMAT, FileHeader, VERSION};
use super::{Record, Recording};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use flate2::write::ZlibEncoder;
use flate2::{Compress, Compression};
use serde::Serialize;
use std::fs::File;
use std::io::{self, Write};
use std::thread::JoinHandle;
use std::time::Duration;

/// A crash of dbgprof loses at most this much of the recording.
const FLUSH_INTERVAL: Duration = Duration::from_millis(400);

/// While a recording waits to replace an earlier one, its file has this further extension.
pub const UNFINISHED_SUFFIX: &str = "unfinished";

/// Takes records from any thread, in order. Those sent after the writer has finished are dropped.
#[derive(Clone)]
pub struct RecordSink(Sender<Record>);

/// Makes the writer write without waiting for its interval.
enum RecordingFlushRequest {
    /// The sender is dropped when it is done.
    Flush(#[expect(dead_code, reason = "held for its drop")] Sender<()>),
    Finish,
}

impl RecordSink {
    pub fn discarding() -> Self {
        Self(crossbeam_channel::unbounded().0)
    }

    pub fn send(&self, record: Record) {
        let _ = self.0.send(record);
    }
}

pub struct RecordingWriter {
    sink: RecordSink,
    requests: Sender<RecordingFlushRequest>,
    thread: JoinHandle<io::Result<()>>,
}

impl RecordingWriter {
    /// Writes the header at once, so that a full disk shows before anything runs.
    pub fn start(mut file: File) -> io::Result<Self> {
        let mut encoder = MemberEncoder::new();
        encoder.append(&mut file, [header()])?;
        let (sink, records) = crossbeam_channel::unbounded();
        let (requests, requested) = crossbeam_channel::unbounded();
        let thread = std::thread::Builder::new()
            .name("writer".into())
            .spawn(move || write_until(&requested, &records, encoder, file))?;
        Ok(Self { sink: RecordSink(sink), requests, thread })
    }

    pub fn sink(&self) -> RecordSink {
        self.sink.clone()
    }

    /// Returns once all that was sent so far is in the file.
    pub fn flush(&self) {
        let (mark, passed) = crossbeam_channel::bounded(0);
        let _ = self.requests.send(RecordingFlushRequest::Flush(mark));
        let _ = passed.recv();
    }

    /// Writes what is left, and reports the first error since the start.
    pub fn finish(self) -> io::Result<()> {
        let _ = self.requests.send(RecordingFlushRequest::Finish);
        self.thread.join().map_err(|_| io::Error::other("the writing thread crashed"))?
    }
}

/// Writes a whole recording at once.
pub fn save(recording: &Recording, file: &mut impl Write) -> io::Result<()> {
    const RECORDS_IN_A_MEMBER: usize = 10_000;
    let mut encoder = MemberEncoder::new();
    encoder.append(file, [header()])?;
    let mut records = recording.records().peekable();
    while records.peek().is_some() {
        encoder.append(file, records.by_ref().take(RECORDS_IN_A_MEMBER))?;
    }
    Ok(())
}

fn header() -> FileHeader {
    FileHeader { format: FORMAT.into(), version: VERSION, writer: env!("CARGO_PKG_VERSION").into() }
}

fn write_until(
    requested: &Receiver<RecordingFlushRequest>,
    records: &Receiver<Record>,
    mut encoder: MemberEncoder,
    mut file: File,
) -> io::Result<()> {
    loop {
        let request = requested.recv_timeout(FLUSH_INTERVAL);
        let is_last = matches!(request, Ok(RecordingFlushRequest::Finish) | Err(RecvTimeoutError::Disconnected));
        if !records.is_empty() {
            encoder.append(&mut file, records.try_iter().take(records.len()))?;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Appends whole gzip members, each of which can be read and checked without what follows it. One compressor serves for all,
/// since a new one for each member leaves megabytes of the heap fragmented.
struct MemberEncoder(ZlibEncoder<Vec<u8>>);

impl MemberEncoder {
    fn new() -> Self {
        const WINDOW_BITS: u8 = 15;
        Self(ZlibEncoder::new_with_compress(Vec::new(), Compress::new_gzip(Compression::default(), WINDOW_BITS)))
    }

    fn append(&mut self, file: &mut impl Write, lines: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
        let mut text = Vec::new();
        for line in lines {
            serde_json::to_writer(&mut text, &line)?;
            text.push(b'\n');
        }
        self.0.write_all(&text)?;
        file.write_all(&self.0.reset(Vec::new())?)
    }
}

#[cfg(test)]
pub fn append(file: &mut impl Write, lines: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
    MemberEncoder::new().append(file, lines)
}
