//! One traced process: hooks its modules as they are loaded, and answers its threads when they stop in a hook.

use super::hooks::{CounterArea, CounterKind, Hook, ProcessHooks};
use super::kernel_handles::KernelHandles;
use super::memory::ProcessMemory;
use super::module_sites::{HookPurpose, HookSite, ModuleSites, ReadableDriver};
use super::names::{FittingFunction, FittingName};
use super::notices::{Notices, TargetCount};
use super::remote_call::{StoppedThread, is_gone};
use super::settings::ReachSettings;
use super::trigger::Trigger;
use crate::arch::patching::{Counter, EntryPatchKind, Notification};
use crate::arch::registers::UserRegisters;
use crate::cpp_names::without_template_arguments;
use crate::cuda::driver::is_driver_file;
use crate::cuda::handles::{KernelLaunchCall, StreamArgument};
use crate::debugger::gdb_hand_over::StreamToDrain;
use crate::linux::procfs::{self, MemoryMapping};
use crate::linux::tracing::TracedThread;
use crate::linux::{Address, ElfAddress, Pid};
use crate::sample::read_kernel_symbol;
use anyhow::{Context, Result};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

/// What all processes of the tree share.
pub struct TriggerSearch<'s> {
    pub settings: &'s ReachSettings,
    pub notices: Notices<'s>,
    /// No line has matched `--after-output` yet.
    pub awaits_output: bool,
    modules: HashMap<(u64, PathBuf), Option<Rc<ModuleSites>>>,
}

impl<'s> TriggerSearch<'s> {
    pub fn new(settings: &'s ReachSettings) -> Self {
        Self {
            settings,
            notices: Notices::new(settings),
            awaits_output: settings.after_output.is_some(),
            modules: HashMap::new(),
        }
    }

    fn module(&mut self, mapping: &MemoryMapping, is_executable: bool) -> Option<Rc<ModuleSites>> {
        let entry = self.modules.entry((mapping.inode, mapping.path.clone()));
        entry.or_insert_with(|| ModuleSites::of(mapping, is_executable, self.settings).map(Rc::new)).clone()
    }
}

/// The name after `--at` fits several functions of the program's executable.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct AmbiguousName(String);

/// What a thread does after dbgprof has answered its notification.
pub enum NotificationOutcome {
    GoesOn,
    /// It is about to write output that must be read.
    Writes,
    /// It has come after the wanted call, and waits for the thread that made that call.
    Overshot,
    Met(Trigger),
}

#[derive(Clone)]
pub struct HookedProcess {
    pub hooks: ProcessHooks,
    /// Some output does not pass a hook, so every system call must be looked at.
    pub writes_directly: bool,
    /// Shells and launchers are not searched for the name after `--at`.
    is_searched: bool,
    executable: PathBuf,
    mappings: Vec<MemoryMapping>,
    /// What the executable has of that name. It takes precedence over libraries and other kernels.
    in_executable: Option<FittingFunction>,
    driver: Option<ReadableDriver<Address>>,
    handles: KernelHandles,
    /// The driver has launched the kernel. It sees every launch, and a stub sees none where it was inlined.
    is_counted_in_driver: bool,
    /// The counts at which counting started, in the order of [`CounterKind::OF_THE_TARGET`].
    uncounted: [u64; 3],
}

impl HookedProcess {
    /// Hooks a process that has just called `execve`. With `refuses_ambiguity`, that is an error instead of a notice.
    pub fn new(
        stopped: StoppedThread,
        search: &mut TriggerSearch,
        is_searched: bool,
        refuses_ambiguity: bool,
    ) -> Result<Self> {
        let mut process = Self {
            hooks: ProcessHooks::new(CounterArea::map(stopped)?),
            writes_directly: false,
            is_searched,
            executable: procfs::executable(stopped.process, stopped.thread.0).unwrap_or_default(),
            mappings: Vec::new(),
            in_executable: None,
            driver: None,
            handles: KernelHandles::default(),
            is_counted_in_driver: false,
            uncounted: [0; 3],
        };
        process.set_limits(stopped.memory, search)?;
        process.hook_new_modules(stopped, search, refuses_ambiguity)?;
        if is_searched && process.mappings.iter().all(|mapping| mapping.path == process.executable) {
            search.notices.report_unknown_name();
        }
        Ok(process)
    }

