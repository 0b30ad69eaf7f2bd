//! Tells a transfer that a stop may have cut short from one that is short by itself, and describes its rest.
//!
//! A stop can also meet a call that has just ended short for its own reasons. So a call is continued only if a second
//! call would find the same reason again: the end of a file, a broken pipe or a full socket that does not block.

use super::unfinished_call::{Direction, RestOfCall, RestOfTransfer, UnfinishedCall, Waiting};
use crate::arch::registers::{UserRegisters, WORD};
use crate::arch::syscalls::Syscall;
use crate::arch::syscalls::numbers;
use crate::linux::procfs::{self, DescriptorKind, ProcSyscall};
use crate::linux::{Address, Tid, memory};
use std::mem::offset_of;

/// Linux transfers at most this many bytes in one call.
const LONGEST_TRANSFER: u64 = 0x7fff_f000;
/// Before Linux 5.18, one call gave at most this many random bytes.
const OLD_LIMIT_OF_RANDOM_BYTES: u64 = (32 << 20) - 1;
const VECTOR_SIZE: usize = size_of::<libc::iovec>();

pub(super) enum TransferState {
    Complete,
    Repeatable,
    Unfinished(UnfinishedCall),
    CutForGood,
}

/// A call that has returned a count above zero.
struct ReturnedCall {
    tid: Tid,
    call: Syscall,
    arguments: [u64; 6],
    done: u64,
}

/// The memory that a call has not yet read or written.
struct UnusedBuffers {
    start: u64,
    length: u64,
    later_parts: Address,
    total: u64,
}

pub(super) fn state_of(tid: Tid, registers: &UserRegisters) -> TransferState {
    let done = u64::try_from(registers.syscall_result()).ok().filter(|done| (1..LONGEST_TRANSFER).contains(done));
    let returned = registers.returning_syscall().zip(done);
    let returned =
        returned.map(|(call, done)| ReturnedCall { tid, call, arguments: registers.syscall_arguments(), done });
    returned.and_then(|returned| returned.state()).unwrap_or(TransferState::Complete)
}

/// Whether this sleeping call could return short because a socket's timeout has passed. A stop that met it just then
/// could not tell that from its own doing, and the call would wait a second time.
pub fn may_end_by_socket_timeout(tid: Tid, asleep: &ProcSyscall) -> bool {
    let waits_for_all = |flags: u64| flags as i32 & libc::MSG_WAITALL != 0;
    let [descriptor, _, third, fourth, ..] = asleep.arguments;
    match asleep.syscall.map(Syscall::number) {
        Some(libc::SYS_write | libc::SYS_writev | libc::SYS_pwritev2 | numbers::SYS_sendfile) => {
            procfs::descriptor_kind(tid, descriptor as i32) == Some(DescriptorKind::Socket)
        }
        Some(libc::SYS_splice) => procfs::descriptor_kind(tid, third as i32) == Some(DescriptorKind::Socket),
        Some(libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg | libc::SYS_recvmmsg) => true,
        Some(libc::SYS_recvfrom) => waits_for_all(fourth),
        Some(libc::SYS_recvmsg) => waits_for_all(third),
        _ => false,
    }
}

