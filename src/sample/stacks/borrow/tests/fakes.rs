//! Stand-ins for the program's thread and for the debugger's thread.

use crate::arch::injection::{InjectedSyscall, SYSCALL, SignalInfo};
use crate::arch::registers::UserRegisters;
use crate::linux::procfs::{ProcStateLetter, ProcStatus, SchedStat};
use crate::linux::ptrace::SeizeError;
use crate::linux::signals::{SignalMask, SignalNumber};
use crate::linux::{Address, Pid, Tid};
use crate::sample::stacks::borrow::injector::{ScratchStackSlot, SyscallInjector};
use crate::sample::stacks::borrow::inspector::ThreadInspectorForBorrow;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::offset_of;

pub const THREAD: Tid = Tid(10);
pub const TRACER: Tid = Tid(20);
pub const PC: u64 = 0x4002;

pub fn mask_of(signal: SignalNumber) -> SignalMask {
    SignalMask(!SignalMask::all_but(signal).0)
}

pub fn running() -> ProcStatus {
    ProcStatus {
        state: ProcStateLetter::Running,
        tracer: Some(TRACER),
        pending_for_thread: SignalMask(0),
        pending_for_process: SignalMask(0),
        blocked: SignalMask(0),
        caught: SignalMask(0),
        voluntary_switches: 0,
        involuntary_switches: 0,
        has_shadow_stack: false,
        seccomp_filters: 0,
    }
}

pub fn with_signal_pending() -> ProcStatus {
    ProcStatus { pending_for_thread: mask_of(SignalNumber::WINCH), ..running() }
}

pub fn stop_for(signal: i32, code: i32, sender: Pid) -> SignalInfo {
    SignalInfo::from_bytes([signal, 0, code, 0, sender.0].map(i32::to_ne_bytes).concat().try_into().unwrap())
}

pub fn registers(syscall: i64, result: i32, is_unfinished: bool) -> UserRegisters {
    let mut bytes = [0; UserRegisters::SIZE];
    for (offset, value) in [
        (offset_of!(libc::user_regs_struct, cs), 0x33),
        (offset_of!(libc::user_regs_struct, rip), PC as i64),
        (offset_of!(libc::user_regs_struct, orig_rax), syscall),
        (offset_of!(libc::user_regs_struct, rax), result.into()),
        (offset_of!(libc::user_regs_struct, eflags), i64::from(is_unfinished) << 16),
    ] {
        bytes[offset..][..8].copy_from_slice(&value.to_ne_bytes());
    }
    UserRegisters::from_bytes(bytes)
}

pub struct FakeProgramThread {
    pub status: ProcStatus,
    pub schedstat: SchedStat,
    pub page_faults: u64,
    /// The bytes that every read of code begins with.
    pub code: [u8; 2],
    pub is_in_displaced_step: bool,
    pub dies_when_resumed: bool,
}

impl Default for FakeProgramThread {
    fn default() -> Self {
        Self {
            status: with_signal_pending(),
            schedstat: SchedStat::default(),
            page_faults: 0,
            code: SYSCALL,
            is_in_displaced_step: false,
            dies_when_resumed: false,
        }
    }
}

impl ThreadInspectorForBorrow for FakeProgramThread {
    fn tid(&self) -> Tid {
        THREAD
    }

    fn status(&self) -> Option<ProcStatus> {
        Some(self.status)
    }

    fn schedstat(&self) -> Option<SchedStat> {
        Some(self.schedstat)
    }

    fn page_faults(&self) -> Option<u64> {
        Some(self.page_faults)
    }

    fn read_code<const N: usize>(&self, _: Address) -> Option<[u8; N]> {
        Some(std::array::from_fn(|index| self.code.get(index).copied().unwrap_or(0)))
    }

    fn is_in_displaced_step(&self, _: Address) -> bool {
        self.is_in_displaced_step
    }

    fn registers_to_resume(&self, at_stop: &UserRegisters) -> Option<UserRegisters> {
        at_stop.needs_restart().then(|| at_stop.restarted())
    }

    fn await_stop(&self) -> bool {
        !self.dies_when_resumed
    }
}

