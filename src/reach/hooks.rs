//! The patches that dbgprof has put into one process.

use super::agent::{AgentTest, Counter, Event, PlacedAgent, WITH_STREAM_PER_THREAD};
use super::code_space::CodeSpace;
use super::module_sites::{FunctionPurpose, HookPurpose};
use super::remote_call::{ProcessAccess, is_gone};
use crate::arch::patching::{
    FunctionEntry, JUMP_RANGE, JumpSite, PATCH_LOOKAHEAD, SyscallEvents, SyscallSite, Trampoline,
};
use crate::arch::registers::WORD;
use crate::linux::Address;
use crate::linux::memory::ProcessMemory;
use anyhow::{Context, Result, bail};
use std::io;
use std::ops::Range;

/// A longer function is not read, and only its first instruction is overwritten.
const LONGEST_FUNCTION: u64 = 16 << 20;
const NO_ROOM: &str = "no memory is free where a jump from its first bytes could lead";

#[derive(Clone)]
pub struct Hook {
    pub purpose: HookPurpose,
    /// Where a thread is put that the debugger takes from this hook: at the function's start, or after the system call.
    pub place: Address,
    pub trampoline: Trampoline,
    jump: JumpSite,
}

/// A process that forks hands a copy of these to its child, as it does with its memory.
#[derive(Clone)]
pub struct ProcessHooks {
    pub agent: PlacedAgent,
    hooks: Vec<Hook>,
    space: CodeSpace,
}

impl ProcessHooks {
    pub fn new(agent: PlacedAgent) -> Self {
        Self { agent, hooks: Vec::new(), space: CodeSpace::default() }
    }

    /// No thread may be running the function's first instructions. That holds while its module is being loaded. Of two
    /// functions that follow each other, the second must be patched first.
    pub fn patch_function(
        &mut self,
        process: &mut ProcessAccess,
        purpose: &FunctionPurpose,
        address: Address,
        size: u64,
    ) -> Result<()> {
        let size = if size > LONGEST_FUNCTION { 0 } else { size };
        let code = process.memory.read(address, size as usize + PATCH_LOOKAHEAD)?;
        for entry in FunctionEntry::examine(&code, address, size)? {
            let Some(at) = self.reserve(process, &entry.jump, Trampoline::size_for_function(&entry))? else { continue };
            let reporting = |event, number| Trampoline::reporting(at, &entry, self.agent.event(event, number));
            let built = match purpose {
                FunctionPurpose::Counted(function) => {
                    let counter = if function.launches_kernel { Counter::StubLaunches } else { Counter::Calls };
                    Trampoline::counting(at, &entry, self.agent.counting(counter))
                }
                FunctionPurpose::Launch(call) => {
                    let per_thread = if call.has_stream_per_thread() { WITH_STREAM_PER_THREAD } else { 0 };
                    reporting(Event::KernelIsLaunched, call.form as i32 | per_thread)
                }
                FunctionPurpose::Instantiate => reporting(Event::GraphIsInstantiated, 0),
                FunctionPurpose::EndGpuWork => reporting(Event::GpuWorkEnds, 0),
                FunctionPurpose::Exit => reporting(Event::ExitIsCalled, 0),
                FunctionPurpose::AbortJob => reporting(Event::JobIsAborted, 0),
                FunctionPurpose::FatalPanic => reporting(Event::GoPanicIsFatal, 0),
                FunctionPurpose::Unload => reporting(Event::ModuleIsUnloaded, 0),
                FunctionPurpose::Loader => reporting(Event::LibrariesChange, 0),
                FunctionPurpose::ReadVariable => reporting(Event::VariableIsRead, 0),
                FunctionPurpose::TestTerminal => reporting(Event::TerminalIsTested, 0),
                FunctionPurpose::Write(call) => reporting(Event::WriteIsCalled, call.number() as i32),
            }?;
            return self.install(process, HookPurpose::Function(purpose.clone()), address, entry.jump, built);
        }
        bail!(NO_ROOM)
    }

