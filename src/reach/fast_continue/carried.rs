//! Turns the debugger's breakpoints into tests of the agent's.

use crate::conditions::{CompiledCondition, Condition, Scope};
use crate::cpp_names::{FunctionPattern, identifier, without_parameters};
use crate::debugger::breakpoint_listing::ListedBreakpoint;
use crate::linux::memory::ProcessMemory;
use crate::linux::{Address, ElfAddress};
use crate::reach::agent::{AgentTest, BREAKPOINT_SLOTS, Decision, PlacedAgent};
use crate::reach::hooks::ProcessHooks;
use crate::reach::kernel_tests::KernelBreakpoint;
use crate::reach::names::fitting_functions;
use crate::reach::place_patches::LoadedModule;
use crate::reach::remote_call::ProcessAccess;
use crate::recording::{BreakpointNumber, ObservedBreakpointKind};
use std::io;

const GONE: u64 = i64::MAX as u64;

#[derive(Default)]
pub struct CarriedBreakpoints {
    /// For each slot: the breakpoint, and its ignore count if the agent counts that down.
    slots: Vec<(BreakpointNumber, Option<u64>)>,
    on_host: Vec<(LoadedModule, Vec<(ElfAddress, AgentTest)>)>,
    pub in_kernels: Vec<KernelBreakpoint>,
}

impl CarriedBreakpoints {
    /// `launched` are symbols of kernels that the process is known to have launched. The error continues "because".
    pub fn of(listed: &[ListedBreakpoint], modules: &[LoadedModule], launched: &[String]) -> Result<Self, String> {
        let mut carried =
            Self { on_host: modules.iter().map(|module| (module.clone(), Vec::new())).collect(), ..Self::default() };
        for breakpoint in listed.iter().filter(|breakpoint| breakpoint.is_enabled) {
            let kind = match breakpoint.kind {
                ObservedBreakpointKind::HardwareWatchpoint | ObservedBreakpointKind::SoftwareWatchpoint => "watchpoint",
                ObservedBreakpointKind::Catchpoint => "catchpoint",
                _ => "breakpoint",
            };
            carried
                .add(breakpoint, modules, launched)
                .map_err(|reason| format!("{kind} {} {reason}", breakpoint.number.0))?;
        }
        carried.on_host.retain(|(_, places)| !places.is_empty());
        Ok(carried)
    }

