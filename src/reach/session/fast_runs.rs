//! The session's part in `fast-continue`: it answers the debugger, and watches the program while that runs alone.

use super::ReachSession;
use crate::arch::patching::HOOKS_DRIVER;
use crate::arch::registers::UserRegisters;
use crate::debugger::gdb_fast_continue::{SessionDescription, as_usual, keeps_breakpoints_at_detach, leaving, saying};
use crate::linux::memory::ProcessMemory;
use crate::linux::signals::SignalNumber;
use crate::linux::wait::ChildTermination;
use crate::linux::{Address, Pid, procfs};
use crate::reach::agent::{Event, ProcessField};
use crate::reach::fast_continue::{CarriedBreakpoints, ChannelEvent, close_gates};
use crate::reach::hand_over::{DebuggerHandOver, FastRun};
use crate::reach::place_patches::LoadedModule;
use crate::reach::program::kernel_symbol;
use crate::reach::rearm::rearm;
use crate::reach::trigger::{MetTrigger, Trigger};
use crate::reach::watcher::{ProgramId, WatchState};
use anyhow::{Context, Result, anyhow, ensure};
use std::time::{Duration, Instant};

/// A debugger that has not detached by then has met an error.
const LONGEST_DETACH: Duration = Duration::from_secs(30);

