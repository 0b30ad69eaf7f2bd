//! Where dbgprof reads a copy of one of the program's streams.

use crate::experiment::streams::{CopierProcess, CopierTask, Patience, StreamKind, UserStream, wait_until_readable};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, ppoll};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

const CHUNK_BYTES: usize = 64 << 10;

pub struct OutputSource {
    origin: Origin,
    chunk: Vec<u8>,
}

enum Origin {
    GrowingFile(File),
    Copier(UnixStream),
    Ended,
}

impl OutputSource {
    /// Also returns the descriptor that the program is to write to.
    pub fn open(stream: &UserStream) -> io::Result<(Self, OwnedFd)> {
        // A file that may only be written to is served by the copier too.
        let readable = (stream.kind == StreamKind::File).then(|| File::open(stream.path()).ok()).flatten();
        let (origin, programs_end) = match readable {
            Some(mut file) => {
                let appends = fcntl(&stream.file, FcntlArg::F_GETFL)? & OFlag::O_APPEND.bits() != 0;
                file.seek(if appends { SeekFrom::End(0) } else { SeekFrom::Start((&stream.file).stream_position()?) })?;
                (Origin::GrowingFile(file), stream.file.try_clone()?.into())
            }
            None => {
                let (copier, programs_end) = CopierProcess::start(stream, CopierTask::Show)?;
                let shown = copier.into_shown_bytes();
                shown.set_nonblocking(true)?;
                (Origin::Copier(shown), programs_end)
            }
        };
        Ok((Self { origin, chunk: vec![0; CHUNK_BYTES] }, programs_end))
    }

    /// This does not wait.
    pub fn read_available(&mut self) -> &[u8] {
        let length = match &mut self.origin {
            Origin::GrowingFile(file) => file.read(&mut self.chunk).unwrap_or(0),
            Origin::Copier(shown) => match shown.read(&mut self.chunk) {
                Ok(length @ 1..) => length,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                _ => {
                    self.origin = Origin::Ended;
                    0
                }
            },
            Origin::Ended => 0,
        };
        &self.chunk[..length]
    }

    /// A file gives no notice, so its reader waits for the whole time.
    pub fn wait_for_any<'a>(sources: impl Iterator<Item = &'a Self>, timeout: Duration) {
        let copiers = sources.filter_map(|source| match &source.origin {
            Origin::Copier(shown) => Some(PollFd::new(shown.as_fd(), PollFlags::POLLIN)),
            Origin::GrowingFile(_) | Origin::Ended => None,
        });
        let _ = ppoll(&mut copiers.collect::<Vec<_>>(), Some(timeout.into()), None);
    }

    fn await_bytes(&self, patience: Patience) -> bool {
        match &self.origin {
            Origin::Copier(shown) => wait_until_readable(shown, patience).is_ok(),
            Origin::GrowingFile(_) | Origin::Ended => true,
        }
    }

    /// Reads what has been written so far. A daemon that the program has left behind may write on for ever.
    pub fn read_to_end(mut self, patience: Patience, mut take: impl FnMut(&[u8])) {
        let mut left = u64::MAX;
        match &mut self.origin {
            Origin::GrowingFile(file) => {
                let length = file.metadata().map_or(0, |file| file.len());
                left = length.saturating_sub(file.stream_position().unwrap_or(length));
            }
            // The copier passes on what is waiting, and then closes its side too.
            Origin::Copier(shown) => _ = shown.shutdown(Shutdown::Write),
            Origin::Ended => {}
        }
        while left > 0
            && self.await_bytes(patience)
            && let bytes @ [_, ..] = self.read_available()
        {
            left = left.saturating_sub(bytes.len() as u64);
            take(bytes);
        }
    }
}
