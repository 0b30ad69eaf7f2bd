//! Stops and resumes the threads of other processes. A tracee belongs to the one thread that seized it, not to that
//! thread's process.

#[cfg(target_arch = "aarch64")]
use super::hidden_call;
use super::signals::{SignalMask, SignalNumber};
use super::wait::{self, PtraceStop, WaitStatus};
use super::whole_calls::{Resumption, regain_privileges};
use super::{Tid, procfs};
use crate::arch::registers::UserRegisters;
use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use std::marker::PhantomData;

/// A thread that dbgprof has seized. It is stopped except during a call of one of these methods. Dropping it detaches
/// from the thread and passes on any signal that was about to be delivered.
pub struct Tracee {
    tid: Tid,
    stop: PtraceStop,
    /// The calling thread has no other tracee and no child, so it can wait for any.
    is_only_one: bool,
    same_thread_only: PhantomData<*const ()>,
}

/// A thread that dbgprof has seized, and that runs on until something stops it. Seizing alone disturbs no system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunningTracee(Tid);

/// How an attempt to stop a thread failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SeizeError {
    /// The kernel refused the request.
    #[error(transparent)]
    Refused(Errno),
    /// The thread has ended or has changed its id. The calling thread may still be its tracer, and must therefore exit or
    /// collect it. If the tracee was dbgprof's child, its exit is left for [`super::wait::reap_children`].
    #[error("the thread has ended")]
    Ended,
}

impl From<Errno> for SeizeError {
    fn from(errno: Errno) -> Self {
        if errno == Errno::ESRCH { Self::Ended } else { Self::Refused(errno) }
    }
}

impl RunningTracee {
    pub fn seize(tid: Tid) -> Result<Self, SeizeError> {
        // With TRACESYSGOOD a system-call stop carries no real signal number, so that a tracee whose tracer dies in
        // such a stop is not sent a SIGTRAP.
        // The kernel can drop the interrupt of a second thread that is in an execve. With TRACEEXEC that thread stops
        // all the same. Without it a wait would last until the new program got a signal.
        ptrace::seize(tid.into(), Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEEXEC)?;
        Ok(Self(tid))
    }

    /// The stop interrupts the thread's system call, which [`super::whole_calls`] must then make whole.
    ///
    /// This fails if the thread has died, or has taken over its leader's id in an execve. No stop would come then.
    pub fn interrupt(self) -> Result<(), SeizeError> {
        #[cfg(target_arch = "aarch64")]
        hidden_call::note_call_before_interrupt(self.0);
        Ok(ptrace::interrupt(self.0.into())?)
    }

    /// Returns the thread if it has stopped. An end is left for [`wait::next_event`] to collect.
    pub fn poll(self) -> Result<Option<Tracee>, SeizeError> {
        Ok(poll_stop(self.0)?.map(|stop| Tracee::reported(self.0, stop)))
    }

    pub fn await_stop(self) -> Result<Tracee, SeizeError> {
        Ok(Tracee::reported(self.0, await_stop_of(self.0)?))
    }
}

impl Tracee {
    /// Seizes and interrupts a thread, and waits until it has stopped. The calling thread must have no other tracee.
    pub fn stop(tid: Tid) -> Result<Self, SeizeError> {
        RunningTracee::seize(tid)?.interrupt()?;
        let (tid, stop) = wait::next_stop().ok_or(SeizeError::Ended)?;
        let tracee = Self { tid, stop, is_only_one: true, same_thread_only: PhantomData };
        if stop == PtraceStop::Executed
            && let Some(registers) = regain_privileges(tid, &tracee.registers()?)
        {
            tracee.set_registers(&registers)?;
        }
        Ok(tracee)
    }

    /// The thread whose stop [`wait::next_event`] has returned.
    pub fn reported(tid: Tid, stop: PtraceStop) -> Self {
        Self { tid, stop, is_only_one: false, same_thread_only: PhantomData }
    }

    /// This differs from the id that was seized if the thread called `execve` and took over its leader's id.
    pub fn tid(&self) -> Tid {
        self.tid
    }

    pub fn last_stop(&self) -> PtraceStop {
        self.stop
    }

    #[cfg(target_arch = "x86_64")]
    pub fn registers(&self) -> nix::Result<UserRegisters> {
        ptrace::getregs(self.tid.into()).map(UserRegisters::from_kernel)
    }

    #[cfg(target_arch = "aarch64")]
    pub fn registers(&self) -> nix::Result<UserRegisters> {
        hidden_call::read_registers(self.tid, self.stop)
    }

    #[cfg(target_arch = "x86_64")]
    pub fn set_registers(&self, registers: &UserRegisters) -> nix::Result<()> {
        ptrace::setregs(self.tid.into(), registers.for_kernel())
    }