impl ReturnedCall {
    /// `None` stands for a complete call.
    fn state(&self) -> Option<TransferState> {
        use libc::*;
        let [first, second, third, fourth, fifth, sixth] = self.arguments;
        #[allow(non_upper_case_globals)]
        match self.call.number() {
            SYS_write | SYS_pwrite64 => self.write(self.rest_of_buffer(second, third)?),
            SYS_writev | SYS_pwritev => self.write(self.rest_of_vectors(second, third)?),
            SYS_pwritev2 if sixth as i32 & RWF_NOWAIT == 0 => self.write(self.rest_of_vectors(second, third)?),
            SYS_read | SYS_pread64 => self.read(self.rest_of_buffer(second, third)?),
            SYS_readv | SYS_preadv | SYS_preadv2 => self.read(self.rest_of_vectors(second, third)?),
            SYS_getrandom if self.done != OLD_LIMIT_OF_RANDOM_BYTES => {
                let rest = self.rest_of_buffer(first, second)?;
                let transfer = RestOfTransfer { buffer_argument: Some(0), length_argument: 1, ..self.of_bytes(&rest) };
                Some(unfinished(self.call, [rest.start, rest.length, third, 0, 0, 0], transfer))
            }
            SYS_sendto => self.send(self.rest_of_buffer(second, third)?, fourth as i32),
            SYS_sendmsg => self.send(self.rest_of_message(second)?, third as i32),
            SYS_recvfrom => self.receive(self.rest_of_buffer(second, third)?, fourth as i32, false),
            SYS_recvmsg if third as i32 & MSG_WAITALL != 0 => {
                let takes_control_data = self.word(second + offset_of!(msghdr, msg_control) as u64)? != 0;
                self.receive(self.rest_of_message(second)?, third as i32, takes_control_data)
            }
            SYS_sendmmsg => self.messages(Direction::Out),
            // Its timeout ends it between two messages, and is of no use to a second call.
            SYS_recvmmsg if fourth as i32 & MSG_WAITFORONE == 0 && fifth == 0 => self.messages(Direction::In),
            numbers::SYS_sendfile => self.copy_between_files(first, 3, self.arguments),
            SYS_copy_file_range => self.copy_between_files(third, 4, self.arguments),
            // A splice from a pipe ends once the pipe is empty, and so must its rest.
            SYS_splice => {
                let flags = sixth | u64::from(SPLICE_F_NONBLOCK);
                self.copy_between_files(third, 4, [first, second, third, fourth, fifth, flags])
            }
            _ => None,
        }
    }

    fn descriptor(&self) -> i32 {
        self.arguments[0] as i32
    }

    fn word(&self, at: u64) -> Option<u64> {
        memory::read_array(self.tid, Address(at)).ok().map(u64::from_ne_bytes)
    }

    fn rest_of_buffer(&self, start: u64, length: u64) -> Option<UnusedBuffers> {
        let length = length.min(LONGEST_TRANSFER).checked_sub(self.done).filter(|&length| length > 0)?;
        Some(UnusedBuffers { start: start.wrapping_add(self.done), length, later_parts: Address(0), total: length })
    }

    fn rest_of_vectors(&self, array: u64, count: u64) -> Option<UnusedBuffers> {
        let mut bytes = vec![0; (count as usize).min(memory::RANGE_LIMIT) * VECTOR_SIZE];
        memory::read(self.tid, Address(array), &mut bytes).ok()?;
        let words: Vec<_> = bytes.as_chunks::<{ WORD as usize }>().0.iter().copied().map(u64::from_ne_bytes).collect();
        let parts = words.as_chunks::<2>().0;
        let asked = parts.iter().fold(0u64, |sum, &[_, length]| sum.saturating_add(length));
        let total = asked.min(LONGEST_TRANSFER).checked_sub(self.done)?;
        let mut to_skip = self.done;
        for (index, &[start, length]) in parts.iter().enumerate() {
            if to_skip < length {
                let later_parts = Address(array).offset(((index + 1) * VECTOR_SIZE) as i64);
                return Some(UnusedBuffers { start: start + to_skip, length: length - to_skip, later_parts, total });
            }
            to_skip -= length;
        }
        None
    }

    fn rest_of_message(&self, header: u64) -> Option<UnusedBuffers> {
        let array = self.word(header + offset_of!(libc::msghdr, msg_iov) as u64)?;
        self.rest_of_vectors(array, self.word(header + offset_of!(libc::msghdr, msg_iovlen) as u64)?)
    }

    /// The rest of a call whose second and third arguments are a buffer and its length.
    fn of_bytes(&self, rest: &UnusedBuffers) -> RestOfTransfer {
        RestOfTransfer {
            done: self.done,
            left: rest.total,
            buffer_argument: Some(1),
            length_argument: 2,
            item_size: 1,
            later_parts: rest.later_parts,
            waiting: Waiting::Never,
        }
    }

    fn continued_by(&self, call: i64, rest: &UnusedBuffers, flags: i32, waiting: Waiting) -> Option<TransferState> {
        let arguments = [self.arguments[0], rest.start, rest.length, flags as u32 as u64, 0, 0];
        Some(unfinished(Syscall::from_number(call)?, arguments, RestOfTransfer { waiting, ..self.of_bytes(rest) }))
    }

    fn blocks(&self) -> bool {
        procfs::descriptor_blocks(self.tid, self.descriptor())
    }

