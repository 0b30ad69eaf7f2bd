//! One program that a process has started with `execve`, together with the forks of that process.

use super::agent::{AgentTest, Decision, Mailbox, PlacedAgent, ProcessField, Question, Request, TargetCount};
use super::hooks::Hook;
use super::kernel_tests::{compiled_for_kernel, give_tests_to_agent};
use super::module_sites::{FunctionPurpose, HookPurpose};
use super::names::FittingName;
use super::place_patches::LoadedModule;
use super::process::{HookedProcess, Scrutiny};
use super::remote_call::ProcessAccess;
use super::search::TriggerSearch;
use super::settings::CountedTarget;
use super::trigger::Trigger;
use crate::arch::patching::{HOOKS_DRIVER, SavedRegisters};
use crate::arch::registers::UserRegisters;
use crate::cpp_names::{identifier, without_template_arguments};
use crate::cuda::handles::{LONGEST_SYMBOL, is_symbol};
use crate::debugger::gdb_hand_over::StreamToDrain;
use crate::host::environment_of;
use crate::launchers::ProgramRole;
use crate::linux::memory::ProcessMemory;
use crate::linux::{Address, Pid, procfs};
use anyhow::{Context, Result};

pub struct WatchedProgram {
    /// The process that started it.
    pub pid: Pid,
    pub mailbox: Mailbox,
    pub agent: PlacedAgent,
    pub rank: Option<u32>,
    pub role: ProgramRole,
    pub may_meet_trigger: bool,
    /// Each process has the index of its entry in its own memory. So a fork goes on using its parent's entry, and whichever
    /// of the two loads a library first gets a copy.
    processes: Vec<HookedProcess>,
}

impl WatchedProgram {
    /// The process must have just called `execve`.
    pub fn start(process: &mut ProcessAccess, search: &mut TriggerSearch, is_own_command: bool) -> Result<Self> {
        let settings = search.settings;
        let rank = environment_of(process.pid, process.thread).rank;
        let role = ProgramRole::of(&procfs::executable(process.pid, process.thread).unwrap_or_default());
        let may_meet_trigger = settings.rank.is_none_or(|wanted| rank == Some(wanted));
        let scrutiny = match role {
            _ if !may_meet_trigger => Scrutiny::NoTrigger,
            ProgramRole::Wrapper | ProgramRole::JobLauncher => Scrutiny::AllButName,
            ProgramRole::Program if is_own_command => Scrutiny::OwnCommand,
            ProgramRole::Program => Scrutiny::AllTriggers,
        };
        let (agent, mailbox) = PlacedAgent::install(process, settings)?;
        let mut hooked = HookedProcess::new(process, agent, scrutiny);
        hooked.hooks.keep_room_for_libraries(process)?;
        let changes = hooked.find_changes(process, search);
        let is_static = changes.is_static;
        hooked.apply(changes, process, search)?;
        if is_static && hooked.is_searched() {
            search.notices.report_unknown_name();
        }
        Ok(Self { pid: process.pid, mailbox, agent, rank, role, may_meet_trigger, processes: vec![hooked] })
    }

    fn index_of(&self, memory: &ProcessMemory) -> Result<usize> {
        let index = self.agent.get(memory, ProcessField::HookList)? as usize;
        (index < self.processes.len()).then_some(index).context("the program has overwritten dbgprof's memory")
    }

    pub fn hooked(&self, memory: &ProcessMemory) -> Result<&HookedProcess> {
        Ok(&self.processes[self.index_of(memory)?])
    }

    /// The process's entry, which no other process uses.
    pub fn own_entry(&mut self, memory: &ProcessMemory) -> Result<&mut HookedProcess> {
        let mut index = self.index_of(memory)?;
        if self.agent.get(memory, ProcessField::HasForked)? != 0 {
            self.processes.push(self.processes[index].clone());
            index = self.processes.len() - 1;
            self.agent.set(memory, ProcessField::HookList, index as u64)?;
            self.agent.set(memory, ProcessField::HasForked, 0)?;
        }
        Ok(&mut self.processes[index])
    }

