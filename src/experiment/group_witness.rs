//! Shows whether a signal went to dbgprof's whole process group, which Linux does not tell the receiver.
//!
//! An idle process stands in the same group. It inherits dbgprof's blocked signals, so each that it gets stays pending, and
//! can be seen in /proc. It is `cat`, so that `pkill dbgprof` does not look like a signal to the group.

use crate::linux::Pid;
use crate::linux::procfs::ThreadProcFiles;
use crate::linux::signals::{SignalMask, SignalNumber};
use crate::sample::spawn_own_helper;
use std::process::{Child, Command, Stdio};

pub struct GroupSignalWitness {
    /// It is `None` if `cat` cannot be started.
    process: Option<IdleProcess>,
    /// The signals that an earlier process of the witness got, and that have not been asked about.
    seen: SignalMask,
}

impl GroupSignalWitness {
    /// The calling thread must have the signals blocked.
    pub fn start() -> Self {
        Self { process: IdleProcess::start(), seen: SignalMask::default() }
    }

    /// Returns whether the group got this signal since the last call for it.
    pub fn take(&mut self, signal: SignalNumber) -> bool {
        let pending_for_witness = self.process.as_ref().map(IdleProcess::pending).unwrap_or_default();
        if !pending_for_witness.contains(signal) && !self.seen.contains(signal) {
            return false;
        }
        // A pending signal cannot be taken away from outside, so a new process takes over.
        if let Some(earlier) = std::mem::replace(&mut self.process, IdleProcess::start()) {
            self.seen.0 |= earlier.pending().0;
        }
        // If dbgprof has got the signal again meanwhile, the earlier process may have had both, and showed them as one.
        if !pending_for(Pid::own()).contains(signal) {
            self.seen.0 &= SignalMask::all_but(signal).0;
        }
        true
    }
}

fn pending_for(pid: Pid) -> SignalMask {
    let status = ThreadProcFiles::new(pid, pid.main_thread()).status();
    status.map(|status| status.pending_for_process).unwrap_or_default()
}

/// It reads a pipe from dbgprof, and so also ends if dbgprof is killed.
struct IdleProcess(Child);

impl IdleProcess {
    fn start() -> Option<Self> {
        let mut cat = Command::new("/bin/cat");
        cat.env_clear().current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        spawn_own_helper(&mut cat).ok().map(Self)
    }

    fn pending(&self) -> SignalMask {
        pending_for(Pid(self.0.id() as i32))
    }
}

impl Drop for IdleProcess {
    fn drop(&mut self) {
        // If it has been reaped with dbgprof's other children, its id may be another process's by now.
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}
