//! Follows one debugger from tick to tick, and records what has changed in it.

use super::addresses::GdbAddresses;
use super::breakpoint_list::GdbBreakpointLayout;
use super::breakpoint_log::BreakpointLog;
use super::command_stack::commands_on_stack;
use super::memory::{GdbMemory, halves};
use super::missed_commands::MissedCommandDetector;
use super::stepping::SteppingCommandReader;
use crate::debugger::gdb_command_text::{CommandKind, kind_of, listed_text, machine_command_in};
use crate::debugger::gdb_internals::{INPUT_COUNTERS, linux_signal};
use crate::linux::scheduling::cpu_time;
use crate::linux::{Address, memory};
use crate::recording::{
    CommandChange, Micros, ObservedCommand, Record, SignalNumber, StopSignalChange, ThreadState, WaitKind,
};
use crate::sample::output::SamplerSharedState;
use crate::sample::stacks::SampledThread;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Reading the list of breakpoints takes at most one part in this many of the wall time.
const LIST_TIME_DIVISOR: u32 = 100;

pub struct DebuggerStateReader {
    main_thread: Arc<SampledThread>,
    stack_start: Address,
    /// Another thread finds them, so that no tick is delayed.
    addresses: Arc<OnceLock<Option<GdbAddresses>>>,
    /// The counters that readline has where it is a library of its own. It is `None` until gdb has first waited for input.
    readline_counters: Option<Vec<Address>>,
    stepping: SteppingCommandReader,
    /// What was last recorded. It is `None` before the first record.
    recorded: Option<Option<ObservedCommand>>,
    /// The latest command, and what tells it from the next one with the same text.
    latest: Option<(ObservedCommand, u64)>,
    layout: Option<GdbBreakpointLayout>,
    list_due: Instant,
    breakpoints: BreakpointLog,
    stop_signal: Option<SignalNumber>,
    missed_commands: MissedCommandDetector,
    output: Arc<SamplerSharedState>,
}

impl DebuggerStateReader {
    pub fn new(main_thread: Arc<SampledThread>, stack_start: Address, output: Arc<SamplerSharedState>) -> Self {
        let addresses = Arc::new(OnceLock::new());
        let (found, thread) = (addresses.clone(), main_thread.clone());
        // Without that thread the debugger's state stays unknown, as that of any other debugger does.
        let _ = std::thread::Builder::new()
            .name("gdb-symbols".into())
            .spawn(move || _ = found.set(GdbAddresses::of(&thread)));
        Self {
            main_thread,
            stack_start,
            addresses,
            readline_counters: None,
            stepping: SteppingCommandReader::default(),
            recorded: None,
            latest: None,
            layout: None,
            list_due: output.start,
            breakpoints: BreakpointLog::default(),
            stop_signal: None,
            missed_commands: MissedCommandDetector::default(),
            output,
        }
    }

    /// `state` is that of the debugger's main thread at this tick.
    pub fn read(&mut self, now: Instant, state: ThreadState) {
        let (addresses, at) = (self.addresses.clone(), self.output.time_of(now));
        let Some(Some(addresses)) = addresses.get() else { return };
        let command = if state == ThreadState::Asleep(WaitKind::User) {
            self.find_readline();
            None
        } else {
            self.command(addresses)
        };
        if let Some(stops) = addresses.stop_counter.and_then(|counter| self.memory().word(counter))
            && self.missed_commands.finds_first(stops, command.as_ref())
        {
            self.output.send(Record::MissedCommand(at));
        }
        if self.recorded.as_ref() != Some(&command) {
            self.output.send(Record::Command(CommandChange { at, command: command.clone() }));
            self.recorded = Some(command);
        }
        self.read_stop_signal(addresses, at);
        if now >= self.list_due {
            let (memory, began, cpu_time_before) = (self.memory(), Instant::now(), cpu_time());
            self.layout = self
                .layout
                .or_else(|| GdbBreakpointLayout::find(memory, &addresses.breakpoint_list, addresses.is_cuda_gdb));
            if let Some(enabled) = self.layout.and_then(|layout| layout.read(memory, at)) {
                self.breakpoints.update(enabled, at);
            }
            self.list_due = began + cpu_time().saturating_sub(cpu_time_before) * LIST_TIME_DIVISOR;
        }
        self.breakpoints.record_if_due(at).into_iter().for_each(|record| self.output.send(record));
    }

    /// The serial number of the latest command that was seen.
    pub fn latest_serial(&self) -> Option<u64> {
        self.latest.as_ref().map(|(command, _)| command.serial)
    }

    /// Whether the debugger's command or one of its breakpoints makes it single-step the program.
    pub fn may_single_step(&self) -> bool {
        let command =
            self.recorded.iter().flatten().flat_map(|command| [&command.text].into_iter().chain(&command.nested));
        command.map(|text| kind_of(text)).any(|kind| kind == CommandKind::Step)
            || self.breakpoints.has_single_stepping_entry()
    }

