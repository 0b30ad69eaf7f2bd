//! Starts the program, and waits for its trigger, for the debugger and for the program's end.

use super::hand_over::DebuggerHandOver;
use super::release::TreeRelease;
use super::settings::ReachSettings;
use super::terminal::UsersTerminal;
use super::tree::TracedTree;
use crate::cuda::driver::WAIT_ON_EXCEPTION_VARIABLE;
use crate::experiment::wait_for_outside_signal;
use crate::launch::{LineBufferingRelay, OutputStreams, ProgramStartError};
use crate::linux::Pid;
use crate::linux::signals::{EndOrSuspendSignal, SignalNumber};
use crate::linux::spawn::ChildSpawner;
use crate::linux::tracing::{self, TraceEvent, TracedThread};
use crate::linux::wait::ChildTermination;
use crate::recording::AutomaticRemedy;
use anyhow::{Context, Result, bail};
use std::io::Write;
use std::time::{Duration, Instant};

/// How often the progress line and the parked threads are looked after.
const TICK: Duration = Duration::from_millis(100);
/// How often threads that could not be held yet are asked to stop again.
const RELEASE_TICK: Duration = Duration::from_millis(1);
const EVENTS_BETWEEN_TICKS: usize = 256;

struct ReachSession<'s> {
    settings: &'s ReachSettings,
    spawner: &'s ChildSpawner,
    tree: TracedTree<'s>,
    launched: Pid,
    program_end: Option<ChildTermination>,
    release: Option<TreeRelease>,
    /// It is found when the trigger is met, and goes to the hand-over.
    terminal: Option<UsersTerminal>,
    hand_over: Option<DebuggerHandOver>,
}

/// Returns the program's exit code.
pub fn reach(settings: &ReachSettings) -> Result<u8> {
    if !settings.debugger.description.is_gdb_based() {
        bail!("{} cannot take over a running program; give --under gdb or cuda-gdb", settings.debugger.name);
    }
    let spawner = ChildSpawner::new().context("cannot prepare to start the program")?;
    spawner.signals.prepare_for_tracing()?;
    let (relay, streams) = match settings.after_output {
        Some(_) => LineBufferingRelay::start(&spawner).context("cannot pass on the program's output")?,
        None => (None, OutputStreams::inherited()?),
    };
    let launched = launch(settings, &spawner, streams)?;
    let tree = TracedTree::new(settings, launched);
    let mut session = ReachSession {
        settings,
        spawner: &spawner,
        tree,
        launched,
        program_end: None,
        release: None,
        terminal: None,
        hand_over: None,
    };
    let end = session.run().inspect_err(|_| _ = SignalNumber::KILL.send_to_process(launched))?;
    relay.into_iter().for_each(LineBufferingRelay::finish);
    let TracedTree { mut search, met, highest_count, has_seen_wanted_rank, .. } = session.tree;
    match settings.rank.filter(|_| !has_seen_wanted_rank) {
        Some(rank) => {
            search.notices.say(format!("the debugger was not started: no process on this machine was rank {rank}"))
        }
        None if met.is_none() => search.notices.never_triggered(highest_count, !search.awaits_output),
        None => {}
    }
    Ok(end.exit_code())
}

fn launch(settings: &ReachSettings, spawner: &ChildSpawner, streams: OutputStreams) -> Result<Pid> {
    let mut command = settings.program.command(&AutomaticRemedy::default(), streams);
    if settings.debugs_kernels() {
        command.env(WAIT_ON_EXCEPTION_VARIABLE, "1");
    }
    let (launched, mut starter) = spawner.spawn_waiting(&mut command, |error| {
        let error = ProgramStartError::from_spawn(settings.program.name(), &error);
        let _ = writeln!(std::io::stderr(), "dbgprof: {}", crate::report::printable(&error.to_string()));
        error.exit_code()
    })?;
    tracing::trace_tree(launched)
        .context("cannot trace the program, and a debugger could not either; `dbgprof doctor` says why")?;
    starter.write_all(&[0])?;
    Ok(launched)
}

