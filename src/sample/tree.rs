//! The process tree, and one tick over it.

use super::borrow::Lender;
use super::budget::Pace;
use super::catalog::StackInterner;
use super::discovery::{Discovery, Found};
use super::family::ProcessTree;
use super::log::Log;
use super::member::{Member, Outcome};
use super::perf::PerfReader;
use super::procfs::{Stat, standing};
use super::roles::is_gdb_based;
use super::stoppers::{Job, Stoppers, Way};
use super::{SamplerSettings, StopPolicy};
use crate::recording::{
    DebuggerKind, ProcessId, ProcessRole, Record, Sample, SamplingObstacle, THREAD_LIMIT, ThreadId, Tick,
};
use crate::sys::scheduling::cpu_time;
use crate::sys::{Pid, Tid};
use nix::unistd::geteuid;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

pub struct Tree {
    members: Vec<Member>,
    discovery: Discovery,
    /// By the id of the tracing thread. `None` for a tracer that must not be borrowed.
    lenders: FxHashMap<Tid, Option<Arc<Lender>>>,
    process_count: usize,
    thread_count: usize,
    stops: StopPolicy,
    stoppers: Stoppers,
    perf: Option<PerfReader>,
    catalog: Arc<StackInterner>,
    log: Arc<Log>,
}

impl Tree {
    pub fn new(
        family: ProcessTree,
        settings: SamplerSettings,
        perf: Option<PerfReader>,
        catalog: Arc<StackInterner>,
        log: Arc<Log>,
    ) -> Self {
        let mut tree = Self {
            members: Vec::new(),
            discovery: Discovery::new(family),
            lenders: FxHashMap::default(),
            process_count: 0,
            thread_count: 0,
            stops: settings.stops,
            stoppers: Stoppers::new(log.clone()),
            perf,
            catalog,
            log,
        };
        tree.discover();
        tree
    }

    pub fn tick(&mut self) {
        let now = Instant::now();
        // First, or a newcomer's first tick would go to the parent that waits for it.
        if self.discovery.is_due(now) {
            self.discover();
        }
        let mut samples = Vec::new();
        let mut index = 0;
        while index < self.members.len() {
            // A process that has called `execve` is looked at again at once, as what it has become.
            match self.look_at(index, now, &mut samples) {
                Outcome::Alive => index += 1,
                Outcome::Replaced(stat) => {
                    samples.extend(self.members[index].farewells());
                    self.members[index] = self.admit(self.members[index].record.pid, &stat, Some(index));
                }
                Outcome::Ended if self.find_threads(index) => {}
                Outcome::Ended => self.discovery.ignore(self.members.remove(index).record.pid),
            }
        }
        let is_gdb = |member: &Member| is_gdb_based(member.record.role);
        self.log.has_debugger_now.store(self.members.iter().any(is_gdb), Ordering::Relaxed);
        self.log.send(Record::Tick(Tick { at: self.log.time_of(now), samples }));
        self.log.ticks.fetch_add(1, Ordering::Relaxed);
    }

    fn discover(&mut self) {
        let (began, spent) = (Instant::now(), cpu_time());
        for index in 0..self.members.len() {
            self.find_threads(index);
        }
        let index_of = |members: &[Member], pid| members.iter().position(|member| member.record.pid == pid);
        for Found { pid, stat } in self.discovery.search(|pid| index_of(&self.members, pid).is_some()) {
            let member = self.admit(pid, &stat, index_of(&self.members, stat.parent));
            self.members.push(member);
        }
        self.discovery.note_search(began, cpu_time().saturating_sub(spent));
    }

    fn admit(&mut self, pid: Pid, stat: &Stat, origin: Option<usize>) -> Member {
        let id = ProcessId::from_index(self.process_count);
        self.process_count += 1;
        let mut member = Member::new(id, pid, stat, origin.map(|index| &self.members[index]), &self.catalog, &self.log);
        // Each process gets a thread, so that its end and its children are seen.
        let room = self.room().max(1);
        member.find_threads(|| next_thread(&mut self.thread_count), room, &self.log);
        member
    }

