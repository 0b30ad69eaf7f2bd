//! Starts the program, and waits for its trigger, for the debugger and for the program's end.

use super::gathering::ThreadGathering;
use super::hand_over::DebuggerHandOver;
use super::process::has_driver;
use super::release::park_and_release;
use super::remote_call::is_gone;
use super::roles::ProgramRole;
use super::settings::ReachSettings;
use super::terminal::{UsersTerminal, keep_from_reading_terminal};
use super::watcher::{ProgramId, WatchState, Watcher};
use crate::console::{end_as_killed, tell, wait_for_outside_signal};
use crate::cuda::driver::DEVICE_FILES;
use crate::host::obstacles_to_gpu_attach;
use crate::launch::{OutputStreams, ProgramStartError};
use crate::linux::ptrace::Tracee;
use crate::linux::signals::{EndOrSuspendSignal, SignalNumber};
use crate::linux::spawn::ChildSpawner;
use crate::linux::wait::{self, ChildTermination, WaitStatus};
use crate::linux::{Pid, Tid};
use crate::recording::AutomaticRemedy;
use anyhow::{Context, Result, bail};
use nix::unistd::{getpgid, getpgrp};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

/// How often the progress line and the parked threads are looked after.
const TICK: Duration = Duration::from_millis(100);
/// An agent in another pid namespace, or of another user, cannot wake dbgprof, and waits for at most this long.
const LONGEST_SLEEP: Duration = Duration::from_millis(10);
/// How often threads that could not be held yet are asked to stop again.
const GATHERING_SLEEP: Duration = Duration::from_millis(1);
/// How long a dbgprof that has been killed goes on to let threads go in an orderly way.
const TIME_TO_LET_GO: Duration = Duration::from_secs(5);

struct ReachSession<'s> {
    settings: &'s ReachSettings,
    spawner: &'s ChildSpawner,
    watcher: Watcher<'s>,
    launched: Pid,
    program_end: Option<ChildTermination>,
    gathering: Option<(ProgramId, ThreadGathering)>,
    hand_over: Option<DebuggerHandOver>,
    has_met_trigger: bool,
    killed_at: Option<Instant>,
}

/// Returns the program's exit code.
pub fn reach(settings: &ReachSettings) -> Result<u8> {
    if !settings.debugger.description.is_gdb_based() {
        bail!("{} cannot take over a running program; give --under gdb or cuda-gdb", settings.debugger.name);
    }
    if settings.debugs_kernels() {
        for obstacle in obstacles_to_gpu_attach(&settings.debugger) {
            tell(&format!(
                "NVIDIA does not support attaching cuda-gdb {}, so the hand-over may fail. To avoid that, {}",
                obstacle.case, obstacle.way_round
            ));
        }
    }
    let spawner = ChildSpawner::new().context("cannot prepare to start the program")?;
    spawner.signals.prepare_for_tracing()?;
    let mut session = ReachSession::launch(settings, &spawner)?;
    let end = session.run()?;
    let watcher = &mut session.watcher;
    let count = watcher.highest_count();
    match settings.rank.filter(|_| !watcher.has_seen_wanted_rank) {
        Some(rank) => watcher.search.notices.no_such_rank(rank),
        None if session.has_met_trigger => {}
        None => {
            watcher.search.notices.never_triggered(count, !matches!(watcher.state, WatchState::AwaitingLine(_)), end)
        }
    }
    Ok(end.exit_code())
}

impl<'s> ReachSession<'s> {
    fn launch(settings: &'s ReachSettings, spawner: &'s ChildSpawner) -> Result<Self> {
        let mut command = settings.program.command(&AutomaticRemedy::default(), OutputStreams::inherited()?);
        let (launched, mut starter) = spawner.spawn_waiting(&mut command, |error| {
            let error = ProgramStartError::from_spawn(settings.program.name(), &error);
            tell(&error.to_string());
            error.exit_code()
        })?;
        drop(command);
        let mut watcher = Watcher::new(settings, launched);
        watcher
            .follow(launched.main_thread(), &settings.program.path)
            .context("cannot trace the program, and a debugger could not either; `dbgprof doctor` says why")?;
        starter.write_all(&[0])?;
        Ok(Self {
            settings,
            spawner,
            watcher,
            launched,
            program_end: None,
            gathering: None,
            hand_over: None,
            has_met_trigger: false,
            killed_at: None,
        })
    }

