//! Hooks the modules of one process as they are loaded.

use super::agent::{AgentTest, Decision, PlacedAgent, ProcessField};
use super::hooks::ProcessHooks;
use super::kernel_tests::KernelBreakpoint;
use super::module_sites::{FunctionPurpose, FunctionSite, ModuleSites};
use super::names::FittingFunction;
use super::notices::Notices;
use super::place_patches::LoadedModule;
use super::places::TargetPlaces;
use super::remote_call::{ProcessAccess, is_gone};
use super::search::TriggerSearch;
use super::settings::ReachSettings;
use super::terminal::gets_terminals_signals;
use crate::cuda::driver::is_driver_file;
use crate::cuda::variables::are_launches_blocking;
use crate::host::environment_of;
use crate::linux::procfs::{self, MemoryMapping};
use crate::linux::{Address, ElfAddress, Pid, Tid};
use crate::platform::is_same_file;
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

/// The name after `--at` fits several functions of the program's executable, or the condition cannot be tested there.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongTarget(String);

/// Which triggers a process can meet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scrutiny {
    /// It is of another rank. It is followed only to see what it starts.
    NoTrigger,
    /// Shells and launchers are not searched for the name after `--at`.
    AllButName,
    AllTriggers,
    /// It is the user's command itself, so a name that fits several of its functions is an error.
    OwnCommand,
}

#[derive(Clone)]
pub struct HookedProcess {
    pub hooks: ProcessHooks,
    /// What the executable has of that name. It takes precedence over libraries and other kernels.
    pub in_executable: Option<FittingFunction>,
    pub draining_calls: Option<[Address; 2]>,
    /// What its modules have of the line, the inlined calls or the condition.
    pub places: Vec<Rc<TargetPlaces>>,
    /// From the first `fast-continue` on, these are looked for in place of the target.
    pub kernel_breakpoints: Option<Vec<KernelBreakpoint>>,
    pub has_unhooked_driver: bool,
    scrutiny: Scrutiny,
    executable: PathBuf,
    /// The modules that have something of interest.
    modules: Vec<MemoryMapping>,
    /// Go's runtime handles every crash itself, and would pass some on to a handler that it finds.
    is_go: bool,
}

/// The modules of interest that have come and gone.
pub struct ModuleChanges {
    loaded: Vec<(MemoryMapping, Rc<ModuleSites>)>,
    unloaded: Vec<MemoryMapping>,
    /// The process has nothing but its executable.
    pub is_static: bool,
}

impl ModuleChanges {
    pub fn is_empty(&self) -> bool {
        self.loaded.is_empty() && self.unloaded.is_empty()
    }
}

impl HookedProcess {
    pub fn new(process: &ProcessAccess, agent: PlacedAgent, scrutiny: Scrutiny) -> Self {
        Self {
            hooks: ProcessHooks::new(agent),
            in_executable: None,
            draining_calls: None,
            places: Vec::new(),
            kernel_breakpoints: None,
            has_unhooked_driver: false,
            scrutiny,
            executable: procfs::executable(process.pid, process.thread).unwrap_or_default(),
            modules: Vec::new(),
            is_go: false,
        }
    }

    pub fn is_searched(&self) -> bool {
        self.scrutiny >= Scrutiny::AllTriggers && self.kernel_breakpoints.is_none()
    }

    pub fn find_changes(&self, process: &ProcessAccess, search: &mut TriggerSearch) -> ModuleChanges {
        let mut mappings = procfs::mappings(process.pid, process.thread);
        mappings.retain(|mapping| mapping.is_code && mapping.inode != 0);
        mappings.sort_by_key(|mapping| mapping.path != self.executable);
        let mut loaded = Vec::new();
        for mapping in mappings.iter().filter(|mapping| !is_among(mapping, &self.modules)) {
            let Some(module) = search.module(mapping, process.thread, mapping.path == self.executable) else {
                continue;
            };
            let has_name = module.functions.iter().any(|site| site.purpose.counted_function().is_some());
            let has_places = self.is_searched() && !search.places_in(&module).is_empty();
            if self.is_searched() && !has_name && !has_places && !module.was_searched_for_near_names.replace(true) {
                search.notices.searched(&module);
            }
            if module.cannot_name_kernels() {
                search.notices.note_unreadable_driver();
            }
            if module.is_of_interest() || has_places {
                loaded.push((mapping.clone(), module));
            }
        }
        ModuleChanges {
            loaded,
            unloaded: self.modules.iter().filter(|old| !is_among(old, &mappings)).cloned().collect(),
            is_static: mappings.iter().all(|mapping| mapping.path == self.executable),
        }
    }