    fn room(&self) -> usize {
        THREAD_LIMIT.saturating_sub(self.members.iter().map(Member::thread_count).sum())
    }

    /// Whether there were new ones.
    fn find_threads(&mut self, index: usize) -> bool {
        let (before, room) = (self.thread_count, self.room());
        self.members[index].find_threads(|| next_thread(&mut self.thread_count), room, &self.log);
        self.thread_count > before
    }

    fn look_at(&mut self, index: usize, now: Instant, samples: &mut Vec<Sample>) -> Outcome {
        self.members[index].check_tracer(now, &self.log);
        let (tracer, shares_ids) = (self.members[index].tracer, self.members[index].shares_ids);
        let way = tracer.map_or(Some(Way::Seize), |tracer| self.lender(tracer).filter(|_| shares_ids).map(Way::Borrow));
        let pace = match (self.stops, self.members[index].record.role) {
            (StopPolicy::Never, _) | (_, ProcessRole::Starting) => None,
            (StopPolicy::WithinBudget, ProcessRole::Ordinary) => Some(Pace::Thrifty),
            (StopPolicy::AtEveryTick, ProcessRole::Ordinary) => Some(Pace::EveryTick),
            (_, ProcessRole::Debugger(_)) => Some(Pace::Sparse),
            (_, ProcessRole::Helper) => Some(Pace::Rare),
        };
        self.members[index].look(samples, &self.log, |subject, may_be_seized| match (&way, pace) {
            (_, Some(pace)) if self.perf.as_ref().is_some_and(|perf| perf.covers(subject, pace, now)) => {}
            (Some(Way::Seize), _) if !may_be_seized => {}
            (Some(way), Some(pace)) if subject.budget.lock().begin(now) => {
                let pace = if subject.is_drivers_own.load(Ordering::Relaxed) { Pace::Rare } else { pace };
                self.stoppers.submit(Job { subject: subject.clone(), way: way.clone(), pace });
            }
            (None, Some(_)) => self.log.obstacle(SamplingObstacle::ForeignTracer),
            _ => {}
        })
    }

    /// Whatever traces a process of the tree is a debugger. Rule 3: only those that are known to shrug off a spare
    /// stop are borrowed.
    fn lender(&mut self, tracer: Tid) -> Option<Arc<Lender>> {
        if let Some(known) = self.lenders.get(&tracer) {
            return known.clone();
        }
        let Some(debugger) = self.members.iter_mut().find(|member| member.thread(tracer).is_some()) else {
            self.discovery.welcome(tracer);
            return None;
        };
        let lender = match debugger.record.role {
            role if is_gdb_based(role) => {
                // It will be run. Under sudo, a file that another user has named gdb must not be.
                if standing(tracer).is_some_and(|standing| standing.owner == geteuid()) {
                    self.log.debugger.get_or_init(|| debugger.record.executable.clone().into());
                }
                debugger.thread(tracer).cloned().map(Lender::new)
            }
            _ => {
                debugger.amend(&self.log, |process| process.role = ProcessRole::Debugger(DebuggerKind::Other));
                None
            }
        };
        self.lenders.entry(tracer).or_insert(lender).clone()
    }

    /// Whether a debugger's program has been seen outside the loader.
    pub fn has_program_begun(&self) -> bool {
        self.members.iter().any(|member| {
            member.record.is_debugged() && member.record.role == ProcessRole::Ordinary && member.has_begun()
        })
    }

    pub fn finish(self) {
        self.perf.into_iter().for_each(PerfReader::finish);
        self.stoppers.finish();
        self.log.close();
    }
}

fn next_thread(count: &mut usize) -> ThreadId {
    *count += 1;
    ThreadId::from_index(*count - 1)
}