    pub fn hook_new_libraries(&mut self, process: &mut ProcessAccess, search: &mut TriggerSearch) -> Result<()> {
        let changes = self.hooked(&process.memory)?.find_changes(process, search);
        if !changes.is_empty() {
            self.own_entry(&process.memory)?.apply(changes, process, search)?;
        }
        if self.hooked(&process.memory)?.is_searched() {
            search.notices.report_unknown_name();
        }
        Ok(())
    }

    /// Whether one of its processes may launch kernels that the agent does not see.
    pub fn has_unseen_launches(&self) -> bool {
        self.processes.iter().any(|process| process.has_unhooked_driver)
    }

    pub fn highest_count(&self) -> TargetCount {
        let is_kernel = self.processes[0].in_executable.as_ref().is_some_and(|own| own.launches_kernel);
        self.mailbox.counts().max_by_key(|count| (count.events, count.are_launches == is_kernel)).unwrap_or_default()
    }

    /// `first_test` is where the agent expects the address of the kernel's tests.
    pub fn is_kernel_counted(
        &self,
        process: &mut ProcessAccess,
        search: &mut TriggerSearch,
        symbol: Address,
        first_test: Address,
    ) -> Result<bool> {
        let hooked = self.hooked(&process.memory)?;
        let Some(symbol) = kernel_symbol(&process.memory, symbol) else { return Ok(false) };
        let (pid, thread, settings) = (process.pid, process.thread, search.settings);
        let tests: Vec<_> = match (&hooked.kernel_breakpoints, &settings.target) {
            (Some(breakpoints), _) => {
                let own = breakpoints.iter().filter(|breakpoint| breakpoint.identifier == identifier(&symbol));
                own.map(|breakpoint| breakpoint.test_for(&symbol, &LoadedModule::all_in(pid, thread, search))).collect()
            }
            (None, Some(target)) if is_target(&symbol, target, hooked, search) => {
                let modules =
                    target.condition.as_ref().map(|_| LoadedModule::all_in(pid, thread, search)).unwrap_or_default();
                let compiled = compiled_for_kernel(&symbol, target.condition.as_ref(), &modules);
                compiled.for_debugger.iter().for_each(|rest| search.notices.tested_on_gpu(rest));
                let test = AgentTest::without_addresses(&compiled, None);
                vec![if target.line.is_some() { test.if_reached() } else { test }]
            }
            (None, Some(target))
                if target.line.is_some() && settings.watches_kernels() && may_be_on_gpu(target, hooked) =>
            {
                vec![AgentTest::for_traps()]
            }
            _ => Vec::new(),
        };
        give_tests_to_agent(&tests, process, first_test)?;
        Ok(!tests.is_empty())
    }

    /// Returns the hook through which the thread has come to its agent, and the registers with which it would stand at that
    /// hook's place. `in_agent` are those that it has now.
    pub fn origin_of(
        &self,
        request: &Request,
        memory: &ProcessMemory,
        in_agent: &UserRegisters,
    ) -> Result<(&Hook, UserRegisters)> {
        let saved = SavedRegisters { at: request.saved_registers, words: memory.words(request.saved_registers)? };
        let hook = self.hooked(memory)?.hooks.with_trampoline_at(saved.return_address());
        let hook = hook.context("a thread has come from an unknown hook")?;
        let registers = saved.restored(in_agent, &hook.trampoline, hook.place);
        if request.question == Question::AboutToFail && matches!(hook.purpose, HookPurpose::SystemCall(_)) {
            return Ok((hook, registers.before_system_call()));
        }
        // The agent has written the line in the function's place.
        if matches!(hook.purpose, HookPurpose::Function(FunctionPurpose::Write(_))) && saved.result() >= 0 {
            return Ok((hook, registers.returned(|at| memory.word(at))?.with_result(saved.result() as u64)));
        }
        Ok((hook, registers))
    }

