//! Starts commands under `testprogs/tools/supervisor.c`, so that none of their processes outlives the test.

use super::programs::SUPERVISOR;
use std::fs::File;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};

/// Dropping this kills the command and all its descendants. The kernel closes the control socket if the test binary is
/// killed, which has the same effect.
pub struct Supervisor {
    process: Child,
    control: UnixStream,
}

impl Supervisor {
    /// Also returns the socket on which the command's process id and wait status arrive, one line each.
    pub fn start(command: &Command, stdout: File, stderr: File) -> (Self, UnixStream) {
        let (control, supervisors_end) = UnixStream::pair().unwrap();
        let mut supervisor = Command::new(&*SUPERVISOR);
        supervisor.arg(command.get_program()).args(command.get_args());
        if let Some(directory) = command.get_current_dir() {
            supervisor.current_dir(directory);
        }
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => supervisor.env(name, value),
                None => supervisor.env_remove(name),
            };
        }
        let process = supervisor.stdin(OwnedFd::from(supervisors_end)).stdout(stdout).stderr(stderr).spawn().unwrap();
        let messages = control.try_clone().unwrap();
        (Self { process, control }, messages)
    }

    /// The supervisor exits by itself when the command and all its descendants have ended.
    pub fn has_exited(&mut self) -> bool {
        self.process.try_wait().unwrap().is_some()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Write);
        let has_killed_all = self.process.wait().is_ok_and(|status| status.success());
        assert!(
            has_killed_all || std::thread::panicking(),
            "the supervisor could not end all of a command's processes"
        );
    }
}
