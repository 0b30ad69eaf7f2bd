//! What a thread that is not running waits for, told by its system call.

use super::procfs::Halt;
use crate::recording::WaitKind;
use crate::sys::syscalls::SyscallWait;
use crate::sys::{Address, Tid, memory};

/// `None` if the thread is not in a call that waits.
pub fn wait_of(halt: &Halt, is_sibling: impl Fn(Tid) -> bool) -> Option<WaitKind> {
    Some(match halt.syscall?.waiting()? {
        SyscallWait::ForChild => WaitKind::Join,
        // `pthread_join` waits while a word holds the other thread's id.
        SyscallWait::OnFutex if is_sibling(Tid(halt.arguments[2] as i32)) => WaitKind::Join,
        SyscallWait::OnFutex => WaitKind::Lock,
        _ => WaitKind::Event,
    })
}

/// Whether the thread waits for descriptor 0. A debugger does so only at its prompt.
pub fn awaits_standard_input(tid: Tid, halt: &Halt) -> bool {
    const POLL_ENTRY: usize = size_of::<libc::pollfd>();
    const ENTRY_LIMIT: u64 = 64;
    let [first, second, ..] = halt.arguments;
    match halt.syscall.and_then(|call| call.waiting()) {
        Some(SyscallWait::InRead) => first == 0,
        Some(SyscallWait::InSelect) => {
            first > 0 && memory::read_array(tid, Address(second)).is_ok_and(|[set]| set & 1 != 0)
        }
        Some(SyscallWait::InPoll) => {
            let mut entries = vec![0; second.min(ENTRY_LIMIT) as usize * POLL_ENTRY];
            memory::read(tid, Address(first), &mut entries) == Ok(entries.len())
                && entries.chunks(POLL_ENTRY).any(|entry| entry[..size_of::<i32>()] == [0; 4])
        }
        _ => false,
    }
}
