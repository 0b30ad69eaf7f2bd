//! Stops a debugger's tracing thread in its idle loop, and makes it call ptrace for dbgprof.

use super::injector::{ScratchStackSlot, SyscallInjector};
use crate::arch::injection::{CALL_AND_RETURN, InjectedSyscall, LibcGadgets, SIGNAL_RETURN, ScratchStack, SignalInfo};
use crate::arch::registers::UserRegisters;
use crate::arch::syscalls::{Syscall, SyscallWaitKind};
use crate::linux::ptrace::{SeizeError, Tracee};
use crate::linux::signals::SignalMask;
use crate::linux::wait::PtraceStop;
use crate::linux::{Address, Tid, memory};
use crate::sample::stacks::thread::{OwnStopMarker, SampledThread};
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;
use std::time::Duration;

/// How long to wait while the debugger is borrowed for another thread.
const LOCK_TIMEOUT: Duration = Duration::from_millis(2);

/// The thread of a debugger that traces the program.
pub struct BorrowableTracer {
    pub thread: Arc<SampledThread>,
    /// The gadgets are searched for at the first borrow. The lock allows one borrow at a time.
    gadgets: Mutex<Option<Option<LibcGadgets>>>,
}

impl BorrowableTracer {
    /// `None` on a processor that has no borrow.
    pub fn of(thread: Arc<SampledThread>) -> Option<Arc<Self>> {
        Some(Self::new(thread))
    }

    pub fn new(thread: Arc<SampledThread>) -> Arc<Self> {
        Arc::new(Self { thread, gadgets: Mutex::new(None) })
    }

    /// Returns `None` if the debugger is busy or cannot be borrowed.
    pub(super) fn try_borrow(&self) -> Result<Option<BorrowedTracer<'_>>, SeizeError> {
        let Some(mut lock) = self.gadgets.try_lock_for(LOCK_TIMEOUT) else { return Ok(None) };
        let is_poll = |call: Option<Syscall>| call.and_then(Syscall::wait_kind) == Some(SyscallWaitKind::InPoll);
        let is_idle = self.thread.proc_syscall().is_ok_and(|proc_syscall| is_poll(proc_syscall.syscall));
        if !is_idle {
            return Ok(None);
        }
        let Some(gadgets) = *lock.get_or_insert_with(|| self.find_gadgets()) else { return Ok(None) };
        let own_stop = self.thread.own_stop_guard();
        let tracee = Tracee::stop(self.thread.tid)?;
        let saved_registers = tracee.registers()?;
        if !is_poll(self.thread.syscall_in(&saved_registers))
            || !saved_registers.was_asleep()
            || tracee.last_stop() != PtraceStop::Interrupt
        {
            if let Some(resuming) = self.thread.registers_to_resume(tracee.tid(), &saved_registers) {
                tracee.set_registers(&resuming)?;
            }
            return Ok(None);
        }
        let (saved_mask, scratch) = (tracee.signal_mask()?, ScratchStack::below(&saved_registers));
        Ok(Some(BorrowedTracer {
            tracee,
            saved_registers,
            saved_mask,
            scratch,
            gadgets,
            recovery_frame: ScratchStackSlot::ReturnToPollFrame,
            is_armed: false,
            _own_stop: own_stop,
            _lock: lock,
        }))
    }

    fn find_gadgets(&self) -> Option<LibcGadgets> {
        // A shadow stack would refuse the return into a frame that dbgprof wrote.
        self.thread.files.status().filter(|status| !status.has_shadow_stack)?;
        let regions = self.thread.address_space.reread_mappings(self.thread.tid);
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

/// Dropping this value lets the debugger's thread go. If dbgprof dies instead, at any moment, the thread finds its way
/// back to its `poll` alone (rule 4).
pub struct BorrowedTracer<'a> {
    tracee: Tracee,
    saved_registers: UserRegisters,
    saved_mask: SignalMask,
    scratch: ScratchStack,
    gadgets: LibcGadgets,
    /// The frame that the debugger's thread loads after an injected call if dbgprof has died.
    recovery_frame: ScratchStackSlot,
    is_armed: bool,
    _own_stop: OwnStopMarker<'a>,
    _lock: MutexGuard<'a, Option<Option<LibcGadgets>>>,
}

