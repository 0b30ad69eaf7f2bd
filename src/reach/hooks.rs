//! The patches and the counters that dbgprof has put into one process.

use super::memory::ProcessMemory;
use super::module_sites::HookPurpose;
use super::remote_call::StoppedThread;
use crate::arch::Address;
use crate::arch::patching::{
    Counter, EntryPatchKind, FunctionEntry, HandleTable, HookCondition, LOCK_PREFIX, PATCH_LOOKAHEAD, SystemCall,
    Trampoline,
};
use crate::cuda::driver::WAITING_MESSAGE_MARKS;
use anyhow::{Context, Result};
use std::io;
use std::ops::Range;

const CODE_REGION_SIZE: u64 = 64 << 10;
const COUNTER_AREA_SIZE: u64 = 4096;
/// A longer function is not read, and is counted by traps.
const LONGEST_FUNCTION: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterKind {
    Calls,
    /// Launches as the host's side of a kernel sees them.
    StubLaunches,
    DriverLaunches,
    Writes,
    UnknownHandles,
    Unloads,
    LibraryChanges,
    DriverMessages,
}

impl CounterKind {
    const ALL: [Self; 8] = {
        use CounterKind::*;
        [Calls, StubLaunches, DriverLaunches, Writes, UnknownHandles, Unloads, LibraryChanges, DriverMessages]
    };
    pub const OF_THE_TARGET: [Self; 3] = [Self::Calls, Self::StubLaunches, Self::DriverLaunches];
}

/// The address of a process's counters, which its table of kernel handles follows. A new counter stops at each event.
#[derive(Clone, Copy)]
pub struct CounterArea(Address);

impl CounterArea {
    pub fn map(stopped: StoppedThread) -> Result<Self> {
        stopped.call(SystemCall::MapData { size: COUNTER_AREA_SIZE + HandleTable::SIZE }).map(Self)
    }

    pub fn counter(self, kind: CounterKind) -> Counter {
        Counter(self.0.offset((kind as u64 * Counter::SIZE) as i64))
    }

    pub fn kind_of(self, counter: Counter) -> Option<CounterKind> {
        CounterKind::ALL.into_iter().find(|&kind| self.counter(kind) == counter)
    }

    pub fn handle_table(self) -> HandleTable {
        HandleTable(self.0.offset(COUNTER_AREA_SIZE as i64))
    }

    fn condition_for(self, purpose: &HookPurpose) -> HookCondition {
        use CounterKind::*;
        let always = |kind| HookCondition::Always(self.counter(kind));
        match purpose {
            HookPurpose::Loader { .. } => always(LibraryChanges),
            HookPurpose::Counted(function) => always(if function.launches_kernel { StubLaunches } else { Calls }),
            HookPurpose::Launch(call) => HookCondition::Launch {
                handle_argument: call.handle_argument,
                table: self.handle_table(),
                launches: self.counter(DriverLaunches),
                unknown_handles: self.counter(UnknownHandles),
            },
            HookPurpose::Unload => always(Unloads),
            HookPurpose::Write => HookCondition::SearchedOutput {
                all: self.counter(Writes),
                texts: WAITING_MESSAGE_MARKS,
                with_text: self.counter(DriverMessages),
            },
            HookPurpose::WriteOfVectors => HookCondition::Output(self.counter(Writes)),
        }
    }
}

#[derive(Clone)]
pub struct Hook {
    pub purpose: HookPurpose,
    pub entry: Address,
    pub kind: EntryPatchKind,
    pub trampoline: Trampoline,
    original: Vec<u8>,
}

/// A process that forks hands a copy of these to its child, as it does with its memory.
#[derive(Clone)]
pub struct ProcessHooks {
    pub counters: CounterArea,
    hooks: Vec<Hook>,
    /// The parts of the mapped code regions that have no trampoline yet.
    free_code: Vec<Range<Address>>,
    counts_atomically: bool,
}

impl ProcessHooks {
    pub fn new(counters: CounterArea) -> Self {
        Self { counters, hooks: Vec::new(), free_code: Vec::new(), counts_atomically: false }
    }

