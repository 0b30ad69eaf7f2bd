//! The process at the other end of a pipe, a socket or a terminal that the program has in place of the user's.
//!
//! It is a process and not a thread, so that the program can go on writing if dbgprof is killed. Its standard input is the
//! program's output, its standard output is the user's stream, and its standard error is a socket to dbgprof.

use super::fingerprint::{FingerprintWriter, OutputFingerprint};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::statvfs::fstatvfs;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

/// The hidden subcommand that runs the copier.
pub const COPIER_COMMAND: &str = "copy-output";
/// The copier sends this once it has opened its file. No error message begins with it.
pub const READY: [u8; 1] = [0];

const MOST_KEPT_BYTES: u64 = 256 << 20;
const CHUNK_BYTES: usize = 64 << 10;
/// A pipe or a socket holds less than this. After the run, more can come only from a daemon that the program left behind.
const MOST_BYTES_AFTER_THE_RUN: u64 = 16 << 20;

/// What the copier does with the program's bytes.
#[derive(Clone, Copy)]
pub enum CopierTask<'a> {
    /// They go to this file instead of the user's stream.
    Keep(&'a Path),
    /// They are passed on, and dbgprof gets their fingerprint.
    Compare,
    /// They are passed on, and dbgprof gets a copy.
    Show,
}

impl<'a> CopierTask<'a> {
    pub(super) fn to_arguments(self) -> Vec<&'a OsStr> {
        match self {
            Self::Keep(file) => vec!["keep".as_ref(), file.as_os_str()],
            Self::Compare => vec!["compare".as_ref()],
            Self::Show => vec!["show".as_ref()],
        }
    }

    pub fn from_arguments(arguments: &'a [OsString]) -> Self {
        match arguments {
            [_, file] => Self::Keep(file.as_ref()),
            [task] if task == "show" => Self::Show,
            _ => Self::Compare,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct CopierReport {
    pub output: OutputFingerprint,
    /// Why the output went to the user's stream, although it was meant for a file.
    pub why_not_kept: Option<String>,
}

/// Copies until the program and all its children have closed their output.
pub fn copy_output(task: CopierTask) -> io::Result<()> {
    // The copier is in a group of its own, and so is a background job for the terminal.
    SigSet::from(Signal::SIGTTOU).thread_block()?;
    let mut control = UnixStream::from(io::stderr().as_fd().try_clone_to_owned()?);
    let is_shown = matches!(task, CopierTask::Show);
    let mut copier = Copier {
        input: io::stdin().as_fd().try_clone_to_owned()?.into(),
        stream: WaitingWriter(io::stdout().as_fd().try_clone_to_owned()?.into()),
        file: if let CopierTask::Keep(path) = task { Some(LimitedFile::open(path)?) } else { None },
        viewer: is_shown.then(|| control.try_clone()).transpose()?,
        chunk: vec![0; CHUNK_BYTES],
        seen: FingerprintWriter::default(),
        why_not_kept: None,
    };
    control.write_all(&READY)?;

    copier.copy_until_asked(&control)?;
    copier.copy_what_is_waiting()?;
    let report = CopierReport { output: copier.seen.fingerprint(), why_not_kept: copier.why_not_kept.take() };
    // Once dbgprof has the report, it may remove the file. If dbgprof is dead, the file stays and takes the rest.
    copier.viewer = None;
    if is_shown || control.write_all(&serde_json::to_vec(&report)?).is_ok() {
        copier.file = None;
        let _ = control.shutdown(Shutdown::Both);
    }
    while copier.copy_chunk()? > 0 {}
    Ok(())
}

struct Copier {
    input: File,
    stream: WaitingWriter,
    /// While there is one, it gets the bytes instead of `stream`.
    file: Option<LimitedFile>,
    /// dbgprof gets a copy of the bytes here, for as long as it lives.
    viewer: Option<UnixStream>,
    chunk: Vec<u8>,
    seen: FingerprintWriter,
    why_not_kept: Option<String>,
}

impl Copier {
    /// Returns when the input ends, or when dbgprof closes its side of the socket.
    fn copy_until_asked(&mut self, control: &UnixStream) -> io::Result<()> {
        loop {
            let mut watched = [
                PollFd::new(self.input.as_fd(), PollFlags::POLLIN),
                PollFd::new(control.as_fd(), PollFlags::POLLIN),
                // This reports only that the reader has gone.
                PollFd::new(self.stream.0.as_fd(), PollFlags::empty()),
            ];
            wait_for(&mut watched, PollTimeout::NONE)?;
            let [_, is_asked, has_no_reader] = watched.map(|watched| watched.any() == Some(true));
            if has_no_reader {
                // The copier ends, so that the program's next write fails as it would alone.
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if is_asked || self.copy_chunk()? == 0 {
                return Ok(());
            }
        }
    }

    fn copy_what_is_waiting(&mut self) -> io::Result<()> {
        let mut copied = 0;
        while copied < MOST_BYTES_AFTER_THE_RUN
            && wait_for(&mut [PollFd::new(self.input.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)?
        {
            match self.copy_chunk()? {
                0 => break,
                length => copied += length as u64,
            }
        }
        Ok(())
    }

    /// Returns zero at the end of the input.
    fn copy_chunk(&mut self) -> io::Result<usize> {
        let length = match self.input.read(&mut self.chunk) {
            // This is how a pseudo-terminal says that its last writer has gone.
            Err(error) if error.raw_os_error() == Some(libc::EIO) => 0,
            length => length?,
        };
        let bytes = &self.chunk[..length];
        self.seen.add(bytes);
        if self.viewer.as_mut().is_some_and(|viewer| viewer.write_all(bytes).is_err()) {
            self.viewer = None;
        }
        if let Some(file) = &mut self.file {
            let Err(error) = file.append(bytes) else { return Ok(length) };
            self.why_not_kept = Some(error.to_string());
            file.move_to(&mut self.stream)?;
            self.file = None;
        }
        self.stream.write_all(bytes)?;
        Ok(length)
    }
}

/// A pipe can carry more than any disk holds. The file takes at most half the free space, so that the program's own files
/// and the recording still have room. A program such as `yes` ends only once its reader does, so there is a fixed limit too.
struct LimitedFile {
    file: File,
    length: u64,
    limit: u64,
}

impl LimitedFile {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let disk = fstatvfs(&file)?;
        Ok(Self {
            file,
            length: 0,
            limit: (disk.blocks_available().saturating_mul(disk.fragment_size()) / 2).min(MOST_KEPT_BYTES),
        })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let length = self.length + bytes.len() as u64;
        if length > self.limit {
            return Err(io::Error::other("it would take over 256 MiB, or half of the disk's free space"));
        }
        self.file.write_all(bytes)?;
        self.length = length;
        Ok(())
    }

    /// Leaves out the part of a chunk that a failed `append` has written, and empties the file.
    fn move_to(&mut self, stream: &mut impl Write) -> io::Result<()> {
        self.file.rewind()?;
        io::copy(&mut (&self.file).take(self.length), stream)?;
        self.file.set_len(0)
    }
}

/// Waits for room even if the user's stream is non-blocking.
struct WaitingWriter(File);

impl Write for WaitingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    wait_for(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE)?;
                }
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns whether any of the descriptors is ready.
fn wait_for(watched: &mut [PollFd], timeout: PollTimeout) -> nix::Result<bool> {
    loop {
        match poll(watched, timeout) {
            Err(Errno::EINTR) => {}
            ready => return ready.map(|count| count > 0),
        }
    }
}