    /// The only error that is not about the process's end is a [`WrongTarget`].
    pub fn apply(
        &mut self,
        changes: ModuleChanges,
        process: &mut ProcessAccess,
        search: &mut TriggerSearch,
    ) -> Result<()> {
        for old in &changes.unloaded {
            self.hooks.forget_within(&old.range);
            self.modules.retain(|known| known != old);
            if old.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libpython")) {
                self.hooks.agent.set(&process.memory, ProcessField::PythonThreadState, 0)?;
            }
        }
        for (mapping, module) in changes.loaded {
            self.modules.push(mapping.clone());
            let file_range = mapping.offset..mapping.offset + (mapping.range.end.0 - mapping.range.start.0);
            let Some(start) = module.image.address_of_mapping(file_range) else { continue };
            let loaded = |address: ElfAddress| mapping.range.start.offset(address.0.wrapping_sub(start.0) as i64);
            let in_mapping = |address: ElfAddress| Some(loaded(address)).filter(|at| mapping.range.contains(at));
            self.is_go |= module.is_go;
            // A function's patch can move that of a system call, but not the other way round.
            let has_system_calls = self.hook_system_calls(process, &mut search.notices, &module, in_mapping)?;
            self.hook_functions(process, search, &module, in_mapping)?;
            self.hook_places(process, search, &module, &mapping)?;
            if module.is_unhooked_driver() {
                self.has_unhooked_driver = true;
                search.notices.unhooked_driver();
            } else if is_driver_file(&module.name()) {
                self.make_room_for_gates(process)?;
            }
            self.inform_agent(process, search, &module, has_system_calls && module.makes_system_calls, loaded)?;
            self.draining_calls = module.draining_calls.map(|calls| calls.map(loaded)).or(self.draining_calls);
        }
        Ok(())
    }

    /// Returns whether the module has such places, and all have been patched.
    fn hook_system_calls(
        &mut self,
        process: &mut ProcessAccess,
        notices: &mut Notices,
        module: &ModuleSites,
        in_mapping: impl Fn(ElfAddress) -> Option<Address>,
    ) -> Result<bool> {
        let mut patched = 0;
        for site in &module.system_calls {
            let Some(start) = in_mapping(site.start) else { continue };
            match self.hooks.patch_system_call(process, site, start) {
                Ok(()) => patched += 1,
                Err(error) if is_gone(&error) => return Err(error),
                Err(error) => notices.cannot_patch(module, &error),
            }
        }
        Ok(patched > 0 && patched == module.system_calls.len())
    }

    fn hook_functions(
        &mut self,
        process: &mut ProcessAccess,
        search: &mut TriggerSearch,
        module: &Rc<ModuleSites>,
        in_mapping: impl Fn(ElfAddress) -> Option<Address>,
    ) -> Result<()> {
        let has_inlined_calls = self.is_searched() && !search.places_in(module).on_host.is_empty();
        let TriggerSearch { settings, notices, .. } = search;
        let has_condition = settings.target.as_ref().is_some_and(|target| target.condition.is_some());
        let wanted = module.functions.iter().filter(|site| self.wants(site, settings));
        let sites: Vec<_> = wanted.filter_map(|site| Some((site, in_mapping(site.address)?))).collect();
        let counted = || sites.iter().rev().filter_map(|(site, _)| site.purpose.counted_function());
        if module.path == self.executable {
            let candidates: BTreeSet<_> = counted().map(|function| function.name.candidate.as_str()).collect();
            if self.scrutiny == Scrutiny::OwnCommand && candidates.len() > 1 {
                return Err(WrongTarget(notices.ambiguity(&candidates)).into());
            }
            self.in_executable = self.in_executable.take().or(counted().next().cloned());
        }
        if counted().map(|function| &function.symbol).collect::<BTreeSet<_>>().len() < counted().count() {
            notices.several_source_files(module);
        }
        counted().for_each(|function| notices.found(&function.name, Some(module)));
        for &(site, address) in &sites {
            let function = site.purpose.counted_function();
            if let Some((function, obstacle)) = function.and_then(|function| Some((function, function.obstacle?))) {
                notices.cannot_count(function, &obstacle);
                continue;
            }
            // Only the head of such a function counts, and that has been inlined.
            let is_split_off = |function: &FittingFunction| function.symbol.contains(".part.") && has_inlined_calls;
            if function.is_some_and(|function| has_condition || is_split_off(function)) {
                continue;
            }
            match (self.hooks.patch_function(process, &site.purpose, address, site.size), function) {
                (Err(error), _) if is_gone(&error) => return Err(error),
                (Err(error), Some(function)) => notices.cannot_count(function, &error),
                (Err(error), None) => notices.cannot_patch(module, &error),
                (Ok(()), _) => {}
            }
        }
        Ok(())
    }

    fn hook_places(
        &mut self,
        process: &mut ProcessAccess,
        search: &mut TriggerSearch,
        module: &Rc<ModuleSites>,
        mapping: &MemoryMapping,
    ) -> Result<()> {
        let is_executable = module.path == self.executable;
        let is_shadowed = !is_executable && self.in_executable.as_ref().is_some_and(|own| !own.name.is_template());
        let Some(places) =
            (self.is_searched() && !is_shadowed).then(|| search.places_in(module)).filter(|places| !places.is_empty())
        else {
            return Ok(());
        };
        if let Some(mistake) = &places.mistake {
            let text = search.notices.mistake_in_condition(module, mistake);
            if is_executable && self.scrutiny == Scrutiny::OwnCommand {
                return Err(WrongTarget(text).into());
            }
            search.notices.say(text);
            return Ok(());
        }
        search.notices.found_places(&places);
        self.places.push(places.clone());
        let all = LoadedModule::all_in(process.pid, process.thread, search);
        let Some(loaded) = all.iter().find(|loaded| loaded.mapping.range == mapping.range) else { return Ok(()) };
        let here = places.on_host.iter().filter(|(address, _)| mapping.range.contains(&loaded.address_of(*address)));
        let tests = here.map(|(address, condition)| {
            let test = loaded.test_for(condition, None, &all);
            (*address, if test.decision == Decision::Certain { test } else { test.uncounted() })
        });
        for unpatched in loaded.patch_places(&mut self.hooks, process, tests.collect(), false)? {
            let at_entry = unpatched.function.map(|entry| vec![(entry, AgentTest::for_traps())]);
            match at_entry.map(|entry| loaded.patch_places(&mut self.hooks, process, entry, false)).transpose()? {
                Some(failed) if failed.is_empty() => search.notices.needs_traps(&unpatched.error),
                _ => search.notices.cannot_patch(module, &unpatched.error),
            }
        }
        Ok(())
    }

    /// With a driver, `fast-continue` patches its places while the debugger still has the process. There is room near the libraries.
    fn make_room_for_gates(&mut self, process: &mut ProcessAccess) -> Result<()> {
        let mappings = procfs::mappings(process.pid, process.thread);
        let code = mappings.iter().find(|mapping| mapping.is_code && mapping.path == self.executable);
        code.map_or(Ok(()), |code| self.hooks.make_room_near(process, code.range.start))
    }

    /// From now on the agent tests these in place of the target.
    pub fn carry(&mut self, process: &ProcessAccess, breakpoints: &[KernelBreakpoint]) -> Result<()> {
        self.hooks.forget_target();
        self.kernel_breakpoints = Some(breakpoints.into());
        Ok(self.hooks.agent.set(&process.memory, ProcessField::CountsKernels, (!breakpoints.is_empty()).into())?)
    }

    fn counts_kernels(&self, settings: &ReachSettings) -> bool {
        if let Some(breakpoints) = &self.kernel_breakpoints {
            return !breakpoints.is_empty();
        }
        settings.target.is_some()
            && self.is_searched()
            && self.in_executable.as_ref().is_none_or(|own| own.launches_kernel)
    }

    fn wants(&self, site: &FunctionSite, settings: &ReachSettings) -> bool {
        // The progress of every rank counts.
        let is_watched = self.scrutiny > Scrutiny::NoTrigger || settings.stall.is_some();
        match &site.purpose {
            // A library can have instances of a template that the executable has other instances of.
            FunctionPurpose::Counted(function) => {
                self.is_searched()
                    && self
                        .in_executable
                        .as_ref()
                        .is_none_or(|own| function.name.is_template() && function.name.candidate == own.name.candidate)
            }
            FunctionPurpose::Launch(_) | FunctionPurpose::Instantiate | FunctionPurpose::Unload => {
                self.counts_kernels(settings) || (is_watched && settings.watches_launches())
            }
            FunctionPurpose::ReadVariable | FunctionPurpose::TestTerminal | FunctionPurpose::Write(_) => is_watched,
            FunctionPurpose::EndGpuWork
            | FunctionPurpose::Exit
            | FunctionPurpose::AbortJob
            | FunctionPurpose::FatalPanic => self.scrutiny > Scrutiny::NoTrigger,
            FunctionPurpose::Loader => true,
        }
    }

    /// Turns on the parts of the agent for which the module has brought what they need.
    fn inform_agent(
        &self,
        process: &ProcessAccess,
        search: &TriggerSearch,
        module: &ModuleSites,
        has_system_calls: bool,
        loaded: impl Fn(ElfAddress) -> Address,
    ) -> Result<()> {
        let set = |field, value: u64| self.hooks.agent.set(&process.memory, field, value);
        let (settings, has_triggers) = (search.settings, self.scrutiny > Scrutiny::NoTrigger);
        // Lines that go elsewhere are not the user's to wait for, and writing them one by one would only slow the program. They
        // are progress all the same.
        let awaits_line = has_triggers && settings.after_output.is_some() && is_held_back_output(process.thread);
        let wants_lines = awaits_line || settings.stall.is_some();
        set(ProcessField::CountsKernels, self.counts_kernels(settings).into())?;
        for &(field, address) in &module.agent_fields {
            if wants_lines || !matches!(field, ProcessField::PythonThreadState) {
                set(field, loaded(address).0)?;
            }
        }
        if let Some((flags, bit)) = module.line_buffering.filter(|_| wants_lines) {
            process.memory.set_word(loaded(flags), process.memory.word(loaded(flags))? | bit)?;
        }
        if !has_system_calls {
            return Ok(());
        }
        set(ProcessField::WantsLines, wants_lines.into())?;
        // The handler can be hidden from the program only where the agent sees it ask.
        if module.reports(libc::SYS_rt_sigaction) {
            set(ProcessField::CatchesCrashes, (has_triggers && !self.is_go).into())?;
            set(ProcessField::HidesQuitKey, gets_terminals_signals(process.pid).into())?;
        }
        // The driver neither waits nor dumps a core if it is told to do both.
        let environment = environment_of(process.pid, process.thread);
        if has_triggers && settings.watches_kernels() && !environment.dumps_gpu_core && module.reports(libc::SYS_write)
        {
            set(ProcessField::CatchesDeviceExceptions, 1)?;
            set(ProcessField::HasBlockingLaunches, are_launches_blocking(&environment.speed_variables).into())?;
        }
        let sees_new_threads =
            module.system_calls.iter().any(|site| site.number.is_some_and(|call| call.starts_thread_or_fork()));
        if !sees_new_threads && !module.name().starts_with("libpthread") {
            set(ProcessField::HasThreads, 1)?;
        }
        Ok(())
    }
}

/// A mapping stays the same module when its file is deleted, or when the program splits it with `mprotect`.
fn is_among(mapping: &MemoryMapping, others: &[MemoryMapping]) -> bool {
    others.iter().any(|other| {
        other.inode == mapping.inode && other.range.start < mapping.range.end && mapping.range.start < other.range.end
    })
}

/// Whether the thread's standard output is dbgprof's, and is no terminal.
fn is_held_back_output(thread: Tid) -> bool {
    !std::io::IsTerminal::is_terminal(&std::io::stdout())
        && is_same_file(format!("/proc/{thread}/fd/1"), "/proc/self/fd/1")
}

pub fn has_driver(process: Pid, thread: Tid) -> bool {
    let mappings = procfs::mappings(process, thread);
    mappings.iter().filter_map(|mapping| mapping.path.file_name()).any(|name| is_driver_file(&name.to_string_lossy()))
}