impl ReachSession<'_> {
    fn run(&mut self) -> Result<ChildTermination> {
        let mut next_tick = Instant::now();
        loop {
            let mut handled = 0;
            while handled < EVENTS_BETWEEN_TICKS
                && let Some((thread, event)) = tracing::next_event()
            {
                self.handle(TracedThread(thread), event)?;
                handled += 1;
                if self.release.is_none() && (self.tree.met.is_some() || self.program_end.is_some()) {
                    self.begin_release();
                    break;
                }
            }
            self.advance_release();
            if let Some(end) = self.program_end.filter(|_| self.hand_over.is_none() && self.tree.processes.is_empty()) {
                return Ok(end);
            }
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                self.tick();
            }
            let is_releasing = self.release.is_some() && !self.tree.processes.is_empty();
            let timeout = match handled {
                EVENTS_BETWEEN_TICKS => Duration::ZERO,
                _ if is_releasing => RELEASE_TICK,
                _ => TICK,
            };
            if let Some(signal) = wait_for_outside_signal(&self.spawner.signals, timeout) {
                self.pass_on(signal);
            }
        }
    }

    fn handle(&mut self, thread: TracedThread, event: TraceEvent) -> Result<()> {
        let is_debugger = self.debugger().is_some_and(|debugger| debugger.main_thread() == thread.0);
        match event {
            TraceEvent::Ended(end) if thread.0 == self.launched.main_thread() => self.program_end = Some(end),
            TraceEvent::Ended(end) if is_debugger => self.finish_hand_over(Some(end)),
            TraceEvent::ChildSuspended if is_debugger => {
                self.hand_over.iter().for_each(|hand_over| hand_over.suspend_with_debugger(self.spawner));
            }
            _ if self.release.as_ref().is_some_and(|release| release.holds(&mut self.tree, thread, event)) => {
                return Ok(());
            }
            _ => {}
        }
        self.tree.handle(thread, event)
    }

    fn debugger(&self) -> Option<Pid> {
        self.hand_over.as_ref()?.debugger()
    }

    fn begin_release(&mut self) {
        let left_behind = self.tree.processes.values().filter(|process| process.hooked.is_some()).count();
        if self.tree.met.is_some() {
            self.terminal = UsersTerminal::find().filter(|_| !self.settings.is_batch);
        } else if left_behind > 0 {
            self.tree.update_count(None);
            self.tree
                .search
                .notices
                .say("the command has ended, and the processes that it left running are no longer watched".into());
        }
        self.release = Some(TreeRelease::begin(&self.tree, self.terminal.is_some()));
    }

    fn advance_release(&mut self) {
        let Some(release) = &self.release else { return };
        let Some((parked, met)) = release.advance(&mut self.tree).zip(self.tree.met.clone()) else { return };
        let notices = &mut self.tree.search.notices;
        match parked {
            Ok(parked) => {
                notices.handing_over(&met.trigger, met.process, parked.rank, release.debugs_gpu);
                if self.terminal.as_ref().is_some_and(|terminal| !terminal.is_foreground()) {
                    notices.say("the program waits until this job is in the foreground; type `fg`".into());
                }
                self.hand_over = Some(DebuggerHandOver::new(met, parked, release.debugs_gpu, self.terminal.take()));
                self.tick();
            }
            Err(error) => notices.say(format!("cannot hand over process {}, so it runs on: {error:#}", met.process)),
        }
    }

    fn tick(&mut self) {
        match &mut self.hand_over {
            Some(hand_over) if hand_over.debugger().is_none() && !hand_over.is_process_alive() => {
                self.finish_hand_over(None)
            }
            Some(hand_over) => {
                if let Err(error) = hand_over.attend(self.settings, self.spawner) {
                    self.tree.search.notices.say(format!("{error:#}. The program runs on"));
                    self.finish_hand_over(None);
                }
            }
            None if self.release.is_none() => {
                self.tree.update_count(None);
                self.tree.search.notices.show_progress(self.tree.highest_count);
            }
            None => {}
        }
    }

    fn finish_hand_over(&mut self, debuggers_end: Option<ChildTermination>) {
        let notice =
            self.hand_over.take().and_then(|hand_over| hand_over.finish(debuggers_end, &self.settings.debugger.name));
        notice.into_iter().for_each(|notice| self.tree.search.notices.say(notice));
    }

    fn pass_on(&self, EndOrSuspendSignal { signal, from_terminal, .. }: EndOrSuspendSignal) {
        let debugger = self.debugger();
        match debugger {
            _ if signal == SignalNumber::SUSPEND => {
                self.tree.search.notices.progress.hide_during(|| self.spawner.signals.suspend())
            }
            Some(_) if from_terminal && signal != SignalNumber::HANG_UP => {}
            Some(debugger) if signal == SignalNumber::INTERRUPT => _ = signal.send_to_process(debugger),
            _ => {
                let program = Some(self.launched).filter(|_| !from_terminal && self.program_end.is_none());
                debugger.into_iter().chain(program).for_each(|process| _ = signal.send_to_process(process));
            }
        }
    }
}
