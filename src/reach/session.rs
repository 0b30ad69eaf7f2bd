//! Starts the program, and waits for its trigger, for the debugger and for the program's end.

use super::gathering::ThreadGathering;
use super::hand_over::DebuggerHandOver;
use super::job_end::{JobEnd, STALL_EXIT_CODE};
use super::large_libraries::choose_libraries;
use super::probes::{restore_return_address, restore_return_address_in};
use super::process::has_driver;
use super::program::WatchedProgram;
use super::rearm::rearm;
use super::release::park_and_release;
use super::remote_call::is_gone;
use super::settings::ReachSettings;
use super::stall::StallClock;
use super::stops::{ProcessAndRank, StopRecorder, StopReporter, add_gpu_answer};
use super::terminal::{UsersTerminal, keep_from_reading_terminal};
use super::trigger::{MetTrigger, Trigger};
use super::watcher::{ProgramId, WatchState, Watcher};
use crate::console::{end_as_killed, tell, wait_for_outside_signal};
use crate::cuda::driver::DEVICE_FILES;
use crate::host::obstacles_to_gpu_attach;
use crate::launch::{OutputStreams, ProgramStartError};
use crate::launchers::ProgramRole;
use crate::linux::memory::ProcessMemory;
use crate::linux::procfs::{self, tracer_of};
use crate::linux::ptrace::Tracee;
use crate::linux::signals::{EndOrSuspendSignal, SignalNumber};
use crate::linux::spawn::ChildSpawner;
use crate::linux::wait::{self, ChildTermination, WaitStatus};
use crate::linux::{Pid, Tid};
use crate::recording::{AutomaticRemedy, Recording, StopTrigger};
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

