//! The state of one sampled thread, which the clock thread and the stop workers share.

use super::borrow_history::ThreadBorrowHistory;
use super::perf_coverage::ThreadStackSourceState;
use super::stop_budget::ThreadStopBudget;
use super::whole_calls::WholeCallKeeper;
use crate::arch::registers::UserRegisters;
use crate::arch::syscalls::Syscall;
use crate::linux::procfs::{ProcSyscall, ThreadProcFiles};
use crate::linux::{Address, Tid};
use crate::recording::ThreadId;
use crate::sample::stacks::code::AddressSpace;
use crate::sample::stacks::python::{ProcessPythonState, PythonStackReader};
#[cfg(target_arch = "x86_64")]
use crate::sample::stacks::sampling_signal::awaits_sampling_signal;
use crate::unwind::MappedCode;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub struct SampledThread {
    pub id: ThreadId,
    pub tid: Tid,
    pub address_space: Arc<AddressSpace>,
    pub files: ThreadProcFiles,
    pub stop_budget: Mutex<ThreadStopBudget>,
    pub borrow_history: Mutex<ThreadBorrowHistory>,
    pub perf_coverage: Mutex<ThreadStackSourceState>,
    pub python: PythonStackReader,
    pub whole_calls: WholeCallKeeper,
    pub is_driver_thread: AtomicBool,
    /// Whether any stack of the thread has had more than one frame.
    pub has_shown_callers: AtomicBool,
    pub faults_at_last_stop: AtomicU64,
    /// The last system call that the thread was seen in, with its program counter and stack pointer.
    last_syscall: Mutex<Option<(Syscall, Address, Address)>>,
    #[cfg(target_arch = "aarch64")]
    hidden_waits: super::hidden_waits::HiddenWaits,
    /// The address above the outermost frame. It is zero until a complete stack has shown it.
    stack_top: AtomicU64,
    /// Counts the beginnings and the ends of dbgprof's stops of this thread, so it is odd during a stop.
    own_stop_edges: AtomicU64,
}

/// While this guard lives, a ptrace stop of the thread may have been caused by dbgprof.
pub struct OwnStopMarker<'a>(&'a AtomicU64);

impl Drop for OwnStopMarker<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

impl SampledThread {
    pub fn new(id: ThreadId, tid: Tid, address_space: Arc<AddressSpace>, python: Arc<ProcessPythonState>) -> Arc<Self> {
        Arc::new(Self {
            id,
            tid,
            files: ThreadProcFiles::new(address_space.pid, tid),
            address_space,
            stop_budget: Mutex::default(),
            borrow_history: Mutex::default(),
            perf_coverage: Mutex::default(),
            python: PythonStackReader::new(python, tid),
            whole_calls: WholeCallKeeper::default(),
            is_driver_thread: AtomicBool::new(false),
            has_shown_callers: AtomicBool::new(false),
            faults_at_last_stop: AtomicU64::new(u64::MAX),
            last_syscall: Mutex::default(),
            #[cfg(target_arch = "aarch64")]
            hidden_waits: Default::default(),
            stack_top: AtomicU64::new(0),
            own_stop_edges: AtomicU64::new(0),
        })
    }

    /// Fails with `ENODATA` if the thread is running.
    pub fn proc_syscall(&self) -> nix::Result<ProcSyscall> {
        let proc_syscall = self.files.proc_syscall()?;
        let proc_syscall = self.whole_calls.call_finished_at(proc_syscall.pc).unwrap_or(proc_syscall);
        #[cfg(target_arch = "aarch64")]
        let proc_syscall = self.hidden_waits.revealed(self.tid, proc_syscall);
        #[cfg(target_arch = "x86_64")]
        if awaits_sampling_signal(self.tid, &proc_syscall) {
            self.borrow_history.lock().mark_signal_in_use();
        }
        Ok(ProcSyscall {
            syscall: self.original_syscall(proc_syscall.syscall, proc_syscall.pc, proc_syscall.sp),
            ..proc_syscall
        })
    }

    /// Returns the system call that the stopped thread is in, and remembers it in case the kernel restarts it.
    pub fn syscall_in(&self, registers: &UserRegisters) -> Option<Syscall> {
        let known = registers.for_unwinding();
        self.original_syscall(registers.syscall(), known.pc(), known.sp())
    }

    /// Sees through `restart_syscall`, under which an interrupted `poll` continues for the rest of its wait.
    fn original_syscall(&self, call: Option<Syscall>, pc: Address, sp: Address) -> Option<Syscall> {
        let (call, mut last) = (call?, self.last_syscall.lock());
        match *last {
            Some((original, last_pc, last_sp)) if call.is_restart() && (last_pc, last_sp) == (pc, sp) => Some(original),
            _ => Some(last.insert((call, pc, sp)).0),
        }
    }

    /// Returns the registers that the stopped thread must get so that its system call stays whole, if any.
    pub fn registers_to_resume(&self, stopped_as: Tid, at_stop: &UserRegisters) -> Option<UserRegisters> {
        self.whole_calls.registers_to_resume(stopped_as, &self.address_space, at_stop)
    }

    pub fn code_at(&self, address: Address) -> Option<MappedCode> {
        self.address_space.mapped_at(&self.address_space.regions(self.tid), address, self.tid)
    }

    pub fn stack_top(&self) -> Option<Address> {
        Some(Address(self.stack_top.load(Ordering::Relaxed))).filter(|&top| top != Address(0))
    }

    pub fn set_stack_top(&self, top: Option<Address>) {
        self.stack_top.store(top.unwrap_or_default().0, Ordering::Relaxed);
    }

    pub fn own_stop_guard(&self) -> OwnStopMarker<'_> {
        self.own_stop_edges.fetch_add(1, Ordering::SeqCst);
        OwnStopMarker(&self.own_stop_edges)
    }

    /// Calls `read`, and also returns whether one of dbgprof's own stops overlapped the call.
    pub fn detect_own_stop_during<T>(&self, read: impl FnOnce() -> T) -> (T, bool) {
        let before = self.own_stop_edges.load(Ordering::SeqCst);
        let result = read();
        (result, before % 2 == 1 || self.own_stop_edges.load(Ordering::SeqCst) != before)
    }
}
