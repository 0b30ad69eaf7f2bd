//! Waits for a copier, which is itself held up for as long as the user's reader does not read.

use nix::poll::{PollFd, PollFlags, poll};
use std::io;
use std::os::fd::AsFd;

const CHECK_INTERVAL_MS: u16 = 50;

/// Says whether the user still wants dbgprof to wait. The copier finishes by itself either way.
pub type Patience<'a> = &'a dyn Fn() -> bool;

pub fn wait_until_readable(source: impl AsFd, patience: Patience) -> io::Result<()> {
    while poll(&mut [PollFd::new(source.as_fd(), PollFlags::POLLIN)], CHECK_INTERVAL_MS) != Ok(1) {
        if !patience() {
            return Err(io::ErrorKind::Interrupted.into());
        }
    }
    Ok(())
}
