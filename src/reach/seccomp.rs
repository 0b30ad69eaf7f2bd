//! Tells whether a seccomp filter that the program installs could end it for a system call of dbgprof's.

use crate::arch::syscalls::AUDIT_ARCHITECTURE;
use crate::linux::Address;
use crate::linux::memory::ProcessMemory;
use libc::*;
use std::collections::BTreeSet;
use std::io;

/// The calls of the agent, of a parked thread, and those that dbgprof has a thread make.
const OWN_CALLS: [i64; 26] = [
    SYS_clock_gettime,
    SYS_close,
    SYS_faccessat,
    SYS_flock,
    SYS_fstat,
    SYS_futex,
    SYS_getpid,
    SYS_getppid,
    SYS_getsockopt,
    SYS_gettid,
    SYS_kill,
    SYS_memfd_create,
    SYS_mmap,
    SYS_mprotect,
    SYS_ppoll,
    SYS_prctl,
    SYS_prlimit64,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_rt_tgsigqueueinfo,
    SYS_setpgid,
    SYS_sigaltstack,
    SYS_tgkill,
    SYS_tkill,
    SYS_write,
];

pub struct SeccompFilter(Vec<sock_filter>);

impl SeccompFilter {
    /// `at` is the address of a `sock_fprog`.
    pub fn read(memory: &ProcessMemory, at: Address) -> io::Result<Self> {
        let [length, start] = memory.words(at)?;
        let bytes = memory.read(Address(start), usize::from(length as u16) * size_of::<sock_filter>())?;
        let instruction = |&[a, b, jt, jf, c, d, e, f]: &[u8; 8]| sock_filter {
            code: u16::from_ne_bytes([a, b]),
            jt,
            jf,
            k: u32::from_ne_bytes([c, d, e, f]),
        };
        Ok(Self(bytes.as_chunks().0.iter().map(instruction).collect()))
    }

    /// A call that only fails does no harm.
    pub fn may_kill_for_own_calls(&self) -> bool {
        OWN_CALLS.into_iter().any(|call| self.may_kill_for(call as u32))
    }

    /// Follows every path that the call can take, whatever its arguments are.
    fn may_kill_for(&self, call: u32) -> bool {
        // A state is the index of an instruction, and the accumulator if that is known.
        let (mut open, mut seen) = (vec![(0, None)], BTreeSet::new());
        while let Some((index, value)) = open.pop() {
            let Some(&sock_filter { code, jt, jf, k }) = self.0.get(index).filter(|_| seen.insert((index, value)))
            else {
                continue;
            };
            let (code, next) = (u32::from(code), index + 1);
            let mut branch = |holds: Option<bool>| {
                let ways =
                    [(true, jt), (false, jf)].into_iter().filter(|&(way, _)| holds.is_none_or(|holds| holds == way));
                open.extend(ways.map(|(_, distance)| (next + usize::from(distance), value)));
            };
            const CLASS: u32 = 0x07;
            match code & CLASS {
                BPF_RET => {
                    let is_fatal = [SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_KILL_THREAD, SECCOMP_RET_TRAP];
                    if code != BPF_RET | BPF_K || is_fatal.contains(&(k & SECCOMP_RET_ACTION_FULL)) {
                        return true;
                    }
                }
                BPF_JMP => match code & !CLASS {
                    BPF_JA => open.push((next + k as usize, value)),
                    BPF_JEQ => branch(value.map(|value| value == k)),
                    BPF_JGT => branch(value.map(|value| value > k)),
                    BPF_JGE => branch(value.map(|value| value >= k)),
                    BPF_JSET => branch(value.map(|value| value & k != 0)),
                    _ => branch(None),
                },
                _ if code == BPF_LD | BPF_W | BPF_ABS && k == 0 => open.push((next, Some(call))),
                _ if code == BPF_LD | BPF_W | BPF_ABS && k == 4 => open.push((next, Some(AUDIT_ARCHITECTURE))),
                _ => open.push((next, None)),
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The filter kills on another architecture, and takes this action if the word at the offset has the value.
    fn may_kill(offset: u32, value: i64, action: u32) -> bool {
        let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
        let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
        let end = |action| instruction(BPF_RET | BPF_K, action, 0, 0);
        SeccompFilter(vec![
            load(4),
            instruction(BPF_JMP | BPF_JEQ, AUDIT_ARCHITECTURE, 1, 0),
            end(SECCOMP_RET_KILL_PROCESS),
            load(offset),
            instruction(BPF_JMP | BPF_JEQ, value as u32, 0, 1),
            end(action),
            end(SECCOMP_RET_ALLOW),
        ])
        .may_kill_for_own_calls()
    }

    #[test]
    fn only_a_fatal_action_for_one_of_dbgprofs_calls_counts() {
        assert!(may_kill(0, SYS_kill, SECCOMP_RET_KILL_PROCESS) && may_kill(0, SYS_futex, SECCOMP_RET_TRAP));
        assert!(!may_kill(0, SYS_mount, SECCOMP_RET_KILL_PROCESS) && !may_kill(0, SYS_kill, SECCOMP_RET_ERRNO | 1));
        let first_argument = 16;
        assert!(may_kill(first_argument, 7, SECCOMP_RET_KILL_THREAD));
    }
}
