//! The standard output and error that the user gave dbgprof, and how another stream takes their place for a moment.

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::{dup2_stderr, dup2_stdout};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    File,
    Pipe,
    Socket,
    Terminal,
    /// Any other device, such as `/dev/null`.
    Device,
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
    /// Standard output comes first.
    pub fn all() -> io::Result<Vec<Self>> {
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let error = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let identity = |file: &File| file.metadata().map(|file| (file.dev(), file.ino()));
        let streams = if identity(&output)? == identity(&error)? {
            vec![(StreamName::Both, output)]
        } else {
            vec![(StreamName::Output, output), (StreamName::Error, error)]
        };
        streams.into_iter().map(|(name, file)| Ok(Self { name, kind: kind_of(&file)?, file })).collect()
    }

    /// Opening this path gives a reader with a position of its own.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// Makes a socket or a terminal if this is one, and otherwise a pipe. Returns the reading end and the program's end.
    pub fn channel_of_same_kind(&self) -> io::Result<(OwnedFd, OwnedFd)> {
        match self.kind {
            StreamKind::Socket => UnixStream::pair().map(|(reader, writer)| (reader.into(), writer.into())),
            StreamKind::Terminal => terminal_like(&self.file),
            StreamKind::File | StreamKind::Pipe | StreamKind::Device => {
                io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
            }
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

fn kind_of(file: &File) -> io::Result<StreamKind> {
    Ok(match file.metadata()?.file_type() {
        kind if kind.is_file() => StreamKind::File,
        kind if kind.is_fifo() => StreamKind::Pipe,
        kind if kind.is_socket() => StreamKind::Socket,
        _ if file.is_terminal() => StreamKind::Terminal,
        _ => StreamKind::Device,
    })
}

/// Opens a pseudo-terminal of the same size, which changes no byte.
fn terminal_like(real: &File) -> io::Result<(OwnedFd, OwnedFd)> {
    let (ws_col, ws_row) =
        terminal_size::terminal_size_of(real).map_or((80, 24), |(width, height)| (width.0, height.0));
    let pair = openpty(&Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
    let mut settings = tcgetattr(&pair.slave)?;
    cfmakeraw(&mut settings);
    tcsetattr(&pair.slave, SetArg::TCSANOW, &settings)?;
    for end in [&pair.master, &pair.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok((pair.master, pair.slave))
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