    /// Starts counting from now on, unless a line of output is still awaited.
    pub fn set_limits(&mut self, memory: &ProcessMemory, search: &TriggerSearch) -> Result<()> {
        let limit_of = |kind| self.hooks.counters.counter(kind).limit();
        let stop_at_each = |stops: bool| if stops { 0 } else { Counter::NO_LIMIT };
        memory.set_word(limit_of(CounterKind::Writes), stop_at_each(search.awaits_output))?;
        memory.set_word(limit_of(CounterKind::DriverMessages), stop_at_each(search.settings.debugs_kernels()))?;
        for (kind, uncounted) in CounterKind::OF_THE_TARGET.into_iter().zip(&mut self.uncounted) {
            *uncounted = memory.word(self.hooks.counters.counter(kind).0)?;
            let is_replaced = kind == CounterKind::StubLaunches && self.is_counted_in_driver;
            let target = search.settings.target.as_ref().filter(|_| !search.awaits_output && !is_replaced);
            memory.set_word(
                limit_of(kind),
                target.map_or(Counter::NO_LIMIT, |target| uncounted.saturating_add(target.hit.get() - 1)),
            )?;
        }
        Ok(())
    }

    pub fn count(&self, memory: &ProcessMemory) -> Option<TargetCount> {
        let counts = CounterKind::OF_THE_TARGET.into_iter().zip(self.uncounted).filter_map(|(kind, uncounted)| {
            let [events, limit] = memory.words(self.hooks.counters.counter(kind).0).ok()?;
            (limit != Counter::NO_LIMIT).then_some(TargetCount {
                events: events.saturating_sub(uncounted),
                are_launches: kind != CounterKind::Calls,
            })
        });
        let is_kernel = self.in_executable.as_ref().is_some_and(|own| own.launches_kernel);
        counts.max_by_key(|count| (count.events, count.are_launches == is_kernel))
    }

    fn hook_new_modules(
        &mut self,
        stopped: StoppedThread,
        search: &mut TriggerSearch,
        refuses_ambiguity: bool,
    ) -> Result<()> {
        let mut mappings = procfs::mappings(stopped.process, stopped.thread.0);
        mappings.retain(|mapping| mapping.is_code && mapping.inode != 0);
        mappings.sort_by_key(|mapping| mapping.path != self.executable);
        // A mapping stays the same module when its file is deleted, or when the program splits it with `mprotect`.
        let is_among = |mapping: &MemoryMapping, others: &[MemoryMapping]| {
            others.iter().any(|other| {
                other.inode == mapping.inode
                    && other.range.start < mapping.range.end
                    && mapping.range.start < other.range.end
            })
        };
        let earlier = std::mem::replace(&mut self.mappings, mappings.clone());
        earlier.iter().filter(|old| !is_among(old, &mappings)).for_each(|old| self.hooks.forget_within(&old.range));
        for mapping in mappings.iter().filter(|mapping| !is_among(mapping, &earlier)) {
            if let Some(module) = search.module(mapping, mapping.path == self.executable) {
                self.hook_module(stopped, search, (&module, mapping), refuses_ambiguity)?;
            }
        }
        Ok(())
    }

