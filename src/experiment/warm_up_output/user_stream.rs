//! The standard output and error that the user gave dbgprof, and how another stream takes their place for a moment.

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{dup2_stderr, dup2_stdout};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    File,
    Pipe,
    Socket,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamName {
    Output,
    Error,
    /// Both are one file, as after `2>&1`. They stay one, so that their lines keep their order.
    Both,
}

impl std::fmt::Display for StreamName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Output => "standard output",
            Self::Error => "standard error",
            Self::Both => "output",
        })
    }
}

pub struct UserStream {
    pub name: StreamName,
    pub kind: StreamKind,
    pub file: File,
}

impl UserStream {
    /// Terminals and other devices are left out. What the warm-up writes there is seen, or is not wanted.
    pub fn all() -> io::Result<Vec<Self>> {
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let error = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let identity = |file: &File| file.metadata().map(|file| (file.dev(), file.ino()));
        let streams = if identity(&output)? == identity(&error)? {
            vec![(StreamName::Both, output)]
        } else {
            vec![(StreamName::Output, output), (StreamName::Error, error)]
        };
        Ok(streams.into_iter().filter_map(|(name, file)| Some(Self { name, kind: kind_of(&file)?, file })).collect())
    }

    /// Opening this path gives a reader with a position of its own.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// Makes a socket if this is one, and otherwise a pipe. Returns the reading end and the program's end.
    pub fn channel_of_same_kind(&self) -> io::Result<(OwnedFd, OwnedFd)> {
        match self.kind {
            StreamKind::Socket => UnixStream::pair().map(|(reader, writer)| (reader.into(), writer.into())),
            _ => io::pipe().map(|(reader, writer)| (reader.into(), writer.into())),
        }
    }

    /// Puts `substitute` in this stream's place, until the result is dropped.
    pub fn divert_to(&self, substitute: BorrowedFd) -> io::Result<StreamDiversion> {
        let flags = OFlag::from_bits_truncate(fcntl(&self.file, FcntlArg::F_GETFL)?);
        fcntl(substitute, FcntlArg::F_SETFL(flags & (OFlag::O_APPEND | OFlag::O_NONBLOCK)))?;
        let diversion = StreamDiversion {
            output: io::stdout().as_fd().try_clone_to_owned()?,
            error: io::stderr().as_fd().try_clone_to_owned()?,
            name: self.name,
        };
        replace(self.name, substitute, substitute)?;
        Ok(diversion)
    }
}

fn kind_of(file: &File) -> Option<StreamKind> {
    match file.metadata().ok()?.file_type() {
        kind if kind.is_file() => Some(StreamKind::File),
        kind if kind.is_fifo() => Some(StreamKind::Pipe),
        kind if kind.is_socket() => Some(StreamKind::Socket),
        _ => None,
    }
}

fn replace(name: StreamName, output: BorrowedFd, error: BorrowedFd) -> nix::Result<()> {
    if name != StreamName::Error {
        dup2_stdout(output)?;
    }
    if name != StreamName::Output {
        dup2_stderr(error)?;
    }
    Ok(())
}

/// Holds the descriptors from before a diversion, and puts them back when it is dropped.
pub struct StreamDiversion {
    name: StreamName,
    output: OwnedFd,
    error: OwnedFd,
}

impl Drop for StreamDiversion {
    fn drop(&mut self) {
        let _ = replace(self.name, self.output.as_fd(), self.error.as_fd());
    }
}
