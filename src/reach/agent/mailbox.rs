//! The memory through which the agents of one program and its forks ask dbgprof, and in which they count.

use super::layout::{
    Answer, COUNT_SLOTS, Counter, CountsLayout, NO_LIMIT, Question, REQUEST_SLOTS, RequestLayout, RequestState,
    SharedLayout,
};
use super::line_filter::LineFilter;
use crate::arch::registers::WORD;
use crate::linux::procfs::{self, ThreadProcFiles};
use crate::linux::shared_memory::SharedMemory;
use crate::linux::signals::SignalMask;
use crate::linux::{Address, Tid};
use crate::sample::{ProcessOrigin, origin_of};
use std::cell::Cell;
use std::io;
use std::mem::offset_of;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::SeqCst;

pub struct Mailbox {
    memory: SharedMemory,
    /// Where the processes have it.
    address: Address,
    events_at_last_look: Cell<u64>,
}

/// A thread waits in its agent until this is answered.
#[derive(Clone, Debug)]
pub struct Request {
    /// The offset of its slot.
    slot: usize,
    pub question: Question,
    pub thread: Tid,
    pub saved_registers: Address,
    /// The thread's own. It has blocked more signals to wait.
    pub signal_mask: SignalMask,
    pub values: [u64; 3],
}

/// The highest count that any process has reached.
#[derive(Clone, Copy, Default)]
pub struct TargetCount {
    pub events: u64,
    pub are_launches: bool,
}

impl Mailbox {
    /// The memory counts against the program's limits, such as `ulimit -f`.
    pub(super) fn size(has_line_filter: bool) -> usize {
        if has_line_filter { size_of::<SharedLayout>() } else { offset_of!(SharedLayout, filter_accepts) }
    }

    /// The first process counts up to `hit`, if there is one.
    pub(super) fn new(memory: SharedMemory, address: Address, hit: Option<NonZeroU64>) -> Self {
        let mailbox = Self { memory, address, events_at_last_look: Cell::new(0) };
        for counter in Counter::ALL {
            mailbox.set(Self::limit_at(0, counter), hit.map_or(NO_LIMIT, |hit| hit.get() - 1));
        }
        mailbox.set(offset_of!(SharedLayout, used_count_slots), 1);
        mailbox.set(offset_of!(SharedLayout, is_armed), 1);
        mailbox
    }

    fn get(&self, offset: usize) -> u64 {
        self.memory.word(offset).load(SeqCst)
    }

    fn set(&self, offset: usize, value: u64) {
        self.memory.word(offset).store(value, SeqCst);
    }

    fn counts_at(slot: usize) -> usize {
        offset_of!(SharedLayout, counts) + slot * size_of::<CountsLayout>()
    }

    fn limit_at(slot: usize, counter: Counter) -> usize {
        Self::counts_at(slot) + Self::offsets_in_counts(counter)[1]
    }

    /// The offsets of a counter's count and of its limit.
    pub(super) fn offsets_in_counts(counter: Counter) -> [usize; 2] {
        [offset_of!(CountsLayout, events), offset_of!(CountsLayout, limits)]
            .map(|all| all + counter as usize * WORD as usize)
    }

    pub(super) fn first_counts(address: Address) -> Address {
        address.offset(Self::counts_at(0) as i64)
    }

    pub(super) fn is_counting_word(address: Address) -> Address {
        address.offset(offset_of!(SharedLayout, is_counting) as i64)
    }

    pub(super) fn has_progressed_word(address: Address) -> Address {
        address.offset(offset_of!(SharedLayout, has_progressed) as i64)
    }

    /// Whether a process has written, launched or made a counted call since this was last asked.
    pub fn take_progress(&self) -> bool {
        let events = (0..self.used_slots()).flat_map(|slot| Counter::ALL.map(|counter| self.events_in(slot, counter)));
        let events = events.fold(0, u64::wrapping_add);
        let has_counted = self.events_at_last_look.replace(events) != events;
        self.memory.word(offset_of!(SharedLayout, has_progressed)).swap(0, SeqCst) != 0 || has_counted
    }

    fn used_slots(&self) -> usize {
        (self.get(offset_of!(SharedLayout, used_count_slots)) as usize).min(COUNT_SLOTS)
    }

    fn events_in(&self, slot: usize, counter: Counter) -> u64 {
        self.get(Self::counts_at(slot) + Self::offsets_in_counts(counter)[0])
    }

