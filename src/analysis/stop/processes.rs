//! Lists the processes of a stopped job, and groups those that are at the same place.

use super::threads::{Place, ThreadHistory};
use crate::analysis::stacks::ClassifiedStacks;
use crate::cuda::CudaPath;
use crate::launchers::ProgramRole;
use crate::recording::{Micros, Pid, Process, ProcessRole, Run, StackId, ThreadId, ThreadState, WaitKind};
use indexmap::IndexMap;
use std::path::Path;

pub struct StoppedProcess<'r> {
    pub run: &'r Run,
    pub record: &'r Process,
    /// Its living threads, with the main thread first.
    pub threads: Vec<(ThreadId, ThreadHistory)>,
    /// It is a rank, or one of several children of a process. A rank's own children are not compared.
    pub is_peer: bool,
    /// The stack of the thread that tells most. `None` if none could be read.
    pub stack: Option<StackId>,
    /// The other threads that are in the user's code, with how many are at each place.
    pub other_threads: Vec<(StackId, usize)>,
}

/// Processes whose threads are at the same places.
pub struct ProcessGroup<'r> {
    pub processes: Vec<StoppedProcess<'r>>,
    pub differs: bool,
}

impl<'r> StoppedProcess<'r> {
    /// The stacks are those from this moment on.
    pub fn all_of(
        run: &'r Run,
        histories: Vec<ThreadHistory>,
        since: Micros,
        stacks: &ClassifiedStacks<'r>,
    ) -> Vec<Self> {
        let new =
            |record| Self { run, record, threads: Vec::new(), is_peer: false, stack: None, other_threads: Vec::new() };
        let mut all: Vec<_> = run.processes.iter().map(new).collect();
        for (index, history) in histories.into_iter().enumerate().filter(|(_, history)| history.is_alive()) {
            all[run.threads[index].process.index()].threads.push((ThreadId::from_index(index), history));
        }
        // After `fast-continue`, the debugger is among them.
        let is_of_program = |record| {
            let origin = |process: &&Process| Some(&run.processes[process.origin?.index()]);
            std::iter::successors(Some(record), origin)
                .all(|process| !matches!(process.role, ProcessRole::Helper | ProcessRole::Debugger(_)))
        };
        all.retain(|process| !process.threads.is_empty() && is_of_program(process.record));
        let parents: Vec<_> = all.iter().filter_map(Self::parent).collect();
        let has_ranks = all.iter().any(|process| process.record.rank.is_some());
        let only_starts_others = |process: &Self| {
            let is_launcher = ProgramRole::of(Path::new(&process.record.executable)) != ProgramRole::Program
                || (has_ranks && process.record.rank.is_none())
                || (process.threads.len() == 1
                    && process.threads[0].1.last_state == Some(ThreadState::Asleep(WaitKind::Join)));
            is_launcher && parents.contains(&process.record.pid) && !process.is_chosen()
        };
        all.retain(|process| !only_starts_others(process));
        all.iter_mut().for_each(|process| process.find_stacks(since, stacks));
        mark_peers(&mut all);
        all
    }

    pub fn is_chosen(&self) -> bool {
        self.run.stop.as_ref().is_some_and(|stop| stop.process == Some(self.record.pid))
    }

    fn parent(&self) -> Option<Pid> {
        let origin = |process: &&Process| Some(&self.run.processes[process.origin?.index()]);
        std::iter::successors(Some(self.record), origin).map(|process| process.pid).find(|&pid| pid != self.record.pid)
    }