    /// A write to a regular file ends early only for a fatal signal, and one that does not block never looks for a signal.
    fn write(&self, rest: UnusedBuffers) -> Option<TransferState> {
        let waiting = match procfs::descriptor_kind(self.tid, self.descriptor())? {
            DescriptorKind::Socket => return self.send(rest, 0),
            DescriptorKind::Pipe | DescriptorKind::Terminal if self.blocks() => Waiting::BeforeEachWrite,
            // A terminal looks for a signal before it looks for room.
            DescriptorKind::Terminal | DescriptorKind::EndlessDevice => Waiting::Never,
            DescriptorKind::Pipe | DescriptorKind::Other => return None,
        };
        self.continued_by(libc::SYS_write, &rest, 0, waiting)
    }

    /// Any other read returns what there is.
    fn read(&self, rest: UnusedBuffers) -> Option<TransferState> {
        let is_endless = procfs::descriptor_kind(self.tid, self.descriptor())? == DescriptorKind::EndlessDevice;
        if !is_endless || self.done == OLD_LIMIT_OF_RANDOM_BYTES {
            return None;
        }
        self.continued_by(libc::SYS_read, &rest, 0, Waiting::Never)
    }

    /// The address and the control data have gone with the first part. A send that has begun raises no SIGPIPE.
    fn send(&self, rest: UnusedBuffers, flags: i32) -> Option<TransferState> {
        if flags & libc::MSG_DONTWAIT != 0 || !self.blocks() {
            return None;
        }
        if flags & (libc::MSG_OOB | libc::MSG_ZEROCOPY) != 0 {
            return Some(TransferState::CutForGood);
        }
        let flags = flags & !libc::MSG_FASTOPEN | libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
        self.continued_by(libc::SYS_sendto, &rest, flags, Waiting::ForSocket(Direction::Out))
    }

    fn receive(&self, rest: UnusedBuffers, flags: i32, takes_control_data: bool) -> Option<TransferState> {
        let never_waits = libc::MSG_DONTWAIT | libc::MSG_OOB | libc::MSG_ERRQUEUE;
        if flags & libc::MSG_WAITALL == 0 || flags & never_waits != 0 || !self.blocks() {
            return None;
        }
        // The kernel has overwritten the size of the buffer for control data, so a second call would lose descriptors.
        if takes_control_data {
            return Some(TransferState::CutForGood);
        }
        if flags & libc::MSG_PEEK != 0 {
            return Some(TransferState::Repeatable);
        }
        self.continued_by(libc::SYS_recvfrom, &rest, flags | libc::MSG_DONTWAIT, Waiting::ForSocket(Direction::In))
    }

    fn messages(&self, direction: Direction) -> Option<TransferState> {
        let [socket, array, count, flags, ..] = self.arguments;
        let asked = u64::from(count as u32).min(memory::RANGE_LIMIT as u64);
        let left = asked.checked_sub(self.done).filter(|&left| left > 0)?;
        if flags as i32 & libc::MSG_DONTWAIT != 0 || !self.blocks() {
            return None;
        }
        let item_size = size_of::<libc::mmsghdr>() as u64;
        let rest =
            UnusedBuffers { start: array + self.done * item_size, length: left, later_parts: Address(0), total: left };
        let transfer = RestOfTransfer { item_size, waiting: Waiting::ForSocket(direction), ..self.of_bytes(&rest) };
        Some(unfinished(self.call, [socket, rest.start, left, flags | libc::MSG_DONTWAIT as u64, 0, 0], transfer))
    }

    /// The kernel has moved the offsets on. A copy into a pipe ends when the pipe is full.
    fn copy_between_files(&self, to: u64, length_argument: usize, mut arguments: [u64; 6]) -> Option<TransferState> {
        let rest = self.rest_of_buffer(0, arguments[length_argument])?;
        let waiting = match procfs::descriptor_kind(self.tid, to as i32)? {
            DescriptorKind::Pipe => return None,
            DescriptorKind::Socket => Waiting::InCallToSocket(to as i32),
            _ => Waiting::Never,
        };
        arguments[length_argument] = rest.length;
        let transfer = RestOfTransfer { buffer_argument: None, length_argument, waiting, ..self.of_bytes(&rest) };
        Some(unfinished(self.call, arguments, transfer))
    }
}

fn unfinished(next: Syscall, arguments: [u64; 6], transfer: RestOfTransfer) -> TransferState {
    TransferState::Unfinished(UnfinishedCall { next, arguments, rest: RestOfCall::Transfer(transfer) })
}
