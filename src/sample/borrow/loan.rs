//! A debugger's tracing thread, stopped in its idle loop and made to call ptrace for dbgprof.

use crate::sample::subject::{OwnStop, Subject};
use crate::sys::injection::{CALL_AND_RETURN, InjectedSyscall, LibcGadgets, SIGNAL_RETURN, ScratchStack, SignalInfo};
use crate::sys::ptrace::{PtraceStop, Tracee, TraceeError};
use crate::sys::registers::UserRegisters;
use crate::sys::signals::SignalMask;
use crate::sys::syscalls::{Syscall, SyscallWait};
use crate::sys::{Address, Tid, memory};
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;
use std::time::Duration;

/// How long to wait for a loan that another thread's stop is using.
const QUEUE_PATIENCE: Duration = Duration::from_millis(2);

/// The uses of the debugger's spare stack, from the top. A signal handler writes below the frame that is next, so the
/// two that can be next while signals are unblocked, `Home` and `InspectFrame`, need nothing that lies below them.
#[derive(Clone, Copy)]
pub enum Slot {
    /// The frame that takes the thread back to its `poll`.
    Home,
    // A gate chooses between `Home` and one of these two, so they must be among the first four.
    CodeGate,
    ResendFrame,
    // The other frames of `standby`.
    IndexFrame,
    LookupFrame,
    SignalGate,
    // Those of a drain, in their order.
    ChangeFrame,
    ResumeFrame,
    PauseFrame,
    LookFrame,
    LongerPauseFrame,
    LastLookFrame,
    LastPauseFrame,
    RestoreFrame,
    ReleaseFrame,
    /// The mask or the registers that a drain must leave the program's thread with, and those that it has meanwhile.
    Saved,
    Changed,
    Pauses,
    Answer,
    Tables,
    Indexes,
    Lookups,
    FirstWait,
    InspectFrame,
}

/// The thread of a debugger that traces the program.
pub struct Lender {
    pub thread: Arc<Subject>,
    /// Searched for at the first loan. The lock keeps loans apart.
    gadgets: Mutex<Option<Option<LibcGadgets>>>,
}

impl Lender {
    pub fn new(thread: Arc<Subject>) -> Arc<Self> {
        Arc::new(Self { thread, gadgets: Mutex::new(None) })
    }

    /// `None` if the debugger is busy.
    pub(super) fn lend(&self) -> Result<Option<Loan<'_>>, TraceeError> {
        let Some(mut turn) = self.gadgets.try_lock_for(QUEUE_PATIENCE) else { return Ok(None) };
        let is_poll = |call: Option<Syscall>| call.and_then(Syscall::waiting) == Some(SyscallWait::InPoll);
        let is_idle = self.thread.halt().is_ok_and(|halt| is_poll(halt.syscall));
        if !is_idle {
            return Ok(None);
        }
        let Some(gadgets) = *turn.get_or_insert_with(|| self.find_gadgets()) else { return Ok(None) };
        let mark = self.thread.mark_own_stop();
        let tracee = Tracee::stop(self.thread.tid)?;
        let saved = tracee.registers()?;
        if !is_poll(self.thread.syscall_in(&saved))
            || !saved.was_asleep()
            || tracee.last_stop() != PtraceStop::Interrupt
        {
            if saved.needs_restart() {
                tracee.restart_syscall()?;
            }
            return Ok(None);
        }
        let (mask, scratch) = (tracee.signal_mask()?, ScratchStack::below(&saved));
        Ok(Some(Loan {
            tracee,
            saved,
            mask,
            scratch,
            gadgets,
            rescue: Slot::Home,
            is_changed: false,
            _mark: mark,
            _turn: turn,
        }))
    }

    fn find_gadgets(&self) -> Option<LibcGadgets> {
        // A shadow stack would refuse the return into our frame.
        self.thread.files.status().filter(|status| !status.has_shadow_stack)?;
        let regions = self.thread.space.reread(self.thread.tid);
        let libc = regions.code().find(|mapping| mapping.is_libc());
        // A static debugger has its libc in its executable, which is mapped first.
        let range = libc.or(regions.code().next())?.range.clone();
        let mut code = vec![0; (range.end.0 - range.start.0) as usize];
        memory::read(self.thread.tid, range.start, &mut code).ok()?;
        let find =
            |bytes: &[u8]| Some(range.start.offset(code.windows(bytes.len()).position(|at| at == bytes)? as i64));
        Some(LibcGadgets { call_and_return: find(CALL_AND_RETURN)?, signal_return: find(SIGNAL_RETURN)? })
    }
}