    fn run(&mut self) -> Result<ChildTermination> {
        let mut next_tick = Instant::now();
        loop {
            // The threads that are being gathered stay stopped, and would be reported again and again.
            while self.gathering.is_none()
                && let Some((thread, status)) = wait::next_event()
            {
                self.handle(thread, status)?;
            }
            self.watcher.answer_requests();
            self.advance_gathering();
            if self.killed_at.is_some_and(|at| self.gathering.is_none() || at.elapsed() > TIME_TO_LET_GO) {
                self.end_as_killed();
            }
            if self.gathering.is_none() && self.hand_over.is_none() {
                self.kill_stuck_processes();
                if let Some(end) = self.program_end {
                    self.note_processes_left_behind();
                    return Ok(end);
                }
            }
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                self.tick();
            }
            let timeout = if self.gathering.is_some() { GATHERING_SLEEP } else { LONGEST_SLEEP };
            if let Some(signal) = wait_for_outside_signal(&self.spawner.signals, timeout) {
                self.pass_on(signal);
            }
        }
    }

    fn handle(&mut self, thread: Tid, status: WaitStatus) -> Result<()> {
        let is_debugger = self.debugger().is_some_and(|debugger| debugger.main_thread() == thread);
        match status {
            WaitStatus::Stopped(stop) => self.watcher.on_stop(Tracee::reported(thread, stop))?,
            WaitStatus::Ended(end) if thread == self.launched.main_thread() => self.program_end = Some(end),
            WaitStatus::Ended(end) if is_debugger => self.finish_hand_over(Some(end)),
            WaitStatus::Ended(_) => _ = self.watcher.executing.remove(&thread),
            WaitStatus::Suspended => {
                if let Some(hand_over) = self.hand_over.as_ref().filter(|_| is_debugger) {
                    hand_over.suspend_with_debugger(self.spawner);
                }
            }
        }
        Ok(())
    }

    fn debugger(&self) -> Option<Pid> {
        self.hand_over.as_ref()?.debugger()
    }

    fn advance_gathering(&mut self) {
        let WatchState::Met(id, met) = &self.watcher.state else { return };
        let (id, met) = (*id, met.clone());
        self.has_met_trigger = true;
        let gathering = self.gathering.take().map(|(_, gathering)| Ok(gathering)).unwrap_or_else(|| {
            let has_gpu = self.settings.debugs_kernels() && DEVICE_FILES.iter().any(|file| Path::new(file).exists());
            ThreadGathering::begin(met.clone(), has_gpu && has_driver(met.process, met.thread))
        });
        let handed_over = gathering.and_then(|mut gathering| {
            if gathering.advance(&self.watcher.programs[&id], &mut self.watcher.executing) {
                return self.hand_over_threads(id, gathering);
            }
            self.gathering = Some((id, gathering));
            Ok(())
        });
        if let Err(error) = handed_over {
            self.watcher.end_search();
            let reason =
                if is_gone(&error) { "it has ended or started another program".into() } else { format!("{error:#}") };
            self.watcher.search.notices.say(format!("cannot hand over process {}: {reason}", met.process));
        }
    }

    fn hand_over_threads(&mut self, id: ProgramId, gathering: ThreadGathering) -> Result<()> {
        self.watcher.end_search();
        let threads = gathering.finish()?;
        let (met, debugs_gpu) = (threads.met.clone(), threads.debugs_gpu);
        let terminal = UsersTerminal::find().filter(|_| !self.settings.is_batch && self.killed_at.is_none());
        let program = &self.watcher.programs[&id];
        let parked = park_and_release(threads, program, terminal.is_some())?;
        if self.killed_at.is_some() {
            return Ok(());
        }
        let launchers = self.watcher.programs.values().filter(|program| program.role == ProgramRole::JobLauncher);
        for launcher in launchers.filter(|_| terminal.is_some()) {
            keep_from_reading_terminal(launcher.pid, launcher.agent.finisher());
        }
        let notices = &mut self.watcher.search.notices;
        notices.handing_over(&met.trigger, met.process, program.rank, debugs_gpu);
        match &terminal {
            Some(terminal) if !terminal.is_foreground() => {
                notices.say("the program waits until this job is in the foreground; type `fg`".into());
            }
            None if !self.settings.is_batch => notices.no_terminal(),
            _ => {}
        }
        self.hand_over = Some(DebuggerHandOver::new(met, parked, debugs_gpu, terminal));
        self.tick();
        Ok(())
    }

    fn tick(&mut self) {
        self.watcher.forget_ended_programs();
        match &mut self.hand_over {
            Some(hand_over) if hand_over.debugger().is_none() && !hand_over.is_process_alive() => {
                self.finish_hand_over(None)
            }
            Some(hand_over) => {
                if let Err(error) = hand_over.attend(self.settings, self.spawner) {
                    self.watcher.search.notices.say(format!("{error:#}. The program runs on"));
                    self.finish_hand_over(None);
                }
            }
            None if self.watcher.is_searching() => {
                self.watcher.search.notices.show_progress(self.watcher.highest_count())
            }
            None => {}
        }
    }

    fn finish_hand_over(&mut self, debuggers_end: Option<ChildTermination>) {
        let Some(hand_over) = self.hand_over.take() else { return };
        let is_stuck = self.watcher.stuck.iter().any(|stuck| stuck.pid == hand_over.process());
        // A process that is stuck is about to be killed, and does not run on.
        if let Some(notice) = hand_over.finish(debuggers_end, &self.settings.debugger.name).filter(|_| !is_stuck) {
            self.watcher.search.notices.say(notice);
        }
    }

    fn kill_stuck_processes(&mut self) {
        for stuck in std::mem::take(&mut self.watcher.stuck) {
            if stuck.kill() {
                self.watcher.search.notices.killed_stuck_process(stuck.pid);
            }
        }
    }

    fn note_processes_left_behind(&mut self) {
        self.watcher.forget_ended_programs();
        let has_own_trigger = self.settings.target.is_some() || self.settings.after_output.is_some();
        let is_watched = self.watcher.programs.values().any(|program| program.may_meet_trigger);
        if has_own_trigger && is_watched && !self.has_met_trigger {
            let text = "the command has ended, and the processes that it left running are no longer watched";
            self.watcher.search.notices.say(text.into());
        }
    }

    /// The front has been killed. The agents see that dbgprof is gone, the debugger gets SIGTERM and detaches, and parked
    /// threads go on.
    fn end_as_killed(&mut self) -> ! {
        self.watcher.search.notices.progress.hide();
        self.kill_stuck_processes();
        end_as_killed()
    }

    fn pass_on(&mut self, EndOrSuspendSignal { signal, from_terminal, went_to_group, .. }: EndOrSuspendSignal) {
        let debugger = self.debugger();
        match debugger {
            _ if signal == SignalNumber::KILL => _ = self.killed_at.get_or_insert_with(Instant::now),
            _ if signal == SignalNumber::SUSPEND => {
                self.watcher.search.notices.progress.hide_during(|| self.spawner.signals.suspend())
            }
            Some(_) if from_terminal && signal != SignalNumber::HANG_UP => {}
            Some(debugger) if signal == SignalNumber::INTERRUPT => _ = signal.send_to_process(debugger),
            _ => {
                let has_it = from_terminal || (went_to_group && getpgid(Some(self.launched.into())) == Ok(getpgrp()));
                let program = Some(self.launched).filter(|_| !has_it && self.program_end.is_none());
                debugger.into_iter().chain(program).for_each(|process| _ = signal.send_to_process(process));
            }
        }
    }
}
