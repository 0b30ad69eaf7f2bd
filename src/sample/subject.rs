//! A sampled thread, as the clock's thread and the threads that stop it share it.

use super::borrow::{History, awaits_signal};
use super::budget::Budget;
use super::perf::Coverage;
use super::procfs::{Halt, ThreadFiles};
use super::space::Space;
use crate::recording::ThreadId;
use crate::sys::registers::UserRegisters;
use crate::sys::syscalls::Syscall;
use crate::sys::{Address, Tid};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub struct Subject {
    pub id: ThreadId,
    pub tid: Tid,
    pub space: Arc<Space>,
    pub files: ThreadFiles,
    pub budget: Mutex<Budget>,
    pub borrows: Mutex<History>,
    pub coverage: Mutex<Coverage>,
    pub is_drivers_own: AtomicBool,
    pub faults_at_last_stop: AtomicU64,
    /// The last system call that it was seen in, with its program counter and stack pointer.
    last_call: Mutex<Option<(Syscall, Address, Address)>>,
    /// Zero until a complete stack has shown it.
    stack_top: AtomicU64,
    /// Counts the beginnings and the ends of dbgprof's stops, so it is odd during one.
    stop_marks: AtomicU64,
}

/// Lives as long as a stop of the thread may be dbgprof's own.
pub struct OwnStop<'a>(&'a AtomicU64);

impl Drop for OwnStop<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

impl Subject {
    pub fn new(id: ThreadId, tid: Tid, space: Arc<Space>) -> Arc<Self> {
        Arc::new(Self {
            id,
            tid,
            files: ThreadFiles::new(space.pid, tid),
            space,
            budget: Mutex::default(),
            borrows: Mutex::default(),
            coverage: Mutex::default(),
            is_drivers_own: AtomicBool::new(false),
            faults_at_last_stop: AtomicU64::new(u64::MAX),
            last_call: Mutex::default(),
            stack_top: AtomicU64::new(0),
            stop_marks: AtomicU64::new(0),
        })
    }

    /// Fails with `ENODATA` if the thread is running.
    pub fn halt(&self) -> nix::Result<Halt> {
        let halt = self.files.halt()?;
        if awaits_signal(self.tid, &halt) {
            self.borrows.lock().shun();
        }
        Ok(Halt { syscall: self.original_call(halt.syscall, halt.pc, halt.sp), ..halt })
    }

    pub fn syscall_in(&self, registers: &UserRegisters) -> Option<Syscall> {
        let place = registers.for_unwinding();
        self.original_call(registers.syscall(), place.pc(), place.sp())
    }

    /// After a stop, a `poll` goes on as `restart_syscall` for as long as it waits.
    fn original_call(&self, call: Option<Syscall>, pc: Address, sp: Address) -> Option<Syscall> {
        let (call, mut last) = (call?, self.last_call.lock());
        match *last {
            Some((original, last_pc, last_sp)) if call.is_restart() && (last_pc, last_sp) == (pc, sp) => Some(original),
            _ => Some(last.insert((call, pc, sp)).0),
        }
    }

    pub fn stack_top(&self) -> Option<Address> {
        Some(Address(self.stack_top.load(Ordering::Relaxed))).filter(|&top| top != Address(0))
    }

    pub fn set_stack_top(&self, top: Option<Address>) {
        self.stack_top.store(top.unwrap_or_default().0, Ordering::Relaxed);
    }

    pub fn mark_own_stop(&self) -> OwnStop<'_> {
        self.stop_marks.fetch_add(1, Ordering::SeqCst);
        OwnStop(&self.stop_marks)
    }

    /// Also says whether one of dbgprof's own stops overlapped the look.
    pub fn look<T>(&self, look: impl FnOnce() -> T) -> (T, bool) {
        let before = self.stop_marks.load(Ordering::SeqCst);
        let seen = look();
        (seen, before % 2 == 1 || self.stop_marks.load(Ordering::SeqCst) != before)
    }
}
