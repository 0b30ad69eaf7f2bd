//! Parses a thread's `syscall` file, which says where a thread that is not running has halted.

use crate::arch::Address;
use crate::arch::syscalls::Syscall;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcSyscall {
    /// This is `None` if the thread entered the kernel through a fault, a trap or an interrupt.
    pub syscall: Option<Syscall>,
    pub arguments: [u64; 6],
    pub sp: Address,
    pub pc: Address,
}

impl ProcSyscall {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let mut fields = std::str::from_utf8(text).ok()?.split_ascii_whitespace();
        let syscall = Syscall::from_number(fields.next()?.parse().ok()?);
        let mut next = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
        let mut arguments = [0; 6];
        if syscall.is_some() {
            for argument in &mut arguments {
                *argument = next()?;
            }
        }
        Some(Self { syscall, arguments, sp: Address(next()?), pc: Address(next()?) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_all_three_forms() {
        let in_call = ProcSyscall::parse(b"7 0x1 0x2 0x3 0x4 0x5 0x6 0x7ff0 0x4010\n").unwrap();
        assert_eq!((in_call.arguments[5], in_call.sp, in_call.pc), (6, Address(0x7ff0), Address(0x4010)));
        assert_eq!(
            ProcSyscall::parse(b"-1 0x7ff0 0x4010\n").map(|proc_syscall| (proc_syscall.syscall, proc_syscall.pc)),
            Some((None, Address(0x4010)))
        );
        assert_eq!(ProcSyscall::parse(b"running\n"), None);
    }
}