    fn find_stacks(&mut self, since: Micros, stacks: &ClassifiedStacks) {
        let (run, main) = (self.run, self.record.pid.main_thread());
        let stop = run.stop.as_ref().filter(|_| self.is_chosen());
        self.threads.sort_by_key(|(id, _)| run.threads[id.index()].tid != main);
        let seen = self.threads.iter().filter_map(|(id, history)| {
            let (stack, tid) = (history.usual_stack(since, stacks)?, run.threads[id.index()].tid);
            let class = stacks.get(stack);
            let has_met_trigger = stop.is_some_and(|stop| stop.thread == Some(tid));
            let awaits_gpu = class.path != CudaPath::None && !class.is_drivers_own && class.site.is_some();
            let is_telling = class.has_own_site() && history.last_state != Some(ThreadState::Asleep(WaitKind::Join));
            Some(([has_met_trigger, awaits_gpu, is_telling], stack))
        });
        let mut seen: Vec<_> = seen.collect();
        seen.sort_by_key(|&(merits, _)| std::cmp::Reverse(merits));
        self.stack = seen.first().map(|&(_, stack)| stack);
        let mut others = IndexMap::<_, (StackId, usize)>::new();
        for &(_, stack) in seen.iter().skip(1).filter(|&&(_, stack)| stacks.get(stack).has_own_site()) {
            others.entry(Place::of(stack, stacks)).or_insert((stack, 0)).1 += 1;
        }
        self.other_threads = others.into_values().collect();
    }

    fn places(&self, stacks: &ClassifiedStacks<'r>) -> (bool, Option<Place<'r>>, Vec<Place<'r>>) {
        let mut others: Vec<_> = self.other_threads.iter().map(|&(stack, _)| Place::of(stack, stacks)).collect();
        others.sort();
        (self.is_peer, self.stack.map(|stack| Place::of(stack, stacks)), others)
    }
}

/// A parent comes before its children.
fn mark_peers(processes: &mut [StoppedProcess]) {
    let parents: Vec<_> = processes.iter().map(StoppedProcess::parent).collect();
    let commonest_parent =
        parents.iter().rev().max_by_key(|&parent| parents.iter().filter(|&other| other == parent).count());
    let has_ranks = processes.iter().any(|process| process.record.rank.is_some());
    let mut ranks = Vec::new();
    for (process, parent) in processes.iter_mut().zip(&parents) {
        let rank = process.record.rank;
        process.is_peer =
            if has_ranks { rank.is_some() && !ranks.contains(&rank) } else { Some(parent) == commonest_parent };
        ranks.push(rank);
    }
}

/// The group that differs comes first, unless a thread of another has met the trigger.
pub fn grouped<'r>(mut processes: Vec<StoppedProcess<'r>>, stacks: &ClassifiedStacks<'r>) -> Vec<ProcessGroup<'r>> {
    let has_met_trigger = |process: &StoppedProcess| {
        process.is_chosen() && process.run.stop.as_ref().is_some_and(|stop| !stop.trigger.is_of_whole_job())
    };
    processes.sort_by_key(|process| (!has_met_trigger(process), process.record.rank));
    let peers = processes.iter().filter(|process| process.is_peer).count();
    let mut by_place = IndexMap::<_, Vec<_>>::new();
    for process in processes {
        by_place.entry(process.places(stacks)).or_default().push(process);
    }
    let mut groups: Vec<_> =
        by_place.into_values().map(|processes| ProcessGroup { processes, differs: false }).collect();
    // The others wait for the rank that is stuck, which itself seldom waits for a rank, and hardly ever in a barrier.
    let likeness = |ProcessGroup { processes, .. }: &ProcessGroup| {
        let class = processes[0].stack.map(|stack| (stacks.get(stack), stacks.calls(stack)));
        let awaits_ranks = class.as_ref().is_some_and(|(class, _)| class.rank_wait.is_some());
        let is_barrier = |name: &str| name.to_lowercase().contains("barrier");
        let in_barrier = class.is_some_and(|(_, calls)| calls.iter().any(|call| call.symbol().is_some_and(is_barrier)));
        (!processes[0].is_peer, 2 * processes.len() > peers, awaits_ranks, processes.len(), in_barrier)
    };
    let least_alike = groups.iter().map(likeness).min();
    let has_others = groups.iter().any(|group| group.processes[0].is_peer && Some(likeness(group)) != least_alike);
    for group in &mut groups {
        group.differs = has_others && Some(likeness(group)) == least_alike;
    }
    groups.sort_by_cached_key(|group| (!has_met_trigger(&group.processes[0]), likeness(group)));
    groups
}
