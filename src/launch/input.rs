//! Gives each run the same standard input when the program runs more than once.

use anyhow::{Result, bail};
use nix::sys::stat::{SFlag, fstat};
use nix::unistd::{Whence, lseek};
use std::io::stdin;

/// The offset at which a file on standard input stood at the start. It is `None` for a terminal or a device, which
/// needs no rewinding.
pub struct RewindableStdin(Option<i64>);

impl RewindableStdin {
    /// Refuses a pipe or a socket, which the first run would use up.
    pub fn for_several_runs() -> Result<Self> {
        let kind = fstat(stdin()).map(|file| SFlag::from_bits_truncate(file.st_mode) & SFlag::S_IFMT);
        if kind == Ok(SFlag::S_IFIFO) || kind == Ok(SFlag::S_IFSOCK) {
            bail!(
                "standard input is a pipe, which the first of the runs would use up; \
                 redirect it from a file (< input.txt), or add < /dev/null if the program reads nothing"
            );
        }
        Ok(Self((kind == Ok(SFlag::S_IFREG)).then(|| lseek(stdin(), 0, Whence::SeekCur).ok()).flatten()))
    }

    pub fn rewind(&self) -> nix::Result<()> {
        self.0.map_or(Ok(()), |offset| lseek(stdin(), offset, Whence::SeekSet).map(drop))
    }
}
