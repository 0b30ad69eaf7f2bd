//! Copies a thread's stack and unwinds it.

use super::code::ExecutableMappings;
use super::displaced_step::clear_if_displaced;
use super::kernels::read_kernel_symbol;
use super::thread::SampledThread;
use crate::arch::registers::{RED_ZONE, UnwindRegisters, WORD};
use crate::linux::perf_event::StackCopySize;
use crate::linux::{Address, memory};
use crate::recording::{StackEndReason, StackId};
use crate::unwind::{self, MappedCode, ThreadMemoryForUnwind, UnwoundStack};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Instant;

/// A larger stack consists mostly of large frames, so it is read page by page as the unwinder needs it.
const COPY_LIMIT: u64 = 256 << 10;
const PAGE: u64 = 4096;
/// The usual limit of a stack's size. A word further from the stack pointer is no part of the stack.
const LARGEST_STACK: u64 = 8 << 20;

/// Whether the kernel's copy of a stack was enough to unwind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackCopyCoverage {
    Enough,
    /// The stack goes on above the copy.
    EndsEarly,
    /// The unwinder wanted a word below the stack pointer, or far from the stack.
    LacksOtherMemory,
}

impl StackCopyCoverage {
    fn of_missing_word(offset: u64) -> Self {
        if offset < LARGEST_STACK { Self::EndsEarly } else { Self::LacksOtherMemory }
    }

    /// Whether the stack is deeper than the most that the kernel copies. A shorter copy ended at a page that is not in memory.
    pub fn shows_deep_stack(self, copied: usize) -> bool {
        self == Self::EndsEarly && copied > StackCopySize::Greatest.bytes() - PAGE as usize
    }
}

pub struct ThreadUnwindInput<'a> {
    thread: &'a SampledThread,
    registers: UnwindRegisters,
    stack: StackMemory<'a>,
    sampled_at: Instant,
    /// Tells whether the thread has stood still since the sample.
    stands_still: &'a dyn Fn() -> bool,
    regions: ExecutableMappings,
    /// What the words that the unwinder did not find in the copy show.
    coverage: StackCopyCoverage,
    /// A library on the stack has been replaced by another since the mappings were read.
    was_module_replaced: bool,
}

enum StackMemory<'a> {
    /// A copy and its lowest address. It reaches from below the red zone to the thread's outermost frame.
    Copied(Address, Cow<'a, [u8]>),
    /// The pages that have been read so far, by page number. The thread must stay still until it has been unwound.
    Live(FxHashMap<u64, Option<Vec<u8>>>),
}

impl<'a> ThreadUnwindInput<'a> {
    pub fn take(thread: &'a SampledThread, registers: UnwindRegisters) -> Self {
        let registers = thread.whole_calls.for_unwinding(registers);
        let (bottom, sampled_at) = (registers.sp().offset(-RED_ZONE), Instant::now());
        let length =
            thread.stack_top().and_then(|top| top.0.checked_sub(bottom.0)).filter(|&length| length < COPY_LIMIT);
        let copy = length.and_then(|length| {
            let mut bytes = vec![0; length as usize];
            (memory::read(thread.tid, bottom, &mut bytes) == Ok(bytes.len()))
                .then_some(StackMemory::Copied(bottom, bytes.into()))
        });
        Self::new(thread, registers, copy.unwrap_or_else(|| StackMemory::Live(FxHashMap::default())), sampled_at)
    }

    /// Uses a copy that the kernel made, which begins at the stack pointer.
    pub fn from_copy(
        thread: &'a SampledThread,
        registers: UnwindRegisters,
        bytes: &'a [u8],
        sampled_at: Instant,
    ) -> Self {
        let copy = StackMemory::Copied(registers.sp(), bytes.into());
        Self::new(thread, thread.whole_calls.for_unwinding(registers), copy, sampled_at)
    }

    /// Lets the first sample of a kernel be named, if its thread is still asleep when the name has been read.
    pub fn with_stillness_check(self, stands_still: &'a dyn Fn() -> bool) -> Self {
        Self { stands_still, ..self }
    }

    fn new(thread: &'a SampledThread, registers: UnwindRegisters, stack: StackMemory<'a>, sampled_at: Instant) -> Self {
        Self {
            thread,
            registers,
            stack,
            sampled_at,
            stands_still: &|| false,
            regions: ExecutableMappings::default(),
            coverage: StackCopyCoverage::Enough,
            was_module_replaced: false,
        }
    }

    /// Unwinds the kernel's copy, and also returns whether the copy was enough. Returns `None` if the libraries on
    /// the stack may have been replaced since the copy was made. `mapped_since` is called after unwinding, and returns
    /// the ranges in which the thread has mapped new code.
    pub fn walk_copy(
        mut self,
        mapped_since: impl FnOnce() -> Vec<Range<Address>>,
    ) -> Option<(UnwoundStack, StackCopyCoverage)> {
        let unwound = self.unwind();
        let coverage = match (self.coverage, unwound.end) {
            (_, StackEndReason::Complete) => StackCopyCoverage::Enough,
            (StackCopyCoverage::Enough, StackEndReason::UnreadableMemory) => StackCopyCoverage::LacksOtherMemory,
            (coverage, _) => coverage,
        };
        let is_on_stack = |module| unwound.frames.iter().any(|frame| frame.module == Some(module));
        let is_replaced = |range| self.regions.modules_in(range).any(|module| module.is_some_and(is_on_stack));
        let is_outdated = self.was_module_replaced || mapped_since().into_iter().any(is_replaced);
        (!is_outdated).then_some((unwound, coverage))
    }