    fn add(
        &mut self,
        breakpoint: &ListedBreakpoint,
        modules: &[LoadedModule],
        launched: &[String],
    ) -> Result<(), &'static str> {
        let slot = self.slots.len();
        match () {
            () if !breakpoint.is_plain => return Err("needs the debugger"),
            () if breakpoint.is_for_one_thread => return Err("is for one thread, which the debugger would forget"),
            () if slot == BREAKPOINT_SLOTS => return Err("is one more than dbgprof can carry"),
            () => {}
        }
        let condition = breakpoint
            .condition
            .as_deref()
            .map(Condition::parse)
            .transpose()
            .or(Err("has a condition that changes a value"))?;
        let (mut on_host, mut kernels) = (Vec::new(), Vec::from_iter(breakpoint.pending_location.clone()));
        for place in &breakpoint.places {
            let Some(index) = modules.iter().position(|module| module.mapping.range.contains(&Address(place.address)))
            else {
                kernels.extend(place.is_enabled.then(|| place.function.clone().unwrap_or_default()));
                continue;
            };
            let module = &modules[index];
            let address = ElfAddress(place.address.wrapping_sub(module.bias.0));
            let scope = Scope::at(&module.sites.image, module.sites.debug_entries(), address);
            if scope
                .functions()
                .map(|(symbol, _)| symbol)
                .chain(place.function.clone())
                .any(|symbol| module.sites.is_kernel(&symbol))
            {
                kernels.extend(place.function.clone());
                continue;
            }
            if !place.is_enabled {
                continue;
            }
            // The debugger stops where it cannot test a condition, and says why.
            let compile = |condition| {
                CompiledCondition::of(condition, &scope).unwrap_or_else(|_| CompiledCondition::none_of(condition))
            };
            on_host.push((
                index,
                address,
                module.test_for(&condition.as_ref().map(compile).unwrap_or_default(), Some(slot), modules),
            ));
        }
        if !kernels.is_empty() && breakpoint.ignore_count > 0 {
            return Err("ignores hits on the GPU, which are not launches");
        }
        kernels.dedup();
        for name in kernels {
            let name = without_parameters(name.strip_prefix("void ").unwrap_or(&name));
            if !is_kernel(identifier(name), modules, launched) {
                return Err(if breakpoint.is_pending {
                    "is pending"
                } else {
                    "is in neither a kernel nor a file of the program"
                });
            }
            let (identifier, is_template) = (identifier(name).into(), name.contains('<'));
            self.in_kernels.push(KernelBreakpoint { identifier, is_template, condition: condition.clone(), slot });
        }
        // Only one of the two can count the ignored hits.
        let is_certain = on_host.iter().all(|(.., test)| test.decision == Decision::Certain);
        for (index, address, mut test) in on_host {
            test.decision = if is_certain { Decision::Certain } else { Decision::ByDebugger };
            self.on_host[index].1.push((address, test));
        }
        self.slots.push((breakpoint.number, Some(breakpoint.ignore_count).filter(|&count| is_certain && count > 0)));
        Ok(())
    }

    pub fn patch(&self, hooks: &mut ProcessHooks, process: &mut ProcessAccess) -> anyhow::Result<()> {
        for (module, places) in &self.on_host {
            if let Some(unpatched) = module.patch_places(hooks, process, places.clone(), true)?.pop() {
                return Err(unpatched.error);
            }
        }
        Ok(())
    }

    /// cuda-gdb deletes a breakpoint on an address when it detaches. Returns the breakpoints that are gone.
    pub fn forget_all_but(&mut self, listed: &[ListedBreakpoint]) -> Vec<BreakpointNumber> {
        let gone = self.slots.iter_mut().filter(|(number, _)| listed.iter().all(|entry| entry.number != *number));
        // The agent ignores all their hits.
        let ignore_always = |(number, count): &mut (BreakpointNumber, Option<u64>)| {
            *count = Some(GONE);
            *number
        };
        gone.map(ignore_always).collect()
    }

    pub fn numbers(&self) -> Vec<BreakpointNumber> {
        self.slots.iter().filter(|(_, count)| *count != Some(GONE)).map(|&(number, _)| number).collect()
    }

    pub fn give_ignore_counts(&self, agent: PlacedAgent, memory: &ProcessMemory) -> io::Result<()> {
        let mut counts = self.slots.iter().map(|(_, count)| count.unwrap_or(0)).enumerate();
        counts.try_for_each(|(slot, count)| memory.set_word(agent.hits_to_ignore(slot), count))
    }

    /// What is left of those that the agent has counted down.
    pub fn ignore_counts(&self, agent: PlacedAgent, memory: &ProcessMemory) -> Vec<(BreakpointNumber, u64)> {
        let left = |(slot, &(number, count)): (usize, &(BreakpointNumber, Option<u64>))| {
            let left = memory.word(agent.hits_to_ignore(slot)).ok()?;
            Some((number, Some(left).filter(|&left| count.is_some_and(|count| left <= count)).or(count.map(|_| 0))?))
        };
        self.slots.iter().enumerate().filter(|(_, (_, count))| *count != Some(GONE)).filter_map(left).collect()
    }
}

fn is_kernel(name: &str, modules: &[LoadedModule], launched: &[String]) -> bool {
    let has_it = |module: &LoadedModule| {
        let functions =
            fitting_functions(&FunctionPattern::new(name), &module.sites.function_list(), &module.sites.image);
        functions.iter().any(|function| function.launches_kernel)
    };
    !name.is_empty()
        && (launched.iter().any(|symbol| identifier(symbol) == name)
            || modules.iter().filter(|module| module.sites.has_gpu_code()).any(has_it))
}