    fn hook_module(
        &mut self,
        stopped: StoppedThread,
        search: &mut TriggerSearch,
        (module, mapping): (&ModuleSites, &MemoryMapping),
        refuses_ambiguity: bool,
    ) -> Result<()> {
        let file_range = mapping.offset..mapping.offset + (mapping.range.end.0 - mapping.range.start.0);
        let Some(start) = module.image.address_of_mapping(file_range) else { return Ok(()) };
        let loaded = |address: ElfAddress| mapping.range.start.offset(address.0.wrapping_sub(start.0) as i64);
        let sites: Vec<_> = module
            .sites
            .iter()
            .filter(|site| self.wants(site) && mapping.range.contains(&loaded(site.address)))
            .collect();
        let counted = || sites.iter().filter_map(|site| site.purpose.counted_function());
        let candidates: BTreeSet<_> = counted().map(|function| function.name.candidate.as_str()).collect();
        if module.path == self.executable {
            if refuses_ambiguity && candidates.len() > 1 {
                return Err(AmbiguousName(search.notices.ambiguity(&candidates)).into());
            }
            self.in_executable = self.in_executable.take().or(counted().next().cloned());
        }
        let symbols: Vec<_> = counted().map(|function| &function.symbol).collect();
        if symbols.iter().collect::<BTreeSet<_>>().len() < symbols.len() {
            search.notices.several_source_files(module);
        }
        if candidates.is_empty() && self.is_searched {
            search.notices.searched(module);
        }
        for site in &sites {
            self.hook_site(stopped, &mut search.notices, module, site, loaded(site.address))?;
        }
        self.writes_directly |= module.writes_directly;
        match module.driver {
            Some(ReadableDriver { layout, draining_calls }) => {
                self.driver =
                    Some(ReadableDriver { layout, draining_calls: draining_calls.map(|calls| calls.map(loaded)) });
            }
            None if is_driver_file(&module.name()) => search.notices.note_unreadable_driver(),
            None => {}
        }
        Ok(())
    }

    fn wants(&self, site: &HookSite) -> bool {
        match &site.purpose {
            // A library can have instances of a template that the executable has other instances of.
            HookPurpose::Counted(function) => {
                self.is_searched
                    && self
                        .in_executable
                        .as_ref()
                        .is_none_or(|own| function.name.is_template() && function.name.candidate == own.name.candidate)
            }
            HookPurpose::Launch(_) | HookPurpose::Unload => {
                self.is_searched && self.in_executable.as_ref().is_none_or(|own| own.launches_kernel)
            }
            HookPurpose::Loader { .. } | HookPurpose::Write | HookPurpose::WriteOfVectors => true,
        }
    }

    fn hook_site(
        &mut self,
        stopped: StoppedThread,
        notices: &mut Notices,
        module: &ModuleSites,
        site: &HookSite,
        address: Address,
    ) -> Result<()> {
        let function = site.purpose.counted_function();
        if let Some(function) = function {
            notices.found(&function.name, Some(module));
            if function.is_resolver {
                notices.cannot_count(
                    function,
                    &"its code is chosen when the program starts (it is a GNU indirect function)",
                );
                return Ok(());
            }
        }
        match (self.hooks.install(stopped, site.purpose.clone(), address, site.size), function) {
            (Err(error), _) if is_gone(&error) => return Err(error),
            (Err(error), Some(function)) => notices.cannot_count(function, &error),
            (Err(error), None) => {
                notices.say(format!("cannot patch {}, so the trigger may be missed: {error:#}", module.name()))
            }
            (Ok(kind), Some(function)) => {
                let trap = if let EntryPatchKind::Trap(reason) = kind { Some(reason) } else { None };
                notices.warn_about(function, trap, !function.launches_kernel && module.has_inlined_calls(function));
            }
            (Ok(_), None) => {}
        }
        Ok(())
    }

