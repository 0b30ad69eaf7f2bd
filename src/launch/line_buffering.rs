//! Makes a program write each line at once where its output goes to a file or a pipe.
//!
//! The program gets a pseudo-terminal, and a process of its own copies from that. So no output is lost if dbgprof dies.

use super::output::{OutputStreams, terminal_like};
use crate::linux::spawn::{ChildJobSignals, ChildSpawner};
use crate::platform::is_same_file;
use nix::poll::{PollFd, PollFlags, poll};
use std::io::{self, IsTerminal, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The hidden subcommand that copies its input to its output.
pub const RELAY_COMMAND: &str = "relay-output";
/// A daemon that the program has left behind can keep the pseudo-terminal open for ever.
const LONGEST_WAIT_AT_THE_END_MS: u16 = 3000;

/// Holds a pipe that is closed when the copying process ends.
pub struct LineBufferingRelay(PipeReader);

impl LineBufferingRelay {
    /// Returns the streams for the program, and no relay if standard output is a terminal already.
    pub fn start(spawner: &ChildSpawner) -> io::Result<(Option<Self>, OutputStreams)> {
        let OutputStreams([output, errors]) = OutputStreams::inherited()?;
        if output.is_terminal() {
            return Ok((None, OutputStreams([output, errors])));
        }
        let ((from, program_end), (alive, relays_end)) = (terminal_like(output.as_fd())?, io::pipe()?);
        spawner.spawn(relay_command().stdin(from).stderr(relays_end).process_group(0), ChildJobSignals::Blocked)?;
        let errors = if is_same_file("/proc/self/fd/1", "/proc/self/fd/2") { program_end.try_clone()? } else { errors };
        Ok((Some(Self(alive)), OutputStreams([program_end, errors])))
    }

    /// Waits until the output has been passed on.
    pub fn finish(self) {
        let _ = poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], LONGEST_WAIT_AT_THE_END_MS);
    }
}

/// The command that runs [`relay_output`].
pub fn relay_command() -> Command {
    let mut relay = Command::new("/proc/self/exe");
    relay.arg0("dbgprof").arg(RELAY_COMMAND);
    relay
}

/// Reading a pseudo-terminal ends with an error once its last writer has gone.
pub fn relay_output() {
    if let Ok(output) = io::stdout().as_fd().try_clone_to_owned() {
        let _ = io::copy(&mut io::stdin().lock(), &mut std::fs::File::from(output));
    }
}