/// The launcher ends all ranks as soon as one has ended.
const TIME_FOR_OTHER_RANKS_TO_REPORT: Duration = Duration::from_secs(5);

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
    let Some(end) = session.run()? else { return Ok(STALL_EXIT_CODE) };
    let watcher = &mut session.watcher;
    let count = watcher.highest_count();
    match settings.rank.filter(|_| !watcher.has_seen_wanted_rank) {
        Some(rank) => watcher.search.notices.no_such_rank(rank),
        None if session.has_met_trigger || settings.is_other_rank => {}
        None => {
            watcher.search.notices.never_triggered(count, !matches!(watcher.state, WatchState::AwaitingLine(_)), end)
        }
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
            if let Some(clock) = self.stall.as_mut().filter(|_| self.hand_over.is_some()) {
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

    fn look_at_job(&mut self) {
        if matches!(self.watcher.state, WatchState::Met(..)) {
            return;
        }
        if std::mem::take(&mut self.is_stop_requested) {
            return self.stop_job(Trigger::Request, StopTrigger::Request);
        }
        let Some(clock) = self.stall.as_mut().filter(|_| self.watcher.is_following()) else { return };
        if !clock.advance(Instant::now(), self.watcher.take_progress()) {
            return;
        }
        let is_traced_by_user = |&process: &Pid| tracer_of(process).is_some_and(|tracer| tracer != Pid::own());
        if self.watcher.has_unwatched_process() || self.recorder.job.all().iter().any(is_traced_by_user) {
            return clock.restart();
        }
        clock.note_reported();
        let limit = clock.limit.into();
        self.stop_job(Trigger::Stall, StopTrigger::Stall(limit));
    }

    /// Reports all processes, and chooses one for the debugger.
    fn stop_job(&mut self, trigger: Trigger, recorded: StopTrigger) {
        self.watcher.search.notices.job_stopped(recorded);
        // After a failure, that one stack is cut at its launch.
        self.watcher.programs.values().for_each(|program| _ = restore_return_address_in(program));
        let processes = self.begin_report(self.recorder.record_job(recorded));
        let wanted =
            processes.iter().find(|process| self.settings.rank.is_none() || process.rank == self.settings.rank);
        let chosen = wanted.map(|process| process.pid).filter(|&process| {
            // A session ends the search for a call or a line, which is too much to pay for one more line of a report.
            let has_search_to_lose =
                recorded == StopTrigger::Request && self.watcher.is_searching() && self.settings.has_own_trigger();
            let tells_more = self.debugs_gpu(process, process.main_thread()) && !has_search_to_lose;
            self.terminal().is_some() || !self.settings.commands.is_empty() || tells_more
        });
        match chosen.map(|process| (process, self.watcher.program_of(process))) {
            Some((process, Some(id))) => self.watcher.begin_hand_over(id, MetTrigger::of_job(trigger, process)),
            Some((process, None)) => {
                self.watcher.search.notices.say(format!("cannot hand over process {process}: it is not watched"));
                self.end_stop(&trigger);
            }
            None => self.end_stop(&trigger),
        }
    }

    fn begin_report(&mut self, recording: Result<Recording>) -> Vec<ProcessAndRank> {
        let (notices, mut processes) = (&mut self.watcher.search.notices, Vec::new());
        match recording {
            Ok(recording) => {
                notices.progress.hide_during(|| processes = self.reporter.report_processes(self.stop.insert(recording)))
            }
            Err(error) => notices.say(format!("cannot read the stacks: {error:#}")),
        }
        processes
    }

    fn end_report(&mut self) {
        let Some(mut recording) = self.stop.take() else { return };
        if let Some((_, hand_over)) = &self.hand_over
            && let Some(answer) = hand_over.gpu_answer()
        {
            add_gpu_answer(&mut recording, hand_over.process(), hand_over.agent, answer);
        }
        self.watcher.search.notices.progress.hide_during(|| self.reporter.report_rest(&recording));
    }

    /// No debugger has the process any more, or none was started.
    fn end_stop(&mut self, trigger: &Trigger) {
        self.end_report();
        if matches!(trigger, Trigger::Stall) && self.terminal().is_none() {
            let other_ranks = self.stall.as_ref().and_then(|clock| clock.other_ranks.as_ref());
            let delay =
                other_ranks.map_or(Duration::ZERO, |ranks| ranks.longest_lag() + TIME_FOR_OTHER_RANKS_TO_REPORT);
            self.job_end = Some(JobEnd::after(delay, self.recorder.job.clone()));
            self.watcher.end_search();
            if !self.settings.is_other_rank {
                self.watcher.search.notices.say(format!("the stalled job is ended, with exit code {STALL_EXIT_CODE}"));
            }
        }
    }

    fn advance_gathering(&mut self) {
        let WatchState::Met(id, met) = &self.watcher.state else { return };
        let (id, met) = (*id, met.clone());
        self.has_met_trigger = true;
        let gathering = self.gathering.take().map(|(_, gathering)| Ok(gathering));
        let gathering =
            gathering.unwrap_or_else(|| ThreadGathering::begin(met.clone(), self.debugs_gpu(met.process, met.thread)));
        let handed_over = gathering.and_then(|mut gathering| {
            if gathering.advance(&self.watcher.programs[&id], &mut self.watcher.executing) {
                return self.hand_over_threads(id, gathering);
            }
            self.gathering = Some((id, gathering));
            Ok(())
        });
        if let Err(error) = handed_over {
            self.watcher.end_search_at(&met.trigger);
            let reason =
                if is_gone(&error) { "it has ended or started another program".into() } else { format!("{error:#}") };
            self.watcher.search.notices.say(format!("cannot hand over process {}: {reason}", met.process));
            self.end_stop(&met.trigger);
        }
    }

    fn hand_over_threads(&mut self, id: ProgramId, gathering: ThreadGathering) -> Result<()> {
        self.watcher.end_search_at(&gathering.met.trigger);
        let mut threads = gathering.finish()?;
        threads.look_for_handled_crash();
        let (met, debugs_gpu) = (threads.met.clone(), threads.debugs_gpu);
        let WatchedProgram { rank, agent, .. } = self.watcher.programs[&id];
        restore_return_address(agent, &ProcessMemory::open(met.thread)?)?;
        if self.killed_at.is_none() {
            self.watcher.search.notices.handing_over(&met, rank, debugs_gpu);
            if !met.trigger.is_of_whole_job() {
                self.begin_report(self.recorder.record_process(&met, threads.held(), &self.watcher.programs[&id]));
            }
        }
        let terminal = self.terminal();
        let parked = park_and_release(threads, &self.watcher.programs[&id], terminal.is_some())?;
        if self.killed_at.is_some() {
            return Ok(());
        }
        let launchers = self.watcher.programs.values().filter(|program| program.role == ProgramRole::JobLauncher);
        for launcher in launchers.filter(|_| terminal.is_some()) {
            keep_from_reading_terminal(launcher.pid, launcher.agent.finisher());
        }
        let libraries = self.stop.as_ref().and_then(|stop| choose_libraries(&met, debugs_gpu, stop));
        let notices = &mut self.watcher.search.notices;
        if let Some(choice) = libraries.as_ref().filter(|_| terminal.is_some() || !self.settings.commands.is_empty()) {
            notices.skipped_libraries(choice.skipped);
        }
        match &terminal {
            Some(terminal) if !terminal.is_foreground() => {
                notices.say("the program waits until this job is in the foreground; type `fg`".into());
            }
            None if !self.settings.is_batch => notices.no_terminal(),
            _ => {}
        }
        self.watcher.debugged = Some(met.process);
        let (_, hand_over) =
            self.hand_over.insert((id, DebuggerHandOver::new(met, agent, parked, debugs_gpu, terminal, libraries)));
        if !hand_over.asks_about_gpu() {
            self.end_report();
        }
        self.tick();
        Ok(())
    }

    fn tick(&mut self) {
        self.watcher.forget_ended_programs();
        match &mut self.hand_over {
            Some((_, hand_over)) if hand_over.debugger().is_none() && !hand_over.is_process_alive() => {
                self.finish_hand_over(None)
            }
            Some((_, hand_over)) => match hand_over.attend(self.settings, self.spawner) {
                Ok(()) if hand_over.has_attached_in_batch() => self.end_report(),
                Ok(()) => {}
                Err(error) => {
                    self.watcher.search.notices.say(format!("{error:#}. The program runs on"));
                    self.finish_hand_over(None);
                }
            },
            None if self.watcher.is_searching() => {
                self.watcher.search.notices.show_progress(self.watcher.highest_count())
            }
            None => {}
        }
    }

    fn finish_hand_over(&mut self, debuggers_end: Option<ChildTermination>) {
        if let Some((_, hand_over)) = &self.hand_over {
            hand_over.take_terminal_back(debuggers_end);
        }
        self.end_report();
        let Some((id, hand_over)) = self.hand_over.take() else { return };
        let (process, trigger) = (hand_over.process(), hand_over.trigger().clone());
        let is_stuck = self.watcher.stuck.iter().any(|stuck| stuck.pid == process);
        let notice = hand_over.finish(debuggers_end, &self.settings.debugger.name);
        self.watcher.debugged = None;
        self.is_stop_requested = false;
        self.end_stop(&trigger);
        // Such a process is about to be killed, and does not run on.
        if is_stuck || self.job_end.is_some() {
            return;
        }
        if let Some(notice) = notice {
            self.watcher.search.notices.say(notice);
        }
        if self.watcher.is_following() {
            match rearm(&mut self.watcher, id, process) {
                // A process that is on its way out makes ptrace fail in many ways.
                Err(error) if !is_gone(&error) && !procfs::has_ended(process.main_thread()) => {
                    self.watcher.cannot_follow(process, &error)
                }
                Ok(()) if trigger.is_of_whole_job() => self.watcher.search.notices.watches_again(process),
                _ => {}
            }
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
