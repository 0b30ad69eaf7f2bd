//! A copy of a thread's stack, and the walk over it.

use super::space::Regions;
use super::subject::Subject;
use crate::recording::{StackEnd, StackId};
use crate::sys::registers::{RED_ZONE, Registers, WORD};
use crate::sys::{Address, memory};
use crate::unwind::{self, MappedCode, UnwindTarget, UnwoundStack};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::Ordering;

/// A larger stack is mostly large frames, and is read page by page as the walk needs it.
const COPY_LIMIT: u64 = 256 << 10;
const PAGE: u64 = 4096;

pub struct Snapshot<'a> {
    subject: &'a Subject,
    registers: Registers,
    stack: Stack<'a>,
    regions: Regions,
    /// The walk has asked for a word above the copy.
    has_run_out: bool,
    /// One of its libraries has made way for another since the last walk.
    was_replaced: bool,
}

enum Stack<'a> {
    /// From below the red zone to the thread's outermost frame.
    Copied(Address, Cow<'a, [u8]>),
    /// Pages by address. The thread must stay still until the walk is done.
    Live(FxHashMap<u64, Option<Vec<u8>>>),
}

impl<'a> Snapshot<'a> {
    pub fn take(subject: &'a Subject, registers: Registers) -> Self {
        let bottom = registers.sp().offset(-RED_ZONE);
        let length =
            subject.stack_top().and_then(|top| top.0.checked_sub(bottom.0)).filter(|&length| length < COPY_LIMIT);
        let copy = length.and_then(|length| {
            let mut bytes = vec![0; length as usize];
            (memory::read(subject.tid, bottom, &mut bytes) == Ok(bytes.len()))
                .then_some(Stack::Copied(bottom, bytes.into()))
        });
        Self::of(subject, registers, copy.unwrap_or_else(|| Stack::Live(FxHashMap::default())))
    }

    /// For a copy that the kernel made, from the stack pointer up.
    pub fn of_copy(subject: &'a Subject, registers: Registers, bytes: &'a [u8]) -> Self {
        Self::of(subject, registers, Stack::Copied(registers.sp(), bytes.into()))
    }

    fn of(subject: &'a Subject, registers: Registers, stack: Stack<'a>) -> Self {
        Self { subject, registers, stack, regions: Regions::default(), has_run_out: false, was_replaced: false }
    }

    /// Also says whether the copy was too short. `None` if it is not known which libraries were there when it was made.
    /// `mapped_since` is asked after the walk, for the places that the thread has put new code in.
    pub fn walk_copy(mut self, mapped_since: impl FnOnce() -> Vec<Range<Address>>) -> Option<(UnwoundStack, bool)> {
        let trace = self.unwind();
        let has_run_out = self.has_run_out || trace.end == StackEnd::UnreadableMemory;
        let is_on_stack = |module| trace.places.iter().any(|place| place.module == Some(module));
        let is_replaced = |range| self.regions.modules_in(range).any(|module| module.is_some_and(is_on_stack));
        let is_outdated = self.was_replaced || mapped_since().into_iter().any(is_replaced);
        (!is_outdated).then_some((trace, has_run_out))
    }

    /// Walks the stack, and calls `release` as soon as the thread's memory is no longer needed.
    pub fn walk<T>(mut self, release: impl FnOnce() -> T) -> (UnwoundStack, T) {
        if matches!(self.stack, Stack::Copied(..)) {
            let released = release();
            (self.unwind(), released)
        } else {
            (self.unwind(), release())
        }
    }

    /// Likewise, and records the stack.
    pub fn record<T>(self, release: impl FnOnce() -> T) -> (Option<StackId>, T) {
        let catalog = &self.subject.space.catalog;
        let (trace, released) = self.walk(release);
        (catalog.stack(&trace), released)
    }

    fn unwind(&mut self) -> UnwoundStack {
        self.regions = self.subject.space.regions(self.subject.tid);
        let mut trace = unwind::unwind(self.registers, self);
        let mut modules: Vec<_> = trace.places.iter().filter_map(|place| place.module).collect();
        modules.dedup();
        self.was_replaced = !self.regions.are_current(&modules, self.subject.tid);
        if trace.end == StackEnd::BadFrame || self.was_replaced {
            // A library may have been loaded since the mappings were read.
            self.regions = self.subject.space.reread(self.subject.tid);
            trace = unwind::unwind(self.registers, self);
        }
        match trace.end {
            // A debugger's copy of an instruction runs at the entry point, whatever the stack holds.
            StackEnd::Complete if trace.places.len() == 1 => {
                let is_displaced = self.subject.stack_top().is_some_and(|top| trace.top.offset(WORD) < top);
                trace.places.truncate(usize::from(!is_displaced));
            }
            StackEnd::Complete => {
                self.subject.set_stack_top(Some(trace.top.offset(WORD)));
                self.subject
                    .is_drivers_own
                    .store(self.subject.space.catalog.starts_in_driver(&trace), Ordering::Relaxed);
            }
            StackEnd::UnreadableMemory => self.subject.set_stack_top(None),
            _ => {}
        }
        trace
    }
}

impl UnwindTarget for Snapshot<'_> {
    fn stack_word(&mut self, at: Address) -> Option<u64> {
        let (bytes, offset) = match &mut self.stack {
            Stack::Copied(bottom, bytes) => {
                self.has_run_out |= at.0.saturating_sub(bottom.0) >= bytes.len() as u64;
                (&bytes[..], at.0.checked_sub(bottom.0)?)
            }
            Stack::Live(pages) => {
                let page = pages.entry(at.0 / PAGE).or_insert_with(|| {
                    // A word more, for one that straddles two pages.
                    let mut bytes = vec![0; PAGE as usize + WORD as usize];
                    let length = memory::read(self.subject.tid, Address(at.0 / PAGE * PAGE), &mut bytes).ok()?;
                    bytes.truncate(length);
                    Some(bytes)
                });
                (page.as_deref()?, at.0 % PAGE)
            }
        };
        Some(u64::from_ne_bytes(*bytes.get(offset as usize..)?.first_chunk()?))
    }

    fn lasting_word(&mut self, at: Address) -> Option<u64> {
        memory::read_array(self.subject.tid, at).ok().map(u64::from_ne_bytes)
    }

    fn mapped_at(&mut self, at: Address) -> Option<MappedCode> {
        self.subject.space.mapped_at(&self.regions, at, self.subject.tid)
    }
}
