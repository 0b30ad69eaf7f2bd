//! Starts the copier, and asks it for its report.

use super::copier::{COPIER_COMMAND, CopierReport, CopierTask, READY};
use super::patience::{Patience, wait_until_readable};
use super::user_stream::UserStream;
use crate::sample::spawn_own_helper;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub struct CopierProcess {
    control: UnixStream,
}

impl CopierProcess {
    /// Also returns the descriptor that the program is to write to.
    pub fn start(stream: &UserStream, task: CopierTask) -> io::Result<(Self, OwnedFd)> {
        let (input, programs_end) = stream.channel_of_same_kind()?;
        let (mut control, copiers_control) = UnixStream::pair()?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("dbgprof").arg(COPIER_COMMAND).args(task.to_arguments());
        command.stdin(input).stdout(stream.file.try_clone()?).stderr(OwnedFd::from(copiers_control));
        // In a group of its own, it still delivers the program's last bytes when the whole job is killed.
        command.process_group(0);
        spawn_own_helper(&mut command)?;
        drop(command);

        // Waiting also keeps the copier's start out of the run's time.
        let mut first_byte = [0];
        control.read_exact(&mut first_byte)?;
        if first_byte != READY {
            return Err(io::Error::other("the process that copies it did not start"));
        }
        Ok((Self { control }, programs_end))
    }

    /// This is for [`CopierTask::Show`]. Once the socket is shut down for writing, it ends after the bytes written so far.
    pub fn into_shown_bytes(self) -> UnixStream {
        self.control
    }

    /// Waits until all that the program has written so far has been copied.
    pub fn report(self, patience: Patience) -> io::Result<CopierReport> {
        // A copier whose input has ended has sent its report unasked, and may be gone.
        let _ = self.control.shutdown(Shutdown::Write);
        wait_until_readable(&self.control, patience)?;
        Ok(serde_json::from_reader(&self.control)?)
    }
}
