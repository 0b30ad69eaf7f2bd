//! Starts the program, and waits for its trigger, for the debugger and for the program's end.

use super::hand_over::DebuggerHandOver;
use super::release::TreeRelease;
use super::settings::ReachSettings;
use super::tree::TracedTree;
use crate::cuda::driver::WAIT_ON_EXCEPTION_VARIABLE;
use crate::launch::{LineBufferingRelay, OutputStreams, ProgramStartError};
use crate::recording::AutomaticRemedy;
use crate::sys::Pid;
use crate::sys::signals::{EndOrSuspendSignal, SignalNumber};
use crate::sys::spawn::ChildSpawner;
use crate::sys::tracing::{self, TraceEvent, TracedThread};
use crate::sys::wait::ChildTermination;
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
    let mut session =
        ReachSession { settings, spawner: &spawner, tree, launched, program_end: None, release: None, hand_over: None };
    let end = session.run().inspect_err(|_| _ = SignalNumber::KILL.send_to_process(launched))?;
    relay.into_iter().for_each(LineBufferingRelay::finish);
    let TracedTree { mut search, met, highest_count, .. } = session.tree;
    if met.is_none() {
        search.notices.never_triggered(highest_count, !search.awaits_output);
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
                    self.release = Some(TreeRelease::begin(&self.tree));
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
            if let Some(signal) = self.spawner.signals.wait(timeout) {
                self.pass_on(signal);
            }
        }
    }

    fn handle(&mut self, thread: TracedThread, event: TraceEvent) -> Result<()> {
        let is_debugger = |hand_over: &DebuggerHandOver| hand_over.debugger.main_thread() == thread.0;
        match event {
            TraceEvent::Ended(end) if thread.0 == self.launched.main_thread() => self.program_end = Some(end),
            TraceEvent::Ended(end) => {
                let hand_over = self.hand_over.take_if(|hand_over| is_debugger(hand_over));
                let notice = hand_over.and_then(|hand_over| hand_over.finish(end, &self.settings.debugger.name));
                notice.into_iter().for_each(|notice| self.tree.search.notices.say(notice));
            }
            TraceEvent::ChildSuspended => {
                self.hand_over
                    .iter()
                    .filter(|hand_over| is_debugger(hand_over))
                    .for_each(|hand_over| hand_over.suspend_with_debugger(self.spawner));
            }
            _ if self.release.as_ref().is_some_and(|release| release.holds(&mut self.tree, thread, event)) => {
                return Ok(());
            }
            _ => {}
        }
        self.tree.handle(thread, event)
    }

    fn advance_release(&mut self) {
        let Some(release) = &self.release else { return };
        let Some((parked, met)) = release.advance(&mut self.tree).zip(self.tree.met.clone()) else { return };
        let notices = &mut self.tree.search.notices;
        let started = parked.and_then(|parked| {
            notices.handing_over(&met.trigger, met.process, parked.rank, release.debugs_gpu);
            DebuggerHandOver::start(self.settings, met.clone(), parked, release.debugs_gpu, self.spawner)
        });
        match started {
            Ok(hand_over) => self.hand_over = Some(hand_over),
            Err(error) => notices.say(format!("cannot hand over process {}, so it runs on: {error:#}", met.process)),
        }
    }

    fn tick(&mut self) {
        match &mut self.hand_over {
            Some(hand_over) => hand_over.attend(self.settings, self.spawner),
            None if self.release.is_none() => {
                self.tree.update_count(None);
                self.tree.search.notices.show_progress(self.tree.highest_count);
            }
            None => {}
        }
    }

    fn pass_on(&self, EndOrSuspendSignal { signal, from_terminal }: EndOrSuspendSignal) {
        let debugger = self.hand_over.as_ref().map(|hand_over| hand_over.debugger);
        match debugger {
            // While the program runs under the debugger it has the terminal, and the debugger sees its signals.
            Some(_) if from_terminal && signal != SignalNumber::HANG_UP => {}
            None if signal == SignalNumber::SUSPEND => self.spawner.signals.suspend(),
            Some(debugger) if [SignalNumber::INTERRUPT, SignalNumber::SUSPEND].contains(&signal) => {
                _ = signal.send_to_process(debugger)
            }
            _ => {
                let program = Some(self.launched).filter(|_| !from_terminal && self.program_end.is_none());
                debugger.into_iter().chain(program).for_each(|process| _ = signal.send_to_process(process));
            }
        }
    }
}