impl ReachSession<'_> {
    /// The process that runs alone for `fast-continue`.
    pub(super) fn fast_running(&self) -> Option<Pid> {
        if let WatchState::FastRun(process) = self.watcher.state { Some(process) } else { None }
    }

    pub(super) fn attend_fast_continue(&mut self) {
        let Some((id, mut hand_over)) = self.hand_over.take_if(|_| self.gathering.is_none()) else { return };
        match hand_over.channel.as_mut().and_then(|channel| channel.next_event()) {
            Some(ChannelEvent::Request(description)) => self.answer_debugger(id, &mut hand_over, &description),
            Some(ChannelEvent::Key(SignalNumber::QUIT)) => self.is_stop_requested = true,
            Some(ChannelEvent::Key(_)) => self.interrupt_fast_run(id, Trigger::Request),
            Some(ChannelEvent::Abandoned) => self.end_fast_run(&mut hand_over),
            None if self.fast_running().is_some() => self.look_at_fast_run(id, &mut hand_over),
            None if matches!(self.watcher.state, WatchState::Met(..)) => {}
            None if hand_over.fast_run.as_ref().is_some_and(|run| run.since.elapsed() > LONGEST_DETACH) => {
                self.end_fast_run(&mut hand_over)
            }
            None => {}
        }
        self.hand_over = Some((id, hand_over));
    }

    pub(super) fn interrupt_fast_run(&mut self, id: ProgramId, trigger: Trigger) {
        if let Some(process) = self.fast_running() {
            self.watcher.state = WatchState::Met(id, MetTrigger::of_job(trigger, process));
        }
    }

    pub(super) fn end_fast_run(&mut self, hand_over: &mut DebuggerHandOver) {
        hand_over.fast_run = None;
        if self.fast_running().is_some() {
            self.watcher.end_search_at(&Trigger::Resumption);
        }
        self.watcher.debugged = Some(hand_over.process());
        // A process that has ended needs none of this.
        if let Ok(memory) = ProcessMemory::open(hand_over.process().main_thread()) {
            let _ = hand_over.agent.is_in(&memory).then(|| hand_over.agent.stop_fast_run(&memory));
        }
    }

    fn look_at_fast_run(&mut self, id: ProgramId, hand_over: &mut DebuggerHandOver) {
        let process = hand_over.process();
        if hand_over.is_process_alive() {
            if hand_over.has_terminal() && procfs::is_suspended(process) {
                self.watcher.search.notices.reads_terminal();
                self.interrupt_fast_run(id, Trigger::Resumption);
            }
            return;
        }
        let has_new_program = ProcessMemory::open(process.main_thread()).is_ok_and(|memory| memory.is_alive());
        let news = match self.program_end.filter(|_| process == self.launched) {
            Some(ChildTermination::Exited(0)) => "exited normally".into(),
            Some(ChildTermination::Exited(code)) => format!("exited with code {code}"),
            Some(ChildTermination::Killed(signal)) => format!("was ended by {signal}"),
            None if has_new_program => "has started another program, which runs on".into(),
            None if process == self.launched => return,
            None => "has ended".into(),
        };
        self.end_fast_run(hand_over);
        hand_over.answer(|_| Ok(saying(&format!("[Process {process} {news}]"))));
    }

    fn answer_debugger(&mut self, id: ProgramId, hand_over: &mut DebuggerHandOver, description: &SessionDescription) {
        let process = hand_over.process();
        let is_attached = procfs::tracer_of(process).is_some();
        if hand_over.fast_run.is_some() && !is_attached {
            return self.begin_fast_run(id, hand_over, description);
        }
        self.end_fast_run(hand_over);
        if let Some(last_step) = hand_over.step_after_retest(description) {
            return hand_over.answer(|_| Ok(last_step));
        }
        if description.threads.is_empty() {
            let advice = if hand_over.is_process_alive() {
                format!(" To debug it again, type `attach {process}`.")
            } else {
                String::new()
            };
            return hand_over.answer(|_| Ok(saying(&format!("The program is not being run.{advice}"))));
        }
        let plan = match is_attached && hand_over.is_process_alive() {
            true => self.prepare_to_leave(id, hand_over, description),
            false => Err(anyhow!("this is not the program that dbgprof has started")),
        };
        match plan {
            Ok(moves) => hand_over.answer(|scripts| leaving(&moves, scripts)),
            Err(reason) => {
                self.end_fast_run(hand_over);
                hand_over.answer(|_| Ok(as_usual(&format!("{reason:#}"))));
            }
        }
    }

    /// Returns the address to which the debugger is to move each thread, so that none runs on before dbgprof has it.
    fn prepare_to_leave(
        &mut self,
        id: ProgramId,
        hand_over: &mut DebuggerHandOver,
        description: &SessionDescription,
    ) -> Result<Vec<(u64, u64)>> {
        let (process, agent) = (hand_over.process(), hand_over.agent);
        let memory = ProcessMemory::open(process.main_thread())?;
        ensure!(agent.get(&memory, ProcessField::HasDeviceException)? == 0, "a kernel has raised a device exception");
        ensure!(!description.is_in_call, "a thread is in a function that the debugger has called");
        ensure!(
            HOOKS_DRIVER || !self.debugs_gpu(process, process.main_thread()),
            "on Arm, dbgprof cannot hold the launches while cuda-gdb detaches"
        );
        let modules = LoadedModule::all_in(process, process.main_thread(), &mut self.watcher.search);
        let symbol_in = |field| kernel_symbol(&memory, Address(agent.get(&memory, field).ok()?));
        let launched: Vec<_> =
            [ProcessField::ReachedSymbol, ProcessField::LastSymbol].into_iter().filter_map(symbol_in).collect();
        let carried =
            CarriedBreakpoints::of(&description.breakpoints, &modules, &launched).map_err(anyhow::Error::msg)?;
        let keeps_breakpoints = !self.debugs_gpu(process, process.main_thread())
            || keeps_breakpoints_at_detach(&self.settings.debugger.version);
        ensure!(
            keeps_breakpoints || carried.numbers().is_empty(),
            "before version 12.9, cuda-gdb can delete all breakpoints when it detaches"
        );

        let thread = |values: &Vec<u64>| {
            Some((
                *values.first()?,
                UserRegisters::from_debugger(values[1..].try_into().ok()?, |at| memory.word(at).ok()),
            ))
        };
        let threads: Vec<_> =
            description.threads.iter().map(thread).collect::<Option<_>>().context("its threads cannot be read")?;
        let hooked = self.watcher.programs.get_mut(&id).context("the program has ended")?.own_entry(&memory)?;
        let (leaving, moves) = if hooked.hooks.has_launch_hooks() {
            let seen =
                description.stopped_threads.iter().filter_map(|seen| threads.iter().find(|(number, _)| number == seen));
            let (all, seen): (Vec<_>, Vec<_>) =
                (threads.iter().map(|thread| thread.1).collect(), seen.map(|thread| thread.1).collect());
            close_gates(hooked, process, &carried, &all, &seen)?;
            (None, Vec::new())
        } else {
            let parked = threads
                .iter()
                .map(|(number, registers)| (registers.for_resuming(), description.stopped_threads.contains(number)));
            let leaving = hand_over.parked().park_for_detach(parked.collect())?;
            let moves = threads.iter().zip(leaving.slots()).map(|(&(number, _), slot)| (number, slot.0)).collect();
            (Some(leaving), moves)
        };
        hand_over.fast_run = Some(FastRun { carried, leaving, since: Instant::now() });
        Ok(moves)
    }

    fn begin_fast_run(&mut self, id: ProgramId, hand_over: &mut DebuggerHandOver, description: &SessionDescription) {
        let (process, agent) = (hand_over.process(), hand_over.agent);
        let Some(FastRun { carried, leaving, since }) = &mut hand_over.fast_run else { return };
        for number in carried.forget_all_but(&description.breakpoints) {
            self.watcher.search.notices.breakpoint_was_deleted(number);
        }
        let armed = rearm(&mut self.watcher, id, process, leaving.as_ref().map(|_| &*carried)).and_then(|()| {
            let (memory, program) = (ProcessMemory::open(process.main_thread())?, &self.watcher.programs[&id]);
            carried.give_ignore_counts(agent, &memory)?;
            agent.start_fast_run(&memory)?;
            program.mailbox.arm();
            let hooks = &program.hooked(&memory)?.hooks;
            let resumption = |pc, has_seen_breakpoint| {
                hooks.copy_of_overwritten(pc).or(hooks.past_places_at(pc).filter(|_| has_seen_breakpoint))
            };
            leaving
                .as_ref()
                .map_or(Ok(()), |leaving| leaving.redirect(resumption, agent.event(Event::DebuggerHasLeft, 0)))?;
            Ok(agent.set(&memory, ProcessField::IsPaused, 0)?)
        });
        *since = Instant::now();
        self.watcher.debugged = None;
        self.watcher.state = WatchState::FastRun(process);
        match armed {
            Ok(()) => *leaving = None,
            Err(error) if ProcessMemory::open(process.main_thread()).is_ok_and(|memory| memory.is_alive()) => {
                self.watcher.search.notices.falls_back_to_traps(&error);
                self.interrupt_fast_run(id, Trigger::Resumption);
            }
            Err(_) => {}
        }
    }
}