    /// Answers a thread that stands at the hook's notification, and leaves it before the function's first instruction.
    pub fn answer(
        &mut self,
        stopped: StoppedThread,
        search: &mut TriggerSearch,
        hook: &Hook,
        at_signal: UserRegisters,
    ) -> Result<NotificationOutcome> {
        let StoppedThread { thread, memory, .. } = stopped;
        let Notification { counter, earlier_events, signal_mask, registers } =
            Notification::from_stack(at_signal, memory.words(at_signal.sp())?);
        thread.set_signal_mask(signal_mask)?;
        thread.set_registers(&registers.at(hook.trampoline.displaced_at))?;
        let kind = self.hooks.counters.kind_of(counter).context("a thread stopped at an unknown counter")?;
        let limit = memory.word(counter.limit())?;
        Ok(match (&hook.purpose, kind) {
            (HookPurpose::Loader { state }, _) => {
                if state.is_none_or(|state| memory.word(hook.entry.offset(state)).is_ok_and(|word| word as u32 == 0)) {
                    self.hook_new_modules(stopped, search, false)?;
                    if self.is_searched {
                        search.notices.report_unknown_name();
                    }
                }
                NotificationOutcome::GoesOn
            }
            (HookPurpose::Write | HookPurpose::WriteOfVectors, _) => NotificationOutcome::Writes,
            (HookPurpose::Unload, _) => self.handles.clear(memory).map(|()| NotificationOutcome::GoesOn)?,
            (HookPurpose::Launch(call), CounterKind::UnknownHandles) => {
                self.learn_handle(memory, search, call.handle_in(registers.arguments()))?;
                thread.set_registers(&registers.at(hook.trampoline.code.start))?;
                NotificationOutcome::GoesOn
            }
            _ if earlier_events < limit => NotificationOutcome::GoesOn,
            _ if earlier_events > limit => NotificationOutcome::Overshot,
            (HookPurpose::Launch(call), _) => NotificationOutcome::Met(Trigger::Launch {
                kernel: self
                    .kernel_symbol(memory, call.handle_in(registers.arguments()))
                    .context("the kernel has lost its name")?,
                host_symbol: call.name.into(),
                earlier_work: self.stream_of(memory, call, &registers),
            }),
            (HookPurpose::Counted(function), _) => NotificationOutcome::Met(match function.symbol.clone() {
                host_symbol if function.launches_kernel => {
                    Trigger::Launch { kernel: function.name.name.clone(), host_symbol, earlier_work: None }
                }
                symbol => Trigger::Call { symbol },
            }),
        })
    }

    fn kernel_symbol(&self, memory: &ProcessMemory, handle: u64) -> Option<String> {
        read_kernel_symbol(Address(handle), self.driver?.layout, |at, buffer| {
            std::io::Read::read(&mut &memory.read(at, buffer.len()).ok()?[..], buffer).ok()
        })
    }

    fn learn_handle(&mut self, memory: &ProcessMemory, search: &mut TriggerSearch, handle: u64) -> Result<()> {
        let (symbol, pattern) =
            (self.kernel_symbol(memory, handle), search.settings.target.as_ref().map(|target| &target.pattern));
        let name = pattern.zip(symbol.as_deref()).and_then(|(pattern, symbol)| FittingName::of(pattern, symbol));
        let name = name.filter(|name| {
            self.in_executable
                .as_ref()
                .is_none_or(|own| without_template_arguments(&name.name) == without_template_arguments(&own.name.name))
        });
        match (&name, &symbol) {
            (Some(name), _) => {
                search.notices.found(name, None);
                self.is_counted_in_driver = true;
                memory.set_word(self.hooks.counters.counter(CounterKind::StubLaunches).limit(), Counter::NO_LIMIT)?;
            }
            (None, Some(symbol)) => search.notices.other_kernel_launched(symbol),
            (None, None) => {}
        }
        Ok(self.handles.add(memory, self.hooks.counters.handle_table(), Address(handle), name.is_some())?)
    }

    fn stream_of(
        &self,
        memory: &ProcessMemory,
        call: &KernelLaunchCall,
        registers: &UserRegisters,
    ) -> Option<StreamToDrain> {
        let [is_capturing, synchronize] = self.driver?.draining_calls?.map(|address| address.0);
        let given = memory.word(match call.stream {
            StreamArgument::OnStack(offset) => registers.sp().offset(offset),
            StreamArgument::InConfiguration(offset) => Address(registers.arguments()[0]).offset(offset),
        });
        Some(StreamToDrain { stream: call.meaning_of(given.ok()?), is_capturing, synchronize })
    }
}

pub fn has_driver(process: Pid, thread: TracedThread) -> bool {
    let mappings = procfs::mappings(process, thread.0);
    mappings.iter().filter_map(|mapping| mapping.path.file_name()).any(|name| is_driver_file(&name.to_string_lossy()))
}
