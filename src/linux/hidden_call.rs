//! Reads and writes a stopped thread's registers on Arm, together with the system call that the kernel hides from its tracer.
//!
//! docs/internals/arm.md explains the method.

use super::procfs::{ProcSyscall, ThreadProcFiles};
use super::signals::SignalMask;
use super::wait::PtraceStop;
use super::{Pid, Tid, memory};
use crate::arch::registers::UserRegisters;
use crate::arch::signal_frame::SignalFrame;
use crate::arch::syscalls::{code_around, end_of_call_next_to};
use nix::errno::Errno;
use std::cell::RefCell;
use std::collections::BTreeMap;

const GENERAL_REGISTERS: usize = libc::NT_PRSTATUS as usize;
const SYSTEM_CALL_NUMBER: usize = 0x404;
const SCALABLE_VECTORS: usize = 0x405;
/// With vectors of 256 bytes, which are the longest that Arm defines.
const LARGEST_VECTOR_STATE: usize = 9 << 10;

thread_local! {
    /// The call in which each tracee was asleep just before it was interrupted.
    static ASLEEP_IN: RefCell<BTreeMap<Tid, ProcSyscall>> = const { RefCell::new(BTreeMap::new()) };
}

/// The thread has been seized, so no signal handler can begin unseen.
pub(super) fn note_call_before_interrupt(tid: Tid) {
    match ThreadProcFiles::new(Pid(tid.0), tid).proc_syscall() {
        Ok(shown) if shown.syscall.is_some() => ASLEEP_IN.with_borrow_mut(|calls| _ = calls.insert(tid, shown)),
        // The thread is in a stop already.
        Ok(_) => {}
        Err(_) => forget_call(tid),
    }
}

pub(super) fn forget_call(tid: Tid) {
    ASLEEP_IN.with_borrow_mut(|calls| calls.remove(&tid));
}

/// Returns the number of bytes that the kernel has used.
fn transfer(request: libc::c_uint, tid: Tid, set: usize, bytes: &mut [u8]) -> nix::Result<usize> {
    let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel reads or writes at most the bytes that the vector describes.
    Errno::result(unsafe { libc::ptrace(request, tid.0, set, &raw mut vector) })?;
    Ok(vector.iov_len)
}

fn set_call_number(tid: Tid, number: i32) -> nix::Result<()> {
    transfer(libc::PTRACE_SETREGSET, tid, SYSTEM_CALL_NUMBER, &mut number.to_ne_bytes()).map(drop)
}

pub(super) fn read_registers(tid: Tid, stop: PtraceStop) -> nix::Result<UserRegisters> {
    let mut bytes = [0; UserRegisters::SIZE];
    if transfer(libc::PTRACE_GETREGSET, tid, GENERAL_REGISTERS, &mut bytes)? < bytes.len() {
        return Ok(UserRegisters::of_32_bit_thread());
    }
    let registers = UserRegisters::from_bytes(bytes);
    if matches!(stop, PtraceStop::Syscall | PtraceStop::Executed) {
        return Ok(registers);
    }
    let code =
        nix::sys::ptrace::read(tid.into(), std::ptr::without_provenance_mut(code_around(registers.pc()).0 as usize));
    let Some(end) = code.ok().and_then(|code| end_of_call_next_to(registers.pc(), code as u64)) else {
        return Ok(registers);
    };

    // The kernel keeps the first argument of the latest call, but /proc shows it only for a thread that has a call's number.
    let files = ThreadProcFiles::new(Pid(tid.0), tid);
    set_call_number(tid, libc::SYS_getpid as i32)?;
    let shown = files.proc_syscall();
    set_call_number(tid, -1)?;
    let Ok(shown) = shown else { return Ok(registers) };
    let in_call = registers.in_call(end, shown.arguments[0]);
    let may_be_cut = in_call.needs_restart() || in_call.syscall_result() > 0;
    let Some(status) = may_be_cut.then(|| files.status()).flatten().filter(|it| it.caught != SignalMask::default())
    else {
        return Ok(in_call);
    };
    // The result stands if a signal handler is about to run, or has just returned. After a handler, the kernel has the first
    // argument of `rt_sigreturn`, and not that of the call.
    let pending = SignalMask(status.pending_for_thread.0 | status.pending_for_process.0);
    let is_handler_due = matches!(stop, PtraceStop::Signal(signal) if status.caught.contains(signal))
        || !pending.shared_with(status.caught).is_within(status.blocked);
    let as_shown =
        ProcSyscall { syscall: in_call.syscall(), arguments: in_call.syscall_arguments(), sp: in_call.sp(), pc: end };
    Ok(match () {
        () if is_handler_due => in_call.at(end),
        () if ASLEEP_IN.with_borrow(|calls| calls.get(&tid) == Some(&as_shown)) => in_call,
        () if has_frame_below(tid, &in_call) => in_call.at(end),
        () => in_call.perhaps_after_handler(),
    })
}

fn has_frame_below(tid: Tid, registers: &UserRegisters) -> bool {
    let mut words = [[0; size_of::<u64>()]; SignalFrame::WORDS];
    memory::read(tid, SignalFrame::place_below(registers), words.as_flattened_mut()).is_ok()
        && SignalFrame::parse(&words.map(u64::from_ne_bytes)).is_some_and(|frame| frame.restores(registers))
}

pub(super) fn write_registers(tid: Tid, stop: PtraceStop, registers: &UserRegisters) -> nix::Result<()> {
    // The kernel would otherwise take the program's own value of x0 for the result of the call.
    if stop == PtraceStop::Syscall {
        set_call_number(tid, -1)?;
    }
    transfer(libc::PTRACE_SETREGSET, tid, GENERAL_REGISTERS, &mut registers.for_kernel()).map(drop)
}

/// SVE's registers, which each system call clears.
pub struct VectorState(Vec<u8>);

impl VectorState {
    /// `None` if there is nothing to keep.
    pub(super) fn of(tid: Tid, registers: &UserRegisters) -> Option<Self> {
        let mut bytes = registers.may_use_scalable_vectors().then(|| vec![0; LARGEST_VECTOR_STATE])?;
        let length = transfer(libc::PTRACE_GETREGSET, tid, SCALABLE_VECTORS, &mut bytes).ok()?;
        bytes.truncate(length);
        Some(Self(bytes))
    }

    pub(super) fn restore(mut self, tid: Tid) -> nix::Result<()> {
        transfer(libc::PTRACE_SETREGSET, tid, SCALABLE_VECTORS, &mut self.0).map(drop)
    }
}
