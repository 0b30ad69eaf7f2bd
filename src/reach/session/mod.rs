//! Starts the program, and waits for its trigger, for the debugger and for the program's end.

mod debugging;
mod fast_runs;
mod job_stops;

use super::gathering::ThreadGathering;
use super::hand_over::DebuggerHandOver;
use super::job_end::{JobEnd, STALL_EXIT_CODE};
use super::process::has_driver;
use super::settings::ReachSettings;
use super::stall::StallClock;
use super::stops::{StopRecorder, StopReporter};
use super::terminal::UsersTerminal;
use super::trigger::Trigger;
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
use crate::recording::{AutomaticRemedy, Recording};
use crate::sample::RunProcessMembership;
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
    hand_over: Option<(ProgramId, DebuggerHandOver)>,
    recorder: StopRecorder<'s>,
    reporter: &'s mut dyn StopReporter,
    /// The stop whose report is not complete yet.
    stop: Option<Recording>,
    stall: Option<StallClock>,
    is_stop_requested: bool,
    job_end: Option<JobEnd>,
    has_met_trigger: bool,
    killed_at: Option<Instant>,
}

/// Returns the program's exit code.
pub fn reach(settings: &ReachSettings, reporter: &mut dyn StopReporter) -> Result<u8> {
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
    let spawner = ChildSpawner::taking_quit().context("cannot prepare to start the program")?;
    spawner.signals.prepare_for_tracing()?;
    let mut session = ReachSession::launch(settings, &spawner, reporter)?;
    let (end, watcher) = (session.run()?, &mut session.watcher);
    let missing_rank = settings.rank.filter(|_| !watcher.has_seen_wanted_rank);
    missing_rank.inspect(|&rank| watcher.search.notices.no_such_rank(rank));
    let Some(end) = end else { return Ok(STALL_EXIT_CODE) };
    let count = watcher.highest_count();
    if missing_rank.is_none() && !session.has_met_trigger && !settings.is_other_rank {
        watcher.search.notices.never_triggered(count, !matches!(watcher.state, WatchState::AwaitingLine(_)), end);
    }
    Ok(end.exit_code())
}

impl<'s> ReachSession<'s> {
    fn launch(
        settings: &'s ReachSettings,
        spawner: &'s ChildSpawner,
        reporter: &'s mut dyn StopReporter,
    ) -> Result<Self> {
        let stall = settings.stall.as_ref().map(StallClock::start).transpose()?;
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
            recorder: StopRecorder { settings, job: RunProcessMembership::of(launched), start: Instant::now() },
            reporter,
            stop: None,
            stall,
            is_stop_requested: false,
            job_end: None,
            has_met_trigger: false,
            killed_at: None,
        })
    }

    /// Returns `None` if dbgprof has ended the job.
    fn run(&mut self) -> Result<Option<ChildTermination>> {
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
            self.attend_fast_continue();
            if self.fast_running().is_some() {
                self.look_at_job();
            } else if let Some(clock) = self.stall.as_mut().filter(|_| self.hand_over.is_some()) {
                // Other ranks must not take a session for a stall.
                clock.hold();
            }
            if self.killed_at.is_some_and(|at| self.gathering.is_none() || at.elapsed() > TIME_TO_LET_GO) {
                self.end_as_killed();
            }
            if self.gathering.is_none() && self.hand_over.is_none() {
                self.kill_stuck_processes();
                match (&mut self.job_end, self.program_end) {
                    (Some(job_end), _) => {
                        if job_end.advance() {
                            return Ok(None);
                        }
                    }
                    (None, Some(end)) => {
                        self.note_processes_left_behind();
                        return Ok(Some(end));
                    }
                    (None, None) => self.look_at_job(),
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
                if let Some((_, hand_over)) = self.hand_over.as_ref().filter(|_| is_debugger) {
                    hand_over.suspend_with_debugger(self.spawner);
                }
            }
        }
        Ok(())
    }

    fn debugger(&self) -> Option<Pid> {
        self.hand_over.as_ref()?.1.debugger()
    }

    fn debugs_gpu(&self, process: Pid, thread: Tid) -> bool {
        self.settings.debugs_kernels()
            && DEVICE_FILES.iter().any(|file| Path::new(file).exists())
            && has_driver(process, thread)
    }

    fn terminal(&self) -> Option<UsersTerminal> {
        UsersTerminal::find().filter(|_| !self.settings.is_batch && self.killed_at.is_none())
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
        let is_watched = self.watcher.programs.values().any(|program| program.may_meet_trigger);
        if self.settings.has_own_trigger() && is_watched && !self.has_met_trigger {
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
            _ if signal == SignalNumber::QUIT => self.is_stop_requested = true,
            _ if let Some(&(id, _)) = self
                .hand_over
                .as_ref()
                .filter(|_| signal == SignalNumber::INTERRUPT && !from_terminal && self.fast_running().is_some()) =>
            {
                self.interrupt_fast_run(id, Trigger::Request)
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
