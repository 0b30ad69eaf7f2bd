//! Keeps the warm-up's output out of the user's files and pipes, without losing it.
//!
//! The warm-up writes to a stream of the same kind as the user's, which ends in a file. That file is removed if the next run
//! prints the same. Otherwise it stays and is named, since the warm-up may have been the only run that had the input.

mod kept_file;
mod kept_stream;

use super::streams::{Patience, StreamKind, UserStream};
use crate::console::tell;
use crate::recording::RunSetup;
use anyhow::{Context, Result};
use kept_stream::KeptStream;
use std::io;
use std::path::PathBuf;

pub struct WarmUpOutput {
    /// The files are named after this path.
    beside: PathBuf,
    /// It is empty except from the start of the warm-up to the end of the next run.
    streams: Vec<KeptStream>,
}

impl WarmUpOutput {
    pub fn new(beside: PathBuf) -> Self {
        Self { beside, streams: Vec::new() }
    }

    /// Calls `start` while dbgprof's own standard output and error are the streams that this run is to get.
    pub fn start_run<T>(&mut self, run: &RunSetup, start: impl FnOnce() -> Result<T>) -> Result<T> {
        const CANNOT: &str = "cannot set up the program's output";
        if run.is_warm_up {
            self.divert_streams().context(CANNOT)?;
        } else {
            self.streams.iter_mut().for_each(KeptStream::begin_comparison);
        }
        let diversions: io::Result<Vec<_>> = self.streams.iter_mut().map(KeptStream::put_in_place).collect();
        let _until_started = diversions.context(CANNOT)?;
        start()
    }

    pub fn end_run(&mut self, run: &RunSetup, patience: Patience) {
        if run.is_warm_up {
            self.streams.retain_mut(|stream| stream.end_warm_up(patience));
        } else {
            self.streams.drain(..).for_each(|stream| stream.end_comparison(patience));
        }
    }

    /// A stream that cannot be diverted gets the warm-up's output.
    fn divert_streams(&mut self) -> io::Result<()> {
        // What the warm-up writes to a terminal or another device is seen, or is not wanted.
        for stream in UserStream::all()?
            .into_iter()
            .filter(|stream| !matches!(stream.kind, StreamKind::Terminal | StreamKind::Device))
        {
            let name = stream.name;
            match KeptStream::divert(stream, &self.beside) {
                Ok(kept) => self.streams.push(kept),
                Err(error) => {
                    tell(&format!("the warm-up's {name} cannot be kept in a file, so it is passed on: {error}"))
                }
            }
        }
        Ok(())
    }
}

impl Drop for WarmUpOutput {
    fn drop(&mut self) {
        self.streams.drain(..).for_each(KeptStream::end_without_comparison);
    }
}