    /// Unwinds the stack, and calls `release` as soon as the thread's memory is not needed any more.
    pub fn walk<T>(mut self, release: impl FnOnce() -> T) -> (UnwoundStack, T) {
        if matches!(self.stack, StackMemory::Copied(..)) {
            let released = release();
            (self.unwind(), released)
        } else {
            (self.unwind(), release())
        }
    }

    /// Does the same as [`Self::walk`], adds the Python frames, and writes the stack to the recording.
    pub fn record<T>(self, release: impl FnOnce() -> T) -> (Option<StackId>, T) {
        let (python, interner) = (&self.thread.python, &self.thread.address_space.interner);
        let (native, (python, released)) = self.walk(|| (python.read_frames(), release()));
        let merged = python.and_then(|frames| frames.read_code(true, || false)?.merged_with(&native, interner));
        (interner.stack(&merged.unwrap_or(native)), released)
    }

    fn unwind(&mut self) -> UnwoundStack {
        self.regions = self.thread.address_space.regions(self.thread.tid);
        let mut unwound = unwind::unwind(self.registers, self);
        let mut modules: Vec<_> = unwound.frames.iter().filter_map(|frame| frame.module).collect();
        modules.dedup();
        self.was_module_replaced = !self.regions.are_current(&modules, self.thread.tid);
        if unwound.end == StackEndReason::BadFrame || self.was_module_replaced {
            // A library may have been loaded since the mappings were read.
            self.regions = self.thread.address_space.reread_mappings(self.thread.tid);
            unwound = unwind::unwind(self.registers, self);
        }
        clear_if_displaced(&mut unwound, self.thread, self.registers.pc());
        match unwound.end {
            StackEndReason::Complete if unwound.frames.len() > 1 => {
                self.thread.set_stack_top(Some(unwound.outermost_sp.offset(WORD)));
                self.thread
                    .is_driver_thread
                    .store(self.thread.address_space.interner.starts_in_driver(&unwound), Ordering::Relaxed);
            }
            StackEndReason::UnreadableMemory => self.thread.set_stack_top(None),
            _ => {}
        }
        self.thread.python.note_native_stack(&unwound, &self.thread.address_space, &self.regions);
        self.name_launched_kernel(&mut unwound);
        unwound
    }

    /// If the thread is in a launch call of the driver, gives that call's frame the name of the kernel.
    fn name_launched_kernel(&mut self, unwound: &mut UnwoundStack) -> Option<()> {
        let (tid, process) = (self.thread.tid, &self.thread.address_space);
        let launch = process.interner.known_drivers.read().iter().find_map(|driver| {
            if driver.has_unload_in(&unwound.frames) {
                process.kernel_handles.lock().note_unload(Instant::now());
            }
            driver.launch_in(&unwound.frames)
        })?;
        let handle = Address(unwind::forwarded_argument(self.registers, launch.index, launch.handle_argument, self)?);
        let symbol = read_kernel_symbol(handle, |at, bytes| memory::read(tid, at, bytes).ok())?;
        let is_confirmed = process.kernel_handles.lock().confirms(handle, &symbol, self.sampled_at, Instant::now());
        (is_confirmed || (self.stands_still)())
            .then(|| unwound.frames[launch.index].name = Some(process.interner.launch(launch.call, &symbol)))
    }
}

impl ThreadMemoryForUnwind for ThreadUnwindInput<'_> {
    fn stack_word(&mut self, at: Address) -> Option<u64> {
        let (bytes, offset) = match &mut self.stack {
            StackMemory::Copied(bottom, bytes) => {
                let offset = at.0.checked_sub(bottom.0)?;
                if self.coverage != StackCopyCoverage::EndsEarly && offset >= bytes.len() as u64 {
                    self.coverage = StackCopyCoverage::of_missing_word(offset);
                }
                (&bytes[..], offset)
            }
            StackMemory::Live(pages) => {
                let page = pages.entry(at.0 / PAGE).or_insert_with(|| {
                    // One more word is read, in case a word straddles two pages.
                    let mut bytes = vec![0; PAGE as usize + WORD as usize];
                    let length = memory::read(self.thread.tid, Address(at.0 / PAGE * PAGE), &mut bytes).ok()?;
                    bytes.truncate(length);
                    Some(bytes)
                });
                (page.as_deref()?, at.0 % PAGE)
            }
        };
        Some(u64::from_ne_bytes(*bytes.get(offset as usize..)?.first_chunk()?))
    }

    fn constant_word(&mut self, at: Address) -> Option<u64> {
        memory::read_array(self.thread.tid, at).ok().map(u64::from_ne_bytes)
    }

    fn mapped_at(&mut self, at: Address) -> Option<MappedCode> {
        self.thread.address_space.mapped_at(&self.regions, at, self.thread.tid)
    }
}

#[cfg(test)]
mod tests {
    use super::StackCopyCoverage;

    #[test]
    fn a_stack_is_deep_only_if_it_goes_on_above_a_full_copy() {
        let is_deep = |offset, copied| StackCopyCoverage::of_missing_word(offset).shows_deep_stack(copied);
        assert!(is_deep(70_000, 65_000));
        assert!(!is_deep(5_000, 4_000) && !is_deep(1 << 40, 65_000));
    }
}
