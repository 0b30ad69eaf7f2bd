//! The session's part in handing a process to the debugger, and in taking it back.

use super::ReachSession;
use crate::launchers::ProgramRole;
use crate::linux::memory::ProcessMemory;
use crate::linux::procfs;
use crate::linux::signals::SignalNumber;
use crate::linux::wait::ChildTermination;
use crate::reach::agent::Decision;
use crate::reach::arrival::arrival_at;
use crate::reach::attach::Attach;
use crate::reach::gathering::ThreadGathering;
use crate::reach::hand_over::DebuggerHandOver;
use crate::reach::large_libraries::choose_libraries;
use crate::reach::probes::restore_return_address;
use crate::reach::rearm::rearm;
use crate::reach::release::park_and_release;
use crate::reach::remote_call::is_gone;
use crate::reach::terminal::{UsersTerminal, keep_from_reading_terminal};
use crate::reach::trigger::Trigger;
use crate::reach::watcher::{ProgramId, WatchState};
use anyhow::Result;

impl ReachSession<'_> {
    pub(super) fn advance_gathering(&mut self) {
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
            if let Some((id, mut hand_over)) = self.hand_over.take() {
                self.end_fast_run(&mut hand_over);
                hand_over.answer(|_| Ok("echo".into()));
                self.hand_over = Some((id, hand_over));
            }
        }
    }

    fn hand_over_threads(&mut self, id: ProgramId, gathering: ThreadGathering) -> Result<()> {
        self.watcher.end_search_at(&gathering.met.trigger);
        let mut threads = gathering.finish()?;
        threads.look_for_handled_crash();
        let (met, debugs_gpu, is_first) = (threads.met.clone(), threads.debugs_gpu, self.hand_over.is_none());
        let program = &self.watcher.programs[&id];
        let (rank, agent) = (program.rank, program.agent);
        restore_return_address(agent, &ProcessMemory::open(met.thread)?)?;
        let target = self.settings.target.as_ref().filter(|_| is_first);
        let arrival = arrival_at(&met.trigger, target, program.highest_count().events, debugs_gpu);
        if self.killed_at.is_none() && (is_first || met.trigger.is_failure()) {
            self.watcher.search.notices.handing_over(&met, rank, debugs_gpu);
            if !met.trigger.is_of_whole_job() && met.trigger.is_certain() {
                self.begin_report(self.recorder.record_process(&met, threads.held(), &self.watcher.programs[&id]));
            }
        }
        let terminal = self.terminal();
        let parked = park_and_release(threads, &self.watcher.programs[&id], is_first && terminal.is_some())?;
        if self.killed_at.is_some() {
            return Ok(());
        }
        self.watcher.debugged = Some(met.process);
        let mut attach = Attach::new(met, parked, arrival, debugs_gpu)?;
        attach.libraries = choose_libraries(&attach.met, &attach.arrival, self.stop.as_ref(), is_first);
        let asks_about_gpu = attach.asks_about_gpu();
        match &mut self.hand_over {
            Some((_, hand_over)) => {
                match attach.met.trigger {
                    // The program may have been stopped for reading the terminal.
                    Trigger::Resumption => SignalNumber::CONT.send_to_process(attach.met.process)?,
                    Trigger::Breakpoint { decision: Decision::Traps, .. } => {
                        self.watcher.search.notices.replays_graph()
                    }
                    _ => {}
                }
                hand_over.attach_again(attach)?;
            }
            None => {
                self.prepare_session(&attach, terminal.as_ref());
                self.hand_over = Some((id, DebuggerHandOver::new(agent, attach, terminal)));
            }
        }
        if !asks_about_gpu {
            self.end_report();
        }
        self.tick();
        Ok(())
    }

    fn prepare_session(&mut self, attach: &Attach, terminal: Option<&UsersTerminal>) {
        let launchers = self.watcher.programs.values().filter(|program| program.role == ProgramRole::JobLauncher);
        for launcher in launchers.filter(|_| terminal.is_some()) {
            keep_from_reading_terminal(launcher.pid, launcher.agent.finisher());
        }

        let notices = &mut self.watcher.search.notices;
        if let Some(choice) =
            attach.libraries.as_ref().filter(|_| terminal.is_some() || !self.settings.commands.is_empty())
        {
            notices.skipped_libraries(choice.skipped);
        }
        match &terminal {
            Some(terminal) if !terminal.is_foreground() => {
                notices.say("the program waits until this job is in the foreground; type `fg`".into());
            }
            None if !self.settings.is_batch => notices.no_terminal(),
            _ => {}
        }
    }

    pub(super) fn tick(&mut self) {
        self.watcher.forget_ended_programs();
        self.skip_suspension();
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

    pub(super) fn finish_hand_over(&mut self, debuggers_end: Option<ChildTermination>) {
        if let Some((_, hand_over)) = &mut self.hand_over {
            hand_over.take_terminal_back(debuggers_end);
        }
        self.end_report();
        let Some((id, mut hand_over)) = self.hand_over.take() else { return };
        self.end_fast_run(&mut hand_over);
        let (process, trigger) = (hand_over.process(), hand_over.attach.met.trigger.clone());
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
            match rearm(&mut self.watcher, id, process, None) {
                // A process that is on its way out makes ptrace fail in many ways.
                Err(error) if !is_gone(&error) && !procfs::has_ended(process.main_thread()) => {
                    self.watcher.cannot_follow(process, &error)
                }
                Ok(()) if trigger.is_of_whole_job() => self.watcher.search.notices.watches_again(process),
                _ => {}
            }
        }
    }
}