    /// Records what is still unwritten, when the debugger or the sampling has ended.
    pub fn finish(mut self, now: Instant) {
        self.breakpoints.record().into_iter().for_each(|record| self.output.send(record));
        if self.recorded.flatten().is_some() {
            self.output.send(Record::Command(CommandChange { at: self.output.time_of(now), command: None }));
        }
    }

    fn memory(&self) -> GdbMemory {
        GdbMemory(self.main_thread.tid)
    }

    fn find_readline(&mut self) {
        self.readline_counters.get_or_insert_with(|| {
            let mappings = self.main_thread.address_space.regions(self.main_thread.tid);
            let readline = mappings.files().filter(|file| file.name.starts_with("libreadline"));
            readline.flat_map(|file| INPUT_COUNTERS.map(|name| file.export(name))).flatten().collect()
        });
    }

    fn command(&mut self, addresses: &GdbAddresses) -> Option<ObservedCommand> {
        let (memory, on_stack) = (self.memory(), commands_on_stack(&self.main_thread, self.stack_start, addresses));
        let texts: Vec<_> = on_stack
            .iter()
            .map(|command| listed_text(machine_command_in(&command.text).unwrap_or(&command.text)))
            .collect();
        let outer =
            texts.iter().position(|text| kind_of(text) != CommandKind::Container).or(texts.len().checked_sub(1));
        let stepping = self.stepping.command(memory, addresses.selected_thread, self.stack_start);
        let is_stepping = stepping.as_ref().is_some_and(|stepping| !stepping.is_finished);
        // A stepping command is finished a moment before gdb prints the stop, which is part of its time.
        let current = self.recorded.as_ref().and_then(Option::as_ref);
        let text = match outer {
            // At a prompt, the command that has led to a stop is no longer on the stack when a hook of that stop runs.
            Some(outer) if on_stack[outer].is_in_stop => {
                let resuming = current.filter(|current| kind_of(&current.text).runs_program());
                resuming.map_or(stepping.map_or("continue", |stepping| stepping.name), |current| &current.text).into()
            }
            Some(outer) => texts[outer].clone(),
            None if is_stepping => stepping?.name.into(),
            None => {
                return current.filter(|current| stepping.is_some() && kind_of(&current.text).runs_program()).cloned();
            }
        };
        let (kind, is_in_stop) = (kind_of(&text), on_stack.iter().any(|command| command.is_in_stop));
        let latest = self.latest.as_ref().filter(|(latest, _)| latest.text == text);
        let identity = match latest {
            Some((_, identity)) if kind.runs_program() && !is_stepping && !is_in_stop => *identity,
            // gdb counts a stop before it runs the stop's hooks.
            _ if kind.runs_program() => addresses
                .stop_counter
                .and_then(|counter| memory.word(counter))
                .unwrap_or(0)
                .wrapping_sub(is_in_stop.into()),
            _ => {
                let counters = addresses.input_counters.iter().chain(self.readline_counters.iter().flatten());
                let read = |&counter| memory::read_array(memory.0, counter).map_or(0, u32::from_ne_bytes);
                // A command that runs a script moves the counters itself.
                let input: u64 = counters.map(read).map(u64::from).sum();
                on_stack[outer?].callers.wrapping_add(if kind == CommandKind::Container { 0 } else { input })
            }
        };
        // The same command can only come back after the prompt if the user has given it again.
        let is_same = latest.is_some_and(|(_, known)| *known == identity) && (current.is_some() || kind.runs_program());
        let serial = self.latest.as_ref().map_or(0, |(latest, _)| latest.serial + u64::from(!is_same));
        let known_place = latest.filter(|_| is_same).and_then(|(latest, _)| latest.place.clone());
        let place =
            (is_stepping && kind == CommandKind::Step).then(|| self.stepping.place(memory)).flatten().or(known_place);
        let nested = texts.last().filter(|last| **last != text).cloned();
        let command = ObservedCommand { serial, text, nested, place };
        self.latest = Some((command.clone(), identity));
        Some(command)
    }

    fn read_stop_signal(&mut self, addresses: &GdbAddresses, at: Micros) {
        const STOPPED: i32 = 1;
        let event = addresses.latest_event.map(|event| self.memory().words(event, 2));
        let Some(&[kind, value]) = event.as_deref() else { return };
        let signal =
            linux_signal(value as u32).filter(|&signal| halves(kind)[0] == STOPPED && signal != SignalNumber::TRAP);
        if std::mem::replace(&mut self.stop_signal, signal) != signal {
            self.output.send(Record::StopSignal(StopSignalChange { at, signal }));
        }
    }
}