    /// No thread may be running the function's first instructions. That holds while its module is being loaded.
    pub fn install(
        &mut self,
        stopped: StoppedThread,
        purpose: HookPurpose,
        address: Address,
        size: u64,
    ) -> Result<EntryPatchKind> {
        let size = if size > LONGEST_FUNCTION { 0 } else { size };
        let code = stopped.memory.read(address, size as usize + PATCH_LOOKAHEAD)?;
        let entry = FunctionEntry::examine(&code, address, size).context("it does not start with an instruction")?;
        let (slot, patch) = self.slot_for(stopped, &entry)?;
        let (trampoline, bytes) = Trampoline::build(slot, &entry, self.counters.condition_for(&purpose))?;
        stopped.memory.write(slot, &bytes)?;
        let hook = Hook { purpose, entry: address, kind: entry.kind, trampoline, original: code[..patch.len()].into() };
        if self.counts_atomically {
            make_atomic(&hook, stopped.memory)?;
        }
        stopped.memory.write(address, &patch)?;
        self.hooks.push(hook);
        Ok(entry.kind)
    }

    /// Returns the address for a trampoline, and the patch that leads to it.
    fn slot_for(&mut self, stopped: StoppedThread, entry: &FunctionEntry) -> Result<(Address, Vec<u8>)> {
        const WITHIN_REACH: u64 = 1 << 30;
        let is_usable =
            |free: &Range<Address>| !free.is_empty() && free.start.0.abs_diff(entry.address.0) < WITHIN_REACH;
        let index = match self.free_code.iter().position(is_usable) {
            Some(index) => index,
            None => {
                let start = stopped.map_code_near(entry.address, CODE_REGION_SIZE)?;
                self.free_code.push(start..start.offset(CODE_REGION_SIZE as i64));
                self.free_code.len() - 1
            }
        };
        let slot = self.free_code[index].start;
        self.free_code[index].start = slot.offset(Trampoline::SIZE as i64);
        Ok((slot, entry.patch(slot).context("no memory is free near its code")?))
    }

    /// This must be called before the process's second thread runs.
    pub fn count_atomically(&mut self, memory: &ProcessMemory) -> io::Result<()> {
        if !std::mem::replace(&mut self.counts_atomically, true) {
            self.hooks.iter().try_for_each(|hook| make_atomic(hook, memory))?;
        }
        Ok(())
    }

    pub fn forget_within(&mut self, unmapped: &Range<Address>) {
        self.hooks.retain(|hook| !unmapped.contains(&hook.entry));
    }

    /// Puts the program's own bytes back. The trampolines stay, since a signal handler may still return into one.
    pub fn remove(&self, memory: &ProcessMemory, mapped: &[Range<Address>]) -> io::Result<()> {
        CounterKind::ALL
            .into_iter()
            .try_for_each(|kind| memory.set_word(self.counters.counter(kind).limit(), Counter::NO_LIMIT))?;
        // One function can have two hooks, and the later one has saved the earlier one's patch.
        let mut hooks = self.hooks.iter().rev().filter(|hook| mapped.iter().any(|range| range.contains(&hook.entry)));
        hooks.try_for_each(|hook| memory.write(hook.entry, &hook.original))
    }

    pub fn with_trampoline_at(&self, pc: Address) -> Option<&Hook> {
        self.hooks.iter().find(|hook| hook.trampoline.code.contains(&pc))
    }

    /// The hook whose trap a thread at `pc` has just run.
    pub fn with_trap_before(&self, pc: Address) -> Option<&Hook> {
        self.hooks.iter().find(|hook| hook.kind != EntryPatchKind::Jump && hook.entry.offset(1) == pc)
    }
}

fn make_atomic(hook: &Hook, memory: &ProcessMemory) -> io::Result<()> {
    hook.trampoline.lock_prefixes.iter().try_for_each(|&prefix| memory.write(prefix, &[LOCK_PREFIX]))
}
