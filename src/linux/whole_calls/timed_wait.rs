//! Describes the rest of a wait whose timeout the kernel would start again, or would not count on during the stop.

use super::unfinished_call::{Direction, RestOfCall, UnfinishedCall};
use crate::arch::registers::UserRegisters;
use crate::arch::syscalls::numbers;
use crate::arch::syscalls::{Syscall, TimeoutForm};
use crate::linux::procfs::{self, DescriptorKind};
use crate::linux::{Address, Tid, memory};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// A longer timeout is as good as none, and its nanoseconds would not fit into a word.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(1 << 32);

/// For how long a sleeping thread has not run, or zero if that cannot be found out. It is never too long.
///
/// The scheduler notes when the thread last ran, on a clock of that CPU which leaves out interrupts and stolen time. The
/// caller therefore moves to that CPU for a moment, to read the same clock in its own record.
pub fn time_asleep(tid: Tid) -> Duration {
    let measure = || {
        let (cpu, last_ran) = procfs::last_run_of(tid)?;
        let own = nix::unistd::Pid::from_raw(0);
        let allowed = sched_getaffinity(own).ok()?;
        let mut only_that = CpuSet::new();
        only_that.set(cpu).ok()?;
        sched_setaffinity(own, &only_that).ok()?;
        // This brings the caller's own record up to date.
        std::thread::yield_now();
        let own_run = procfs::last_run_of(Tid(nix::unistd::gettid().as_raw()));
        sched_setaffinity(own, &allowed).ok()?;
        let has_not_run = procfs::last_run_of(tid) == Some((cpu, last_ran));
        own_run.filter(|_| has_not_run)?.1.checked_sub(last_ran)
    };
    measure().unwrap_or_default()
}

/// `None` unless the stop has interrupted such a wait.
pub(super) fn rest_of(tid: Tid, registers: &UserRegisters, asleep: Duration) -> Option<UnfinishedCall> {
    let call = registers
        .returning_syscall()
        .filter(|_| registers.needs_restart() || registers.is_restarted_unless_handled())?;
    let arguments = registers.syscall_arguments();
    let now = Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC).ok()?);
    let rest = match call.timeout_argument() {
        Some((argument, form)) => RestOfCall::Wait {
            // The kernel has already taken the time asleep off a timeout that it updates.
            began: if form.is_updated() { now } else { now.saturating_sub(asleep) },
            timeout: timeout_in(tid, arguments[argument], form).filter(|&timeout| timeout < LONGEST_TIMEOUT)?,
            argument,
            form,
        },
        None if procfs::descriptor_kind(tid, arguments[0] as i32) == Some(DescriptorKind::Socket) => {
            RestOfCall::SocketWait { began: now.saturating_sub(asleep), direction: direction_of(call)? }
        }
        None => return None,
    };
    Some(UnfinishedCall { next: call, arguments, rest })
}

/// `None` if the wait has no timeout.
fn timeout_in(tid: Tid, argument: u64, form: TimeoutForm) -> Option<Duration> {
    if form == TimeoutForm::Milliseconds {
        return u64::try_from(argument as i32).ok().map(Duration::from_millis);
    }
    let bytes: [u8; 16] = memory::read_array(tid, Address(argument)).ok()?;
    let [seconds, fraction] = [&bytes[..8], &bytes[8..]].map(|half| u64::from_ne_bytes(half.try_into().unwrap()));
    let unit = if form == TimeoutForm::UpdatedTimeval { Duration::from_micros } else { Duration::from_nanos };
    Duration::from_secs(seconds).checked_add(unit(fraction))
}

fn direction_of(call: Syscall) -> Option<Direction> {
    use libc::*;
    #[allow(non_upper_case_globals)]
    match call.number() {
        SYS_read | SYS_readv | SYS_preadv2 | SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg | SYS_accept | SYS_accept4
        | SYS_splice => Some(Direction::In),
        SYS_write | SYS_writev | SYS_pwritev2 | SYS_sendto | SYS_sendmsg | SYS_sendmmsg | numbers::SYS_sendfile => {
            Some(Direction::Out)
        }
        _ => None,
    }
}
