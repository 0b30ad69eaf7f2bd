//! The session's part in stalls, in Ctrl-\ and in the stop report.

use super::ReachSession;
use crate::launchers::ProgramRole;
use crate::linux::Pid;
use crate::linux::procfs::{self, tracer_of};
use crate::reach::job_end::{JobEnd, STALL_EXIT_CODE};
use crate::reach::probes::restore_return_address_in;
use crate::reach::stops::{ProcessAndRank, add_gpu_answer};
use crate::reach::trigger::{MetTrigger, Trigger};
use crate::reach::watcher::WatchState;
use crate::recording::{Recording, StopTrigger};
use anyhow::Result;
use std::time::{Duration, Instant};

/// The launcher ends all ranks as soon as one has ended.
const TIME_FOR_OTHER_RANKS_TO_REPORT: Duration = Duration::from_secs(5);

impl ReachSession<'_> {
    pub(super) fn look_at_job(&mut self) {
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
    pub(super) fn stop_job(&mut self, trigger: Trigger, recorded: StopTrigger) {
        self.watcher.search.notices.job_stopped(recorded);
        // After a failure, that one stack is cut at its launch.
        self.watcher.programs.values().for_each(|program| _ = restore_return_address_in(program));
        let processes = self.begin_report(self.recorder.record_job(recorded));
        if let Some(&(id, _)) = self.hand_over.as_ref() {
            return self.interrupt_fast_run(id, trigger);
        }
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

    pub(super) fn begin_report(&mut self, recording: Result<Recording>) -> Vec<ProcessAndRank> {
        let (notices, mut processes) = (&mut self.watcher.search.notices, Vec::new());
        match recording {
            Ok(recording) => {
                notices.progress.hide_during(|| processes = self.reporter.report_processes(self.stop.insert(recording)))
            }
            Err(error) => notices.say(format!("cannot read the stacks: {error:#}")),
        }
        processes
    }

    pub(super) fn end_report(&mut self) {
        let Some(mut recording) = self.stop.take() else { return };
        if let Some((_, hand_over)) = &self.hand_over
            && let Some(answer) = hand_over.attach.gpu_answer()
        {
            add_gpu_answer(&mut recording, hand_over.process(), hand_over.agent, answer);
        }
        self.watcher.search.notices.progress.hide_during(|| self.reporter.report_rest(&recording));
    }

    /// No debugger has the process any more, or none was started.
    pub(super) fn end_stop(&mut self, trigger: &Trigger) {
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

    /// A scheduler can suspend the program's processes and leave dbgprof running.
    pub(super) fn skip_suspension(&mut self) {
        let Some(clock) = self.stall.as_mut().filter(|clock| clock.is_silent()) else { return };
        let is_program = |&process: &Pid| {
            procfs::executable(process, process.main_thread())
                .is_some_and(|file| ProgramRole::of(&file) == ProgramRole::Program)
        };
        let programs: Vec<_> = self.recorder.job.all().into_iter().filter(is_program).collect();
        if !programs.is_empty() && programs.into_iter().all(procfs::is_suspended) {
            clock.restart();
        }
    }
}