    pub fn patch_system_call(&mut self, process: &mut ProcessAccess, site: &SyscallSite, start: Address) -> Result<()> {
        let jump = site.jump_at(start);
        // A debugger or the program itself may have patched the place already.
        if process.memory.read(start, jump.original_bytes().len())? != jump.original_bytes() {
            bail!("its code differs from its file");
        }
        let at = self.reserve(process, &jump, Trampoline::size_for_syscall(site))?.context(NO_ROOM)?;
        let starts_child = site.number.filter(|call| site.is_number_certain && call.starts_thread_or_fork());
        let events = SyscallEvents {
            before: self.agent.event(Event::SystemCallBegins, 0),
            in_child: starts_child.map(|call| self.agent.event(Event::ChildStarts, call.number() as i32)),
        };
        let built = Trampoline::for_syscall(at, (site, start), events)?;
        self.install(process, HookPurpose::SystemCall(site.number), site.end_at(start), jump, built)
    }

    /// `room` is as [`BranchTargets::room_at`](crate::arch::patching::BranchTargets::room_at) gives it. Of two places near each other, the second must be
    /// patched first. With `may_be_running`, as few instructions as can be are overwritten.
    pub fn patch_place(
        &mut self,
        process: &mut ProcessAccess,
        place: Address,
        room: usize,
        test: &AgentTest,
        may_be_running: bool,
    ) -> Result<()> {
        if self
            .hooks
            .iter()
            .any(|hook| ![hook.place, hook.jump.address].contains(&place) && hook.trampoline.copy_of(place).is_some())
        {
            bail!("dbgprof has moved the code at {:#x} for a hook of its own", place.0);
        }
        let (mut ways, test_bytes) =
            (FunctionEntry::ways_at(&process.memory.read(place, PATCH_LOOKAHEAD)?, place, room), test.bytes(None));
        if may_be_running {
            ways.reverse();
        }
        for way in ways {
            let code_size = Trampoline::size_for_function(&way) + WORD as u64;
            let at = match self.reserve(process, &way.jump, code_size + test_bytes.len() as u64) {
                Ok(Some(at)) => at,
                Err(error) if is_gone(&error) => return Err(error),
                // No memory can be mapped while the debugger has the process.
                Ok(None) | Err(_) => continue,
            };
            let test_at = Address((at.0 + code_size) / WORD as u64 * WORD as u64);
            // What an instruction refers to can be out of reach from there.
            let Ok((mut trampoline, bytes)) =
                Trampoline::at_place(at, &way, self.agent.event(Event::PlaceIsPassed, 0), test_at)
            else {
                continue;
            };
            trampoline.code.end = at.offset((code_size as usize + test_bytes.len()) as i64);
            process.memory.write(test_at, &test_bytes)?;
            return self.install(process, HookPurpose::Place(test.decision), place, way.jump, (trampoline, bytes));
        }
        bail!("no jump fits at {:#x}", place.0)
    }

    /// Maps memory for later trampolines of the code around this address.
    pub fn make_room_near(&mut self, process: &mut ProcessAccess, code: Address) -> Result<()> {
        const NEAR: u64 = JUMP_RANGE / 2;
        let targets = [Address(code.0.saturating_sub(NEAR))..=Address(code.0 + NEAR)];
        self.space.reserve(process, (code, &targets), WORD as u64).map(drop)
    }

    /// The loader puts the libraries side by side below itself, and CUDA's can fill more than a short jump spans. Memory that is
    /// mapped before then leaves a gap in which the small libraries land, such as the C library, all within reach of it.
    pub fn keep_room_for_libraries(&mut self, process: &mut ProcessAccess) -> Result<()> {
        const LARGEST_LIBRARIES: u64 = 1 << 30;
        if JUMP_RANGE >= LARGEST_LIBRARIES {
            return Ok(());
        }
        self.make_room_near(process, self.agent.start().offset(-(JUMP_RANGE as i64) * 3 / 4))
    }

    pub fn has_launch_hooks(&self) -> bool {
        self.hooks.iter().any(|hook| hook.purpose.is_launch())
    }

    /// Drops the hooks of places and of counted functions, which must have been removed.
    pub fn forget_target(&mut self) {
        let is_of_target = |hook: &mut Hook| {
            matches!(hook.purpose, HookPurpose::Place(_) | HookPurpose::Function(FunctionPurpose::Counted(_)))
        };
        for hook in self.hooks.extract_if(.., is_of_target).filter(|hook| matches!(hook.purpose, HookPurpose::Place(_)))
        {
            self.space.give_back(hook.trampoline.code);
        }
    }

