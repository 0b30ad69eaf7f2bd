//! Follows one of the user's streams through the warm-up and the next run.

use super::kept_file::KeptFile;
use crate::console::tell;
use crate::experiment::streams::{
    CopierProcess, CopierReport, CopierTask, OutputFingerprint, Patience, StreamDiversion, StreamKind, UserStream,
};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

pub struct KeptStream {
    stream: UserStream,
    kept: KeptFile,
    /// What the run that is about to start writes to, if that is not the user's stream.
    substitute: Option<OwnedFd>,
    current_output: Option<RunOutputSource>,
}

/// How the output of a run is learned.
enum RunOutputSource {
    /// It is what follows this offset in the user's file.
    EndOfFile(u64),
    Copier(CopierProcess),
}

impl KeptStream {
    pub fn divert(stream: UserStream, beside: &Path) -> io::Result<Self> {
        let kept = KeptFile::create(&stream, beside)?;
        let opened = if stream.kind == StreamKind::File {
            kept.writer().map(|file| (None, file.into()))
        } else {
            CopierProcess::start(&stream, CopierTask::Keep(&kept.path)).map(|(copier, input)| (Some(copier), input))
        };
        let (copier, substitute) = opened.inspect_err(|_| kept.remove())?;
        Ok(Self { stream, kept, substitute: Some(substitute), current_output: copier.map(RunOutputSource::Copier) })
    }

    /// dbgprof keeps no copy of the substitute, so a copier ends when the program has closed its own.
    pub fn put_in_place(&mut self) -> io::Result<Option<StreamDiversion>> {
        self.substitute.take().map(|substitute| self.stream.divert_to(substitute.as_fd())).transpose()
    }

    /// Returns whether the file holds anything, or may yet.
    pub fn end_warm_up(&mut self, patience: Patience) -> bool {
        if let Some(RunOutputSource::Copier(copier)) = self.current_output.take()
            && let Ok(CopierReport { why_not_kept: Some(reason), .. }) = copier.report(patience)
        {
            tell(&format!(
                "the warm-up's {} could not be kept in a file, so it was passed on: {reason}",
                self.stream.name
            ));
        }
        let is_empty = !self.kept.has_writer() && self.kept.file.metadata().is_ok_and(|file| file.len() == 0);
        if is_empty {
            self.kept.remove();
        }
        !is_empty
    }

    /// If this fails, the run writes straight to the user's stream, and the file is kept.
    pub fn begin_comparison(&mut self) {
        if self.stream.kind == StreamKind::File {
            self.current_output = self.stream.file.metadata().ok().map(|file| RunOutputSource::EndOfFile(file.len()));
        } else if let Ok((copier, input)) = CopierProcess::start(&self.stream, CopierTask::Compare) {
            self.current_output = Some(RunOutputSource::Copier(copier));
            self.substitute = Some(input);
        }
    }

    pub fn end_comparison(mut self, patience: Patience) {
        let has_writer = self.kept.has_writer();
        if !has_writer && self.kept.file.metadata().is_ok_and(|file| file.len() == 0) {
            return self.kept.remove();
        }
        match self.is_same_as_next_run(patience) {
            Ok(true) if has_writer => self.keep("may not be complete, since a process of the warm-up is still running"),
            Ok(true) => self.kept.remove(),
            Ok(false) => self.keep("differs from the next run's"),
            Err(_) => self.keep("could not be compared with the next run's"),
        }
    }

    pub fn end_without_comparison(mut self) {
        if self.end_warm_up(&|| false) {
            self.keep("has no later run to be compared with");
        }
    }

    fn is_same_as_next_run(&mut self, patience: Patience) -> io::Result<bool> {
        let next = match self.current_output.take().ok_or(io::ErrorKind::NotFound)? {
            RunOutputSource::Copier(copier) => copier.report(patience)?.output,
            RunOutputSource::EndOfFile(offset) => {
                let mut file = File::open(self.stream.path())?;
                file.seek(SeekFrom::Start(offset))?;
                OutputFingerprint::of(file)?
            }
        };
        // Most outputs that differ do so in their length, and the file need not be read for that.
        Ok(next.length == self.kept.file.metadata()?.len() && next == OutputFingerprint::of(self.kept.reader()?)?)
    }

    fn keep(&self, reason: &str) {
        let name = self.stream.name;
        tell(&match self.kept.ensure_saved() {
            Ok(path) => format!("the warm-up's {name} {reason}; it is in {}", path.display()),
            Err(error) => {
                format!(
                    "the warm-up's {name} is lost: {} was deleted, and cannot be written anew: {error}",
                    self.kept.path.display()
                )
            }
        });
    }
}