/// Notes the calls that it is asked to make, and answers from a list of the stops that the program's thread comes to.
pub struct FakeDebuggerThread {
    /// The first is the current stop. Each resume moves on to the next.
    stops: VecDeque<SignalInfo>,
    pub registers: Option<UserRegisters>,
    pub recovery_frame: ScratchStackSlot,
    /// Each call comes with the recovery frame that was chosen when it was made.
    pub calls: Vec<(InjectedSyscall, ScratchStackSlot)>,
    frames: RefCell<Vec<(ScratchStackSlot, InjectedSyscall, ScratchStackSlot)>>,
    data: RefCell<Vec<(ScratchStackSlot, Vec<u8>)>>,
}

impl FakeDebuggerThread {
    pub fn new(stops: &[SignalInfo]) -> Self {
        Self {
            stops: stops.iter().copied().collect(),
            registers: Some(registers(-1, 0, false)),
            recovery_frame: ScratchStackSlot::InspectFrame,
            calls: Vec::new(),
            frames: RefCell::default(),
            data: RefCell::default(),
        }
    }

    pub fn data_in(&self, slot: ScratchStackSlot) -> Vec<u8> {
        self.data.borrow().iter().rfind(|(written, _)| *written == slot).unwrap().1.clone()
    }

    /// Describes the calls so far that change the program's thread.
    pub fn changes(&self) -> Vec<String> {
        self.calls.iter().filter_map(|&(call, _)| self.describe_change(call)).collect()
    }

    /// Describes the changes that would be made if dbgprof died during the call with this index.
    pub fn changes_after_death_in(&self, index: usize) -> Vec<String> {
        let mut calls: Vec<_> = self.calls[..=index].iter().map(|&(call, _)| call).collect();
        let (mut next, frames) = (self.calls[index].1, self.frames.borrow());
        while next != ScratchStackSlot::ReturnToPollFrame {
            let &(_, call, then) = frames.iter().rfind(|frame| frame.0 == next).expect("a frame was not written");
            calls.push(call);
            assert!(calls.len() < 100, "the frames form a loop");
            next = then;
        }
        calls.into_iter().filter_map(|call| self.describe_change(call)).collect()
    }

    fn describe_change(&self, call: InjectedSyscall) -> Option<String> {
        let which = |from| if from == self.address(ScratchStackSlot::SavedState) { "saved" } else { "temporary" };
        Some(match call {
            InjectedSyscall::SetSignalMask(_, from) => format!("{} mask", which(from)),
            InjectedSyscall::SetRegisters(_, from) => format!("{} registers", which(from)),
            InjectedSyscall::Resume(_, Some(signal)) => format!("resume with {}", signal.0),
            InjectedSyscall::Resume(_, None) => "resume".into(),
            InjectedSyscall::Step(_) => "step".into(),
            _ => return None,
        })
    }
}

impl SyscallInjector for FakeDebuggerThread {
    fn address(&self, slot: ScratchStackSlot) -> Address {
        Address(slot as u64 * 512)
    }

    fn write(&self, slot: ScratchStackSlot, bytes: &[u8]) -> Result<(), SeizeError> {
        self.data.borrow_mut().push((slot, bytes.into()));
        Ok(())
    }

    fn write_frame(
        &self,
        slot: ScratchStackSlot,
        call: InjectedSyscall,
        then: ScratchStackSlot,
    ) -> Result<(), SeizeError> {
        self.frames.borrow_mut().push((slot, call, then));
        Ok(())
    }

    fn set_recovery_frame(&mut self, frame: ScratchStackSlot) {
        self.recovery_frame = frame;
    }

    fn call(&mut self, call: InjectedSyscall) -> Result<bool, SeizeError> {
        self.calls.push((call, self.recovery_frame));
        if matches!(call, InjectedSyscall::Resume(..)) {
            self.stops.pop_front();
        }
        Ok(true)
    }

    fn signal_info(&mut self, tid: Tid) -> Result<Option<SignalInfo>, SeizeError> {
        self.call(InjectedSyscall::GetSignalInfo(tid, self.address(ScratchStackSlot::CallResult)))?;
        Ok(self.stops.front().copied())
    }

    fn registers(&mut self, tid: Tid) -> Result<Option<UserRegisters>, SeizeError> {
        self.call(InjectedSyscall::GetRegisters(tid, self.address(ScratchStackSlot::CallResult)))?;
        Ok(self.registers)
    }
}