    /// Where a thread that stands at a place goes on without its tests.
    pub fn past_places_at(&self, pc: Address) -> Option<Address> {
        let first = self.hooks.iter().find(|hook| hook.place == pc && matches!(hook.purpose, HookPurpose::Place(_)))?;
        first.trampoline.copy_of(pc)
    }

    fn reserve(&mut self, process: &mut ProcessAccess, jump: &JumpSite, size: u64) -> Result<Option<Address>> {
        let overwritten = jump.overwritten();
        let is_in_the_way =
            |shared: Range<Address>| shared.start.max(overwritten.start) < shared.end.min(overwritten.end);
        if self.hooks.iter().any(|hook| is_in_the_way(hook.jump.shared_bytes())) {
            return Ok(None);
        }
        self.space.reserve(process, (jump.address, &jump.targets()), size)
    }

    fn install(
        &mut self,
        process: &ProcessAccess,
        purpose: HookPurpose,
        place: Address,
        jump: JumpSite,
        (trampoline, bytes): (Trampoline, Vec<u8>),
    ) -> Result<()> {
        process.memory.write(trampoline.code.start, &bytes)?;
        process.memory.write(jump.address, &jump.patch(trampoline.code.start).context(NO_ROOM)?)?;
        self.hooks.push(Hook { purpose, place, trampoline, jump });
        Ok(())
    }

    pub fn forget_within(&mut self, unmapped: &Range<Address>) {
        self.hooks.retain(|hook| !unmapped.contains(&hook.jump.address));
    }

    /// Puts the program's own bytes back, unless the hook `stays`. All threads must be stopped. The trampolines remain,
    /// since a signal handler may still return into one.
    pub fn remove(&self, memory: &ProcessMemory, stays: impl Fn(&HookPurpose) -> bool) -> io::Result<()> {
        // One place can have two hooks, and the later one has saved the earlier one's patch.
        for hook in self.hooks.iter().rev().filter(|hook| !stays(&hook.purpose)) {
            // The module may be gone, if the loader has not said so yet.
            let found = memory.read(hook.jump.address, hook.jump.original_bytes().len()).ok();
            if found == hook.jump.patch(hook.trampoline.code.start) {
                memory.write(hook.jump.address, hook.jump.original_bytes())?;
            }
        }
        Ok(())
    }

    /// Undoes [`Self::remove`]. All threads must be stopped, and none may go on inside a patch.
    pub fn restore(&self, memory: &ProcessMemory, is_wanted: impl Fn(&HookPurpose) -> bool) -> io::Result<()> {
        for Hook { jump, trampoline, .. } in self.hooks.iter().filter(|hook| is_wanted(&hook.purpose)) {
            let is_unpatched = memory
                .read(jump.address, jump.original_bytes().len())
                .is_ok_and(|found| found == jump.original_bytes());
            if let Some(patch) = jump.patch(trampoline.code.start).filter(|_| is_unpatched) {
                memory.write(jump.address, &patch)?;
            }
        }
        Ok(())
    }

    /// Where a thread must go on that stands between two instructions which a patch has replaced.
    pub fn copy_of_overwritten(&self, pc: Address) -> Option<Address> {
        let hook = self.hooks.iter().find(|hook| hook.jump.address != pc && hook.jump.overwritten().contains(&pc))?;
        hook.trampoline.copy_of(pc)
    }

    pub fn with_trampoline_at(&self, pc: Address) -> Option<&Hook> {
        self.hooks.iter().find(|hook| hook.trampoline.code.contains(&pc))
    }

    /// The place in the program's own code at which a thread with this program counter stands. `None` while the thread is
    /// doing dbgprof's work.
    pub fn in_program(&self, pc: Address) -> Option<Address> {
        if let Some(hook) = self.with_trampoline_at(pc) {
            return hook.trampoline.origin_of(pc);
        }
        let patch = self.hooks.iter().find(|hook| hook.jump.overwritten().contains(&pc));
        (!self.agent.contains(pc)).then_some(patch.map_or(pc, |hook| hook.jump.address))
    }
}