impl BorrowedTracer<'_> {
    pub fn tid(&self) -> Tid {
        self.tracee.tid()
    }

    pub fn write_return_frame(&self) -> Result<(), SeizeError> {
        self.write(
            ScratchStackSlot::ReturnToPollFrame,
            &self.saved_registers.interrupted().signal_frame(self.saved_mask, self.gadgets),
        )
    }

    /// After this call, the debugger's thread, if left alone, gives the program's thread time to stop and goes on to
    /// `InspectFrame`. The program's thread must have been seen running during this borrow, or the frames could undo a
    /// stop that the debugger knows of.
    pub fn arm_recovery(&mut self) -> Result<(), SeizeError> {
        if self.is_armed {
            return Ok(());
        }
        (self.recovery_frame, self.is_armed) = (ScratchStackSlot::InspectFrame, true);
        self.prepare_call(InjectedSyscall::Sleep(self.address(ScratchStackSlot::FirstWait)))?;
        // Signals are blocked last. Left with its own registers and this mask, the debugger would never get a signal
        // again.
        Ok(self.tracee.set_signal_mask(SignalMask::ALL)?)
    }

    fn prepare_call(&self, call: InjectedSyscall) -> Result<(), SeizeError> {
        Ok(self.tracee.set_registers(&self.saved_registers.calling(
            call,
            self.gadgets,
            self.address(self.recovery_frame),
        ))?)
    }

    fn call_and_read<const N: usize>(&mut self, call: InjectedSyscall) -> Result<Option<[u8; N]>, SeizeError> {
        if !self.call(call)? {
            return Ok(None);
        }
        Ok(Some(memory::read_array(self.tid(), self.address(ScratchStackSlot::CallResult))?))
    }
}

impl SyscallInjector for BorrowedTracer<'_> {
    fn address(&self, slot: ScratchStackSlot) -> Address {
        self.scratch.slot(slot as u8)
    }

    fn write(&self, slot: ScratchStackSlot, bytes: &[u8]) -> Result<(), SeizeError> {
        Ok(memory::write(self.tid(), self.address(slot), bytes)?)
    }

    fn write_frame(
        &self,
        slot: ScratchStackSlot,
        call: InjectedSyscall,
        then: ScratchStackSlot,
    ) -> Result<(), SeizeError> {
        let registers = self.saved_registers.calling(call, self.gadgets, self.address(then));
        self.write(slot, &registers.signal_frame(SignalMask::ALL, self.gadgets))
    }

    fn set_recovery_frame(&mut self, frame: ScratchStackSlot) {
        self.recovery_frame = frame;
    }

    fn call(&mut self, call: InjectedSyscall) -> Result<bool, SeizeError> {
        self.prepare_call(call)?;
        self.tracee.run_to_syscall()?;
        self.tracee.run_to_syscall()?;
        Ok(self.tracee.registers()?.syscall_result() >= 0)
    }

    fn signal_info(&mut self, tid: Tid) -> Result<Option<SignalInfo>, SeizeError> {
        Ok(self
            .call_and_read(InjectedSyscall::GetSignalInfo(tid, self.address(ScratchStackSlot::CallResult)))?
            .map(SignalInfo::from_bytes))
    }

    fn registers(&mut self, tid: Tid) -> Result<Option<UserRegisters>, SeizeError> {
        Ok(self
            .call_and_read(InjectedSyscall::GetRegisters(tid, self.address(ScratchStackSlot::CallResult)))?
            .map(UserRegisters::from_bytes))
    }
}

impl Drop for BorrowedTracer<'_> {
    fn drop(&mut self) {
        // If a drain is half done, or if a request here fails, the recovery frames take the debugger's thread back to
        // its `poll`. Arming recovery has changed nothing in the program, so `InspectFrame` can be skipped.
        if self.is_armed
            && matches!(self.recovery_frame, ScratchStackSlot::ReturnToPollFrame | ScratchStackSlot::InspectFrame)
            && self.tracee.set_signal_mask(self.saved_mask).is_ok()
        {
            let _ = self.tracee.set_registers(&self.saved_registers.interrupted());
        }
    }
}