    /// The call, the launch or the place whose count has reached the limit, or whose breakpoint is hit.
    pub fn counted_trigger(
        &self,
        request: &Request,
        process: &ProcessAccess,
        target: Option<&CountedTarget>,
    ) -> Result<Trigger> {
        let hooked = self.hooked(&process.memory)?;
        let (hook, _) = self.origin_of(request, &process.memory, &UserRegisters::from_bytes([0; _]))?;
        let field = |field| self.agent.get(&process.memory, field);
        match &hook.purpose {
            &HookPurpose::Place(decision) => {
                let is_unmarked = decision != Decision::Traps && hooked.places.iter().any(|places| places.are_unmarked);
                Ok(Trigger::Breakpoint { place: hook.place, decision, is_unmarked })
            }
            // The arguments of a graph's kernels are not read.
            HookPurpose::Function(FunctionPurpose::Launch(call))
                if call.is_of_graph() && request.question == Question::BreakpointIsHit =>
            {
                Ok(Trigger::Breakpoint { place: hook.place, decision: Decision::Traps, is_unmarked: false })
            }
            HookPurpose::Function(FunctionPurpose::Launch(call)) => {
                let decision = match call.is_of_graph() {
                    true if target.is_some_and(|target| target.condition.is_some() || target.line.is_some()) => {
                        Decision::Traps
                    }
                    true => Decision::Certain,
                    false => Decision::from_repr(field(ProcessField::ReachedDecision)?)
                        .context("the program has overwritten dbgprof's memory")?,
                };
                let symbol = kernel_symbol(&process.memory, Address(field(ProcessField::ReachedSymbol)?));
                let stream = field(ProcessField::ReachedStream)?;
                let drain = |[is_capturing, synchronize]: [Address; 2]| StreamToDrain {
                    stream,
                    is_capturing: is_capturing.0,
                    synchronize: synchronize.0,
                };
                Ok(Trigger::Launch {
                    kernel: symbol.context("the kernel has lost its name")?,
                    host_symbol: call.name.into(),
                    earlier_work: hooked.draining_calls.map(drain),
                    launches_early: field(ProcessField::ReachedAfterFirst)?,
                    decision,
                })
            }
            HookPurpose::Function(FunctionPurpose::Counted(function)) if function.launches_kernel && HOOKS_DRIVER => {
                let host_symbol = function.symbol.clone();
                Ok(Trigger::Launch {
                    kernel: function.name.name.clone(),
                    host_symbol,
                    earlier_work: None,
                    launches_early: 0,
                    decision: Decision::Certain,
                })
            }
            HookPurpose::Function(FunctionPurpose::Counted(function)) => {
                Ok(Trigger::Call { symbol: function.symbol.clone() })
            }
            _ => anyhow::bail!("a thread has reached a limit in a hook that does not count"),
        }
    }
}

fn is_target(kernel: &str, target: &CountedTarget, hooked: &HookedProcess, search: &mut TriggerSearch) -> bool {
    if target.line.is_some() {
        return hooked
            .places
            .iter()
            .flat_map(|places| &places.kernels)
            .any(|known| identifier(known) == identifier(kernel));
    }
    let name = FittingName::of(&target.pattern, kernel).filter(|name| {
        let own = hooked.in_executable.as_ref();
        own.is_none_or(|own| without_template_arguments(&name.name) == without_template_arguments(&own.name.name))
    });
    match &name {
        Some(name) => search.notices.found(name, None),
        None => search.notices.other_kernel_launched(kernel),
    }
    name.is_some()
}

/// Whether the line can be in a function that any kernel calls, or in a kernel of which the host's debug info knows nothing.
fn may_be_on_gpu(target: &CountedTarget, hooked: &HookedProcess) -> bool {
    let is_for_gpu =
        target.line.as_ref().is_some_and(|line| [".cu", ".cuh", ".py"].iter().any(|end| line.file.ends_with(end)));
    hooked.places.iter().any(|places| places.may_be_on_gpu) || (hooked.places.is_empty() && is_for_gpu)
}

/// `None` if the memory does not look like a symbol, as when an old driver's handles have another layout.
pub fn kernel_symbol(memory: &ProcessMemory, at: Address) -> Option<String> {
    let symbol = String::from_utf8(memory.string(at, LONGEST_SYMBOL).ok()?).ok()?;
    is_symbol(&symbol).then_some(symbol)
}