    #[cfg(target_arch = "aarch64")]
    pub fn set_registers(&self, registers: &UserRegisters) -> nix::Result<()> {
        // A call such as `epoll_pwait` still has its own signal mask. Setting the thread's mask ends that, so a signal that the
        // call is to wait for cannot be handled before the call is made again.
        self.set_signal_mask(self.signal_mask()?)?;
        hidden_call::write_registers(self.tid, self.stop, registers)
    }

    /// Lets `run` have the thread make system calls, and gives the thread its vector registers back afterwards.
    pub fn keeping_vectors<T>(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<T, SeizeError>,
    ) -> Result<T, SeizeError> {
        #[cfg(target_arch = "aarch64")]
        if let Some(vectors) = hidden_call::VectorState::of(self.tid, &self.registers()?) {
            let result = run(self)?;
            vectors.restore(self.tid)?;
            return Ok(result);
        }
        run(self)
    }

    /// Makes the thread go on in this way once it is resumed.
    pub fn prepare(&self, resumption: &Resumption) -> nix::Result<()> {
        resumption.registers().map_or(Ok(()), |registers| self.set_registers(&registers))
    }

    pub fn signal_mask(&self) -> nix::Result<SignalMask> {
        let mut mask = 0u64;
        // SAFETY: the kernel writes as many bytes as the third argument says, into `mask`.
        Errno::result(unsafe { libc::ptrace(libc::PTRACE_GETSIGMASK, self.tid.0, size_of::<u64>(), &raw mut mask) })?;
        Ok(SignalMask(mask))
    }

    pub fn set_signal_mask(&self, mask: SignalMask) -> nix::Result<()> {
        // SAFETY: the kernel reads as many bytes as the third argument says, from `mask`.
        let result = unsafe { libc::ptrace(libc::PTRACE_SETSIGMASK, self.tid.0, size_of::<u64>(), &raw const mask.0) };
        Errno::result(result).map(drop)
    }

    /// Keeps the signal of the stop from the thread.
    pub fn withhold_signal(&mut self) {
        self.stop = PtraceStop::Interrupt;
    }

    /// Lets the thread run on, still traced. A stop by job control lasts until the process is continued.
    pub fn resume(self) -> RunningTracee {
        let request = if self.stop == PtraceStop::JobControl { libc::PTRACE_LISTEN } else { libc::PTRACE_CONT };
        // This fails only for a thread that has been killed, which the next wait reports.
        let _ = self.request(request);
        let running = RunningTracee(self.tid);
        std::mem::forget(self);
        running
    }

    /// Runs the thread to its next system-call entry or exit. Signals that arrive meanwhile are passed on.
    pub fn run_to_syscall(&mut self) -> Result<(), SeizeError> {
        loop {
            self.request(libc::PTRACE_SYSCALL)?;
            self.stop =
                if self.is_only_one { wait::next_stop().ok_or(SeizeError::Ended)?.1 } else { await_stop_of(self.tid)? };
            if self.stop == PtraceStop::Syscall {
                return Ok(());
            }
        }
    }

    /// Resumes the thread with the signal of its stop. nix's wrappers cannot carry real-time signals.
    fn request(&self, request: libc::c_uint) -> nix::Result<()> {
        let signal = if let PtraceStop::Signal(SignalNumber(signal)) = self.stop { signal } else { 0 };
        // SAFETY: the requests that resume a thread take plain numbers, so no memory of this process is touched.
        Errno::result(unsafe { libc::ptrace(request, self.tid.0, 0u64, signal as u64) }).map(drop)
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        #[cfg(target_arch = "aarch64")]
        hidden_call::forget_call(self.tid);
        if self.request(libc::PTRACE_DETACH).is_err() && self.is_only_one {
            // Detaching fails only if SIGKILL has taken the thread out of its stop. The thread's parent learns of its
            // death only after the tracer has waited for it.
            wait::next_stop();
        }
    }
}

fn poll_stop(tid: Tid) -> Result<Option<PtraceStop>, SeizeError> {
    match wait::peek(Some(tid)) {
        Some((_, WaitStatus::Stopped(stop))) => Ok(Some(stop)),
        Some((_, WaitStatus::Ended(_))) => Err(SeizeError::Ended),
        _ if procfs::has_ended(tid) => Err(SeizeError::Ended),
        _ => Ok(None),
    }
}

/// A blocking wait would never return for a main thread that is killed while other threads are traced.
fn await_stop_of(tid: Tid) -> Result<PtraceStop, SeizeError> {
    loop {
        wait::await_news();
        if let Some(stop) = poll_stop(tid)? {
            return Ok(stop);
        }
    }
}
