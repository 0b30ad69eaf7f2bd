//! Makes ptrace requests on a thread that the calling thread traces. A tracee belongs to the one thread that seized it,
//! not to that thread's process.

use super::Tid;
use super::signals::{SignalMask, SignalNumber};
use crate::arch::registers::UserRegisters;
use crate::arch::syscalls::RESTART_UNLESS_HANDLED;
use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use std::marker::PhantomData;

/// Why a tracee stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PtraceStop {
    /// The stop comes from dbgprof's `PTRACE_INTERRUPT`, from job control or from the end of an `execve`.
    Interrupt,
    Syscall,
    /// A signal is about to be delivered. It is lost unless the next resume or detach passes it on.
    Signal(SignalNumber),
}

impl PtraceStop {
    fn from_status(status: i32) -> Self {
        match status {
            _ if status >> 8 != 0 => Self::Interrupt,
            _ if status == libc::SIGTRAP | 0x80 => Self::Syscall,
            signal => Self::Signal(SignalNumber(signal)),
        }
    }
}

/// A thread that dbgprof has seized. It is stopped except during a call of one of these methods. Dropping it detaches
/// from the thread and passes on any signal that was about to be delivered.
pub struct Tracee {
    tid: Tid,
    stop: PtraceStop,
    same_thread_only: PhantomData<*const ()>,
}

/// How an attempt to stop a thread failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeizeError {
    /// The kernel refused the request.
    Refused(Errno),
    /// The thread has ended or has changed its id. The calling thread may still be its tracer, and must therefore exit.
    /// If the tracee was dbgprof's child, its exit is left for [`super::wait::reap_children`].
    Ended,
}

impl From<Errno> for SeizeError {
    fn from(errno: Errno) -> Self {
        if errno == Errno::ESRCH { Self::Ended } else { Self::Refused(errno) }
    }
}

impl Tracee {
    /// Seizes and interrupts a thread, and waits until it has stopped. The calling thread must have no other tracee.
    pub fn stop(tid: Tid) -> Result<Self, SeizeError> {
        // With TRACESYSGOOD a system-call stop carries no real signal number, so that a tracee whose tracer dies in
        // such a stop is not sent a SIGTRAP.
        // The kernel can drop the interrupt of a second thread that is in an execve. With TRACEEXEC that thread stops
        // all the same. Without it the wait below would last until the new program got a signal.
        ptrace::seize(tid.into(), Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEEXEC)?;
        // This fails if the thread has died, or has taken over its leader's id in an execve. No stop would come then.
        ptrace::interrupt(tid.into())?;
        let (tid, status) = super::wait::next_stop().ok_or(SeizeError::Ended)?;
        Ok(Self { tid, stop: PtraceStop::from_status(status), same_thread_only: PhantomData })
    }

    /// This differs from the id that was seized if the thread called `execve` and took over its leader's id.
    pub fn tid(&self) -> Tid {
        self.tid
    }

    pub fn last_stop(&self) -> PtraceStop {
        self.stop
    }

    pub fn registers(&self) -> nix::Result<UserRegisters> {
        ptrace::getregs(self.tid.into()).map(UserRegisters::from_kernel)
    }

    pub fn set_registers(&self, registers: &UserRegisters) -> nix::Result<()> {
        ptrace::setregs(self.tid.into(), registers.for_kernel())
    }

    /// Makes the kernel repeat the system call that the stop interrupted.
    pub fn restart_syscall(&self) -> nix::Result<()> {
        request_by_value(self.tid, libc::PTRACE_POKEUSER, UserRegisters::RESULT_OFFSET, RESTART_UNLESS_HANDLED as u64)
    }

    pub fn signal_mask(&self) -> nix::Result<SignalMask> {
        let mut mask = 0u64;
        // SAFETY: the kernel writes as many bytes as the third argument says, into `mask`.
        Errno::result(unsafe { libc::ptrace(libc::PTRACE_GETSIGMASK, self.tid.0, size_of::<u64>(), &raw mut mask) })?;
        Ok(SignalMask(mask))
    }

    pub fn set_signal_mask(&self, mask: SignalMask) -> nix::Result<()> {
        set_signal_mask(self.tid, mask)
    }

    /// Runs the thread to its next system-call entry or exit. Signals that arrive meanwhile are passed on.
    pub fn run_to_syscall(&mut self) -> Result<(), SeizeError> {
        loop {
            request_by_value(self.tid, libc::PTRACE_SYSCALL, 0, self.pending_signal())?;
            let (_, status) = super::wait::next_stop().ok_or(SeizeError::Ended)?;
            self.stop = PtraceStop::from_status(status);
            if self.stop == PtraceStop::Syscall {
                return Ok(());
            }
        }
    }

    fn pending_signal(&self) -> u64 {
        match self.stop {
            PtraceStop::Signal(signal) => signal.0 as u64,
            PtraceStop::Interrupt | PtraceStop::Syscall => 0,
        }
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        if request_by_value(self.tid, libc::PTRACE_DETACH, 0, self.pending_signal()).is_err() {
            // Detaching fails only if SIGKILL has taken the thread out of its stop. The thread's parent learns of its
            // death only after the tracer has waited for it.
            super::wait::next_stop();
        }
    }
}

pub(super) fn set_signal_mask(tid: Tid, mask: SignalMask) -> nix::Result<()> {
    // SAFETY: the kernel reads as many bytes as the third argument says, from `mask`.
    Errno::result(unsafe { libc::ptrace(libc::PTRACE_SETSIGMASK, tid.0, size_of::<u64>(), &raw const mask.0) })
        .map(drop)
}

/// Calls libc directly, because nix's wrappers cannot carry real-time signals.
pub(super) fn request_by_value(tid: Tid, request: libc::c_uint, address: u64, data: u64) -> nix::Result<()> {
    // SAFETY: every caller's request takes plain numbers, so no memory of this process is touched.
    Errno::result(unsafe { libc::ptrace(request, tid.0, address, data) }).map(drop)
}