/// Dropping it gives the thread back. Rule 4: at every moment the thread also finds its way back alone.
pub struct Loan<'a> {
    tracee: Tracee,
    saved: UserRegisters,
    mask: SignalMask,
    scratch: ScratchStack,
    gadgets: LibcGadgets,
    /// The frame that the thread loads after a call if dbgprof has died.
    pub rescue: Slot,
    is_changed: bool,
    _mark: OwnStop<'a>,
    _turn: MutexGuard<'a, Option<Option<LibcGadgets>>>,
}

impl Loan<'_> {
    pub fn tid(&self) -> Tid {
        self.tracee.tid()
    }

    pub fn address(&self, slot: Slot) -> Address {
        self.scratch.slot(slot as u8)
    }

    pub fn within(&self, slot: Slot, offset: usize) -> Address {
        self.address(slot).offset(offset as i64)
    }

    pub fn write(&self, slot: Slot, bytes: &[u8]) -> Result<(), TraceeError> {
        Ok(memory::write(self.tid(), self.address(slot), bytes)?)
    }

    /// Writes a frame that makes `call` and goes on to the frame `then`.
    pub fn write_frame(&self, slot: Slot, call: InjectedSyscall, then: Slot) -> Result<(), TraceeError> {
        let registers = self.saved.calling(call, self.gadgets, self.address(then));
        self.write(slot, &registers.signal_frame(SignalMask::ALL, self.gadgets))
    }

    pub fn write_home(&self) -> Result<(), TraceeError> {
        self.write(Slot::Home, &self.saved.interrupted().signal_frame(self.mask, self.gadgets))
    }

    /// From now on the thread, left alone, gives the program's thread time to stop and goes on to `InspectFrame`. That
    /// thread must have been seen running during this loan, or the frames could undo a stop that the debugger knows of.
    pub fn stand_by(&mut self) -> Result<(), TraceeError> {
        if self.is_changed {
            return Ok(());
        }
        (self.rescue, self.is_changed) = (Slot::InspectFrame, true);
        self.load(InjectedSyscall::Sleep(self.address(Slot::FirstWait)))?;
        // Only now: left with its own registers and this mask, the debugger would be deaf for good.
        Ok(self.tracee.set_signal_mask(SignalMask::ALL)?)
    }

    /// Whether the call succeeded. The thread must stand by.
    pub fn call(&mut self, call: InjectedSyscall) -> Result<bool, TraceeError> {
        self.load(call)?;
        self.tracee.run_to_syscall()?;
        self.tracee.run_to_syscall()?;
        Ok(self.tracee.registers()?.syscall_result() >= 0)
    }

    fn load(&self, call: InjectedSyscall) -> Result<(), TraceeError> {
        Ok(self.tracee.set_registers(&self.saved.calling(call, self.gadgets, self.address(self.rescue)))?)
    }

    fn ask<const N: usize>(&mut self, call: InjectedSyscall) -> Result<Option<[u8; N]>, TraceeError> {
        if !self.call(call)? {
            return Ok(None);
        }
        Ok(Some(memory::read_array(self.tid(), self.address(Slot::Answer))?))
    }

    /// `None` if the thread was killed, or is in a stop of job control.
    pub fn signal_info(&mut self, of: Tid) -> Result<Option<SignalInfo>, TraceeError> {
        Ok(self.ask(InjectedSyscall::GetSignalInfo(of, self.address(Slot::Answer)))?.map(SignalInfo::from_bytes))
    }

    pub fn registers(&mut self, of: Tid) -> Result<Option<UserRegisters>, TraceeError> {
        Ok(self.ask(InjectedSyscall::GetRegisters(of, self.address(Slot::Answer)))?.map(UserRegisters::from_bytes))
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // With a change half done, or if a request fails, the rescue frames take the thread home. Standing by changes
        // nothing in the program.
        if self.is_changed
            && matches!(self.rescue, Slot::Home | Slot::InspectFrame)
            && self.tracee.set_signal_mask(self.mask).is_ok()
        {
            let _ = self.tracee.set_registers(&self.saved.interrupted());
        }
    }
}
