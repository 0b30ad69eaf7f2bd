//! Describes the rest of an interrupted system call to the code that finishes it. `unfinished_call.h` has the same layout.

use crate::arch::finisher::SAVED_WORDS;
use crate::arch::registers::WORD;
use crate::arch::syscalls::{Syscall, TimeoutForm};
use crate::linux::Address;
use std::time::Duration;

/// The index of the word that holds the next call's first argument.
const FIRST_ARGUMENT: usize = SAVED_WORDS + 3;
const WORD_COUNT: usize = FIRST_ARGUMENT + 6 + 2 + 7;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnfinishedCall {
    pub(super) next: Syscall,
    pub(super) arguments: [u64; 6],
    pub(super) rest: RestOfCall,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum RestOfCall {
    Transfer(RestOfTransfer),
    /// `began` is a time on `CLOCK_MONOTONIC`.
    Wait {
        began: Duration,
        timeout: Duration,
        argument: usize,
        form: TimeoutForm,
    },
    SocketWait {
        began: Duration,
        direction: Direction,
    },
    /// The call is made once, as it stands.
    Whole,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct RestOfTransfer {
    pub done: u64,
    pub left: u64,
    /// The index of the argument that moves on with each item, if there is one.
    pub buffer_argument: Option<usize>,
    pub length_argument: usize,
    pub item_size: u64,
    /// The `iovec`s that follow the buffer in the arguments.
    pub later_parts: Address,
    pub waiting: Waiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    In,
    Out,
}

/// How the rest of a transfer waits for its descriptor, which is the call's first argument unless another is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Waiting {
    Never,
    /// This is for pipes and terminals.
    BeforeEachWrite,
    /// The calls are made with `MSG_DONTWAIT`, and the wait has the socket's timeout.
    ForSocket(Direction),
    /// The call waits by itself. It is not made if this socket has an error, which it would take from the program.
    InCallToSocket(i32),
}

impl Direction {
    fn event(self) -> i16 {
        if self == Self::In { libc::POLLIN } else { libc::POLLOUT }
    }

    fn timeout_option(self) -> u64 {
        (if self == Self::In { libc::SO_RCVTIMEO } else { libc::SO_SNDTIMEO }) as u64
    }
}

impl UnfinishedCall {
    pub const SIZE: u64 = WORD_COUNT as u64 * WORD as u64;

    /// The name of the C function that does the rest.
    pub(super) fn routine(&self) -> &'static str {
        match self.rest {
            RestOfCall::Transfer(_) => "finish_transfer",
            RestOfCall::Wait { .. } => "finish_wait",
            RestOfCall::SocketWait { .. } => "finish_socket_wait",
            RestOfCall::Whole => "make_call_once",
        }
    }

    /// The bytes of a `struct unfinished_call` that lies at this address.
    pub(super) fn to_bytes(&self, at: Address, routine: Address, saved: [u64; SAVED_WORDS]) -> Vec<u8> {
        let address_of_word = |index: usize| at.offset(index as i64 * WORD).0;
        let address_of_argument = |index: usize| address_of_word(FIRST_ARGUMENT + index);
        let descriptor = self.arguments[0] as i32;
        let done = match &self.rest {
            RestOfCall::Transfer(transfer) => transfer.done,
            // This is the result if a signal handler runs first.
            _ => -i64::from(libc::EINTR) as u64,
        };
        let mut words = Vec::from(saved);
        words.extend([routine.0, done, self.next.number() as u64]);
        words.extend(self.arguments);
        match &self.rest {
            RestOfCall::Transfer(transfer) => {
                let failure = libc::POLLERR | libc::POLLHUP;
                let (ready, timeout_option, ending_events) = match transfer.waiting {
                    Waiting::Never => (two_halves(-1, 0), 0, 0),
                    Waiting::BeforeEachWrite => (two_halves(descriptor, libc::POLLOUT), 0, 0),
                    Waiting::InCallToSocket(socket) => (two_halves(socket, 0), 0, failure),
                    Waiting::ForSocket(direction) => {
                        // A socket whose peer has hung up may still have data.
                        let ending_events = if direction == Direction::In { libc::POLLERR } else { failure };
                        (two_halves(descriptor, direction.event()), direction.timeout_option(), ending_events)
                    }
                };
                words.extend([
                    ready,
                    timeout_option,
                    transfer.left,
                    transfer.buffer_argument.map_or(address_of_word(WORD_COUNT - 1), address_of_argument),
                    address_of_argument(transfer.length_argument),
                    transfer.item_size,
                    transfer.later_parts.0,
                    two_halves((transfer.waiting == Waiting::BeforeEachWrite).into(), ending_events),
                ]);
            }
            RestOfCall::Wait { began, timeout, argument, form } => {
                let [began, timeout] = [began, timeout].map(|time| time.as_nanos() as u64);
                words.extend([0, 0, began, timeout, address_of_argument(*argument), *form as u64]);
            }
            RestOfCall::SocketWait { began, direction } => {
                let ready = two_halves(descriptor, direction.event());
                words.extend([ready, direction.timeout_option(), began.as_nanos() as u64]);
            }
            RestOfCall::Whole => {}
        }
        words.resize(WORD_COUNT, 0);
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }
}

/// A word whose second half holds events of `poll`, as in a `struct pollfd`.
fn two_halves(first: i32, events: i16) -> u64 {
    u64::from(first as u32) | (events as u64) << 32
}
