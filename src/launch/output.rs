//! The streams that the program is started with.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

/// The program's standard output and error.
pub struct OutputStreams(pub [OwnedFd; 2]);

impl OutputStreams {
    pub fn inherited() -> io::Result<Self> {
        Ok(Self([io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?]))
    }
}