    pub fn await_line(&self, filter: &LineFilter) -> io::Result<()> {
        let transitions: Vec<_> =
            filter.transitions.as_flattened().iter().flat_map(|state| state.to_ne_bytes()).collect();
        self.memory.write(offset_of!(SharedLayout, filter), &transitions)?;
        self.memory.write(offset_of!(SharedLayout, filter_accepts), &filter.accepts)?;
        self.set(offset_of!(SharedLayout, awaits_line), 1);
        Ok(())
    }

    /// No line is awaited from now on.
    pub fn start_counting(&self) {
        self.set(offset_of!(SharedLayout, is_counting), 1);
        self.set(offset_of!(SharedLayout, awaits_line), 0);
    }

    pub fn arm(&self) {
        self.set(offset_of!(SharedLayout, is_armed), 1);
    }

    /// From now on the agents ask only about device exceptions.
    pub fn disarm(&self) {
        self.set(offset_of!(SharedLayout, is_armed), 0);
        self.set(offset_of!(SharedLayout, is_counting), 0);
    }

    /// Whether a process that uses this mailbox is still alive, and has not called `execve`.
    pub fn is_in_use(&self) -> bool {
        self.memory.is_mapped_elsewhere()
    }

    /// The counts of all processes, those that have ended included.
    pub fn counts(&self) -> impl Iterator<Item = TargetCount> {
        let slots = self.used_slots();
        Counter::ALL.into_iter().map(move |counter| {
            let counting = (0..slots).filter(|&slot| self.get(Self::limit_at(slot, counter)) != NO_LIMIT);
            let current = counting.map(|slot| self.events_in(slot, counter));
            let earlier = self.get(offset_of!(SharedLayout, highest_events) + counter as usize * WORD as usize);
            TargetCount { events: current.fold(earlier, u64::max), are_launches: counter != Counter::Calls }
        })
    }

    pub fn open_requests(&self) -> Vec<Request> {
        let open = self.get(offset_of!(SharedLayout, open_requests)) as usize;
        let slots =
            (0..REQUEST_SLOTS).map(|index| offset_of!(SharedLayout, requests) + index * size_of::<RequestLayout>());
        let asked = slots.filter(|&slot| self.memory.half_word(slot).load(SeqCst) == RequestState::Asked as u32);
        asked.take(open).filter_map(|slot| self.request_in(slot)).collect()
    }

    fn request_in(&self, slot: usize) -> Option<Request> {
        let field = |offset: usize| self.get(slot + offset);
        let own_id = field(offset_of!(RequestLayout, thread));
        let thread = match field(offset_of!(RequestLayout, shares_pid_namespace)) {
            0 => self.thread_waiting_on(slot, own_id)?,
            _ => Tid(own_id as i32),
        };
        Some(Request {
            slot,
            question: Question::from_repr(
                self.memory.half_word(slot + offset_of!(RequestLayout, question)).load(SeqCst),
            )?,
            thread,
            saved_registers: Address(field(offset_of!(RequestLayout, registers))),
            signal_mask: SignalMask(field(offset_of!(RequestLayout, signal_mask))),
            values: [0, 1, 2].map(|index| field(offset_of!(RequestLayout, values) + index * WORD as usize)),
        })
    }

    /// Finds a thread of another pid namespace by the arguments of its wait.
    fn thread_waiting_on(&self, slot: usize, own_id: u64) -> Option<Tid> {
        let futex = self.address.offset(slot as i64).0;
        procfs::all_processes().filter(|&pid| origin_of(pid) == ProcessOrigin::StartedByDbgprof).find_map(|pid| {
            procfs::threads_of(pid).find(|&tid| {
                let call = ThreadProcFiles::new(pid, tid).proc_syscall();
                call.is_ok_and(|call| call.arguments[0] == futex && call.arguments[5] == own_id)
            })
        })
    }

    pub fn answer(&self, request: &Request, answer: Answer) {
        self.set(request.slot + offset_of!(RequestLayout, answer), answer as u64);
        self.close(request, RequestState::Answered);
        self.memory.wake(request.slot);
    }

    /// Frees the slot of a thread that has ended, or that dbgprof has taken out of its agent.
    pub fn withdraw(&self, request: &Request) {
        self.close(request, RequestState::Free);
    }

    fn close(&self, request: &Request, state: RequestState) {
        self.memory.word(offset_of!(SharedLayout, open_requests)).fetch_sub(1, SeqCst);
        self.memory.half_word(request.slot).store(state as u32, SeqCst);
    }
}
