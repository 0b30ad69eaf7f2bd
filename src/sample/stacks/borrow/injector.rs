//! What a borrow can do through the debugger's thread. It is a trait so that the steps of a borrow can be tested
//! without a process.

use crate::arch::injection::{InjectedSyscall, SignalInfo};
use crate::arch::registers::UserRegisters;
use crate::linux::ptrace::SeizeError;
use crate::linux::{Address, Tid};

/// The places in the unused part of the debugger's stack, from the top down. A signal handler writes below the frame
/// that is next. So the two frames that can be next while signals are unblocked, `ReturnToPollFrame` and
/// `InspectFrame`, need nothing that lies below them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScratchStackSlot {
    /// This frame takes the debugger's thread back to its `poll`.
    ReturnToPollFrame,
    // A branch chooses between `ReturnToPollFrame` and one of the next two frames by changing one byte of an address,
    // so all three must be among the first four slots.
    CodeBranchFrame,
    ResendFrame,
    // `recovery.rs` describes these frames.
    IndexFrame,
    LookupFrame,
    SignalBranchFrame,
    // A drain passes through these frames in this order.
    ChangeFrame,
    ResumeFrame,
    PauseFrame,
    CheckStopFrame,
    LongerPauseFrame,
    LastCheckStopFrame,
    LastPauseFrame,
    RestoreFrame,
    ReleaseFrame,
    /// The signal mask or the registers that a drain must restore in the program's thread.
    SavedState,
    /// The signal mask or the registers that the program's thread has during a drain.
    TemporaryState,
    Pauses,
    CallResult,
    Tables,
    Indexes,
    Lookups,
    FirstWait,
    InspectFrame,
}

pub trait SyscallInjector {
    fn address(&self, slot: ScratchStackSlot) -> Address;

    fn within(&self, slot: ScratchStackSlot, offset: usize) -> Address {
        self.address(slot).offset(offset as i64)
    }

    fn write(&self, slot: ScratchStackSlot, bytes: &[u8]) -> Result<(), SeizeError>;

    /// Writes a signal frame that makes `call` and goes on to the frame `then`.
    fn write_frame(
        &self,
        slot: ScratchStackSlot,
        call: InjectedSyscall,
        then: ScratchStackSlot,
    ) -> Result<(), SeizeError>;

    /// Chooses the frame that the debugger's thread loads if dbgprof dies during one of the following calls.
    fn set_recovery_frame(&mut self, frame: ScratchStackSlot);

    /// Makes the debugger's thread run `call`, and returns whether it succeeded. Recovery must have been armed.
    fn call(&mut self, call: InjectedSyscall) -> Result<bool, SeizeError>;

    /// Returns `None` if the thread was killed, or is stopped by job control.
    fn signal_info(&mut self, tid: Tid) -> Result<Option<SignalInfo>, SeizeError>;

    /// Returns `None` if the thread was killed.
    fn registers(&mut self, tid: Tid) -> Result<Option<UserRegisters>, SeizeError>;
}
