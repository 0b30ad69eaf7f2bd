//! Appends records to the file from a thread of its own, so that a slow disk never delays a tick.

use super::Record;
use super::record::{FORMAT, Header, VERSION};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use std::fs::File;
use std::io::{self, Write};
use std::thread::JoinHandle;
use std::time::Duration;

/// The most that a crash loses.
const FLUSH_INTERVAL: Duration = Duration::from_millis(400);

/// Takes records from any thread, in order. Those sent after the writer has finished are dropped.
#[derive(Clone)]
pub struct RecordSink(Sender<Record>);

impl RecordSink {
    pub fn send(&self, record: Record) {
        let _ = self.0.send(record);
    }
}

pub struct Writer {
    sink: RecordSink,
    finish: Sender<()>,
    thread: JoinHandle<io::Result<()>>,
}

impl Writer {
    /// Writes the header at once, so that a full disk shows before anything runs.
    pub fn start(mut file: File) -> io::Result<Self> {
        let header = Header { format: FORMAT.into(), version: VERSION, writer: env!("CARGO_PKG_VERSION").into() };
        append(&mut file, [header])?;
        let (sink, records) = crossbeam_channel::unbounded();
        let (finish, finished) = crossbeam_channel::bounded(0);
        let thread =
            std::thread::Builder::new().name("writer".into()).spawn(move || write_until(&finished, &records, file))?;
        Ok(Self { sink: RecordSink(sink), finish, thread })
    }

    pub fn sink(&self) -> RecordSink {
        self.sink.clone()
    }

    /// Writes what is left, and reports the first error since the start.
    pub fn finish(self) -> io::Result<()> {
        drop(self.finish);
        self.thread.join().map_err(|_| io::Error::other("the writing thread crashed"))?
    }
}

fn write_until(finished: &Receiver<()>, records: &Receiver<Record>, mut file: File) -> io::Result<()> {
    loop {
        let is_last = finished.recv_timeout(FLUSH_INTERVAL) != Err(RecvTimeoutError::Timeout);
        if !records.is_empty() {
            append(&mut file, records.try_iter().take(records.len()))?;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Appends one whole gzip member, which can be read and checked without what follows it.
pub(super) fn append(file: &mut impl Write, lines: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
    let mut text = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut text, &line)?;
        text.push(b'\n');
    }
    let mut member = GzEncoder::new(Vec::new(), Compression::default());
    member.write_all(&text)?;
    file.write_all(&member.finish()?)
}
