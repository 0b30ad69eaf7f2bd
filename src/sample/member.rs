//! One process of the tree, between two calls of `execve`.

use super::catalog::StackInterner;
use super::log::Log;
use super::peek::{Peeker, Surroundings};
use super::procfs::{self, Layout, Letter, Stat};
use super::roles::{Newcomer, role_of};
use super::rota::Rota;
use super::space::Space;
use super::subject::Subject;
use crate::host::{ProcessEnvironment, environment_of};
use crate::platform::is_same_file;
use crate::recording::{
    CounterDeltas, Process, ProcessId, ProcessRole, Record, Sample, SamplingObstacle, Thread, ThreadId, ThreadState,
};
use crate::sys::{Address, Pid, Tid, memory};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TRACER_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A forked child that wants to be traced asks for it at once, and would be refused during a stop of ours.
const FORK_GRACE: Duration = Duration::from_millis(50);

pub struct Member {
    pub id: ProcessId,
    pub record: Process,
    pub tracer: Option<Tid>,
    /// In another pid namespace its threads have other ids, and dbgprof has none.
    pub shares_ids: bool,
    tracer_check_due: Instant,
    blocking_flag: Option<Address>,
    layout: Option<Layout>,
    is_bare_fork: bool,
    space: Arc<Space>,
    threads: Vec<(Peeker, Thread)>,
    tids: FxHashSet<Tid>,
    rota: Rota,
}

/// What a look at a process's threads showed.
pub enum Outcome {
    Alive,
    /// It has called `execve`, and now is this.
    Replaced(Stat),
    Ended,
}

impl Member {
    pub fn new(
        id: ProcessId,
        pid: Pid,
        stat: &Stat,
        origin: Option<&Member>,
        catalog: &Arc<StackInterner>,
        log: &Log,
    ) -> Self {
        let through = procfs::threads_of(pid).last().unwrap_or(pid.main_thread());
        let executable = procfs::executable(pid, through).unwrap_or_else(|| stat.name.clone().into());
        let ProcessEnvironment { bearing_on_speed, has_sanitizers_variables, .. } = environment_of(pid, through);
        let role = role_of(&Newcomer {
            executable: &executable,
            name: &stat.name,
            arguments: &procfs::arguments(pid, through),
            is_bare_fork: stat.is_bare_fork,
            has_sanitizers_variables,
            origin: origin.map(|origin| origin.record.role),
        });
        let record = Process {
            pid,
            origin: origin.map(|origin| origin.id),
            executable: executable.to_string_lossy().into(),
            role,
            traced: false,
            is_sanitized: has_sanitizers_variables && role == ProcessRole::Ordinary,
            environment: bearing_on_speed,
            blocks_launches: false,
        };
        log.send(Record::Process(id, record.clone()));
        Self {
            id,
            record,
            tracer: None,
            shares_ids: is_same_file(format!("/proc/{through}/ns/pid"), "/proc/self/ns/pid"),
            tracer_check_due: log.start,
            blocking_flag: None,
            layout: stat.layout,
            is_bare_fork: stat.is_bare_fork,
            space: Space::new(
                pid,
                catalog.clone(),
                origin.filter(|_| stat.is_bare_fork).map(|parent| parent.space.clone()),
            ),
            threads: Vec::new(),
            tids: FxHashSet::default(),
            rota: Rota::new(pid),
        }
    }

    pub fn amend(&mut self, log: &Log, change: impl FnOnce(&mut Process)) {
        let before = self.record.clone();
        change(&mut self.record);
        if self.record != before {
            log.send(Record::Process(self.id, self.record.clone()));
        }
    }

    /// `room` is how many more may be watched.
    pub fn find_threads(&mut self, mut next_id: impl FnMut() -> ThreadId, room: usize, log: &Log) {
        let limit = self.threads.len() + room;
        for tid in procfs::threads_of(self.record.pid) {
            if self.tids.contains(&tid) {
                continue;
            }
            if self.threads.len() >= limit {
                return log.obstacle(SamplingObstacle::TooManyThreads);
            }
            // A main thread that has exited stays listed.
            let files = procfs::ThreadFiles::new(self.record.pid, tid);
            let Some(stat) = files.stat().filter(|stat| stat.letter != Letter::Dead) else { continue };
            let (id, thread) = (next_id(), Thread { process: self.id, tid, name: stat.name });
            log.send(Record::Thread(id, thread.clone()));
            self.threads.push((Peeker::new(Subject::new(id, tid, self.space.clone())), thread));
            self.tids.insert(tid);
        }
    }

    pub fn thread_count(&self) -> usize {
        self.threads.len()
    }

    pub fn thread(&self, tid: Tid) -> Option<&Arc<Subject>> {
        self.threads.iter().map(|(peeker, _)| &peeker.subject).find(|subject| subject.tid == tid)
    }

    /// Adds a sample for each thread that has changed, and calls `on_running` at once for each that is running.
    pub fn look(
        &mut self,
        samples: &mut Vec<Sample>,
        log: &Log,
        mut on_running: impl FnMut(&Arc<Subject>, bool),
    ) -> Outcome {
        let is_due = self.rota.begin(self.threads.len());
        let (first, rest): (Vec<_>, Vec<_>) =
            (0..self.threads.len()).partition(|&index| is_due(index) || !self.threads[index].0.is_dormant());
        let mut successor = self.look_at(&first, samples, log, &mut on_running);
        if successor.is_none() && self.rota.has_missed_some() {
            successor = self.look_at(&rest, samples, log, &mut on_running);
            self.rota.note_catching_up();
        }
        self.threads
            .retain(|(peeker, thread)| peeker.state != Some(ThreadState::Gone) || !self.tids.remove(&thread.tid));
        successor.map_or(if self.threads.is_empty() { Outcome::Ended } else { Outcome::Alive }, Outcome::Replaced)
    }

    /// Breaks off with what the process has become, if it has called `execve`.
    fn look_at(
        &mut self,
        indexes: &[usize],
        samples: &mut Vec<Sample>,
        log: &Log,
        on_running: &mut impl FnMut(&Arc<Subject>, bool),
    ) -> Option<Stat> {
        let is_debugger = matches!(self.record.role, ProcessRole::Debugger(_));
        let around = Surroundings { is_debugger, is_sibling: &|tid| self.tids.contains(&tid), log };
        let mut is_agent = false;
        for &index in indexes {
            let (peeker, thread) = &mut self.threads[index];
            let Some(glance) = peeker.glance() else { continue };
            if let Some(stat) = &glance.stat {
                if stat.layout.is_some() && stat.layout != self.layout {
                    return glance.stat;
                }
                if stat.name != thread.name {
                    thread.name.clone_from(&stat.name);
                    log.send(Record::Thread(peeker.subject.id, thread.clone()));
                    is_agent |= super::roles::is_agent(&stat.name);
                }
                self.space.note_size(stat.mapped_bytes);
            }
            let before = peeker.schedule.unwrap_or_default().ran;
            let sample = peeker.sample(&glance, &around);
            self.rota.note(peeker.schedule.unwrap_or_default().ran.saturating_sub(before));
            if sample.state == ThreadState::Running && glance.stat.is_some_and(|stat| stat.layout.is_some()) {
                let has_run = peeker.schedule.is_none_or(|schedule| schedule.ran > FORK_GRACE);
                on_running(&peeker.subject, !self.is_bare_fork || has_run);
            } else if matches!(sample.state, ThreadState::Held(_)) && self.tracer.is_none() {
                self.tracer_check_due = log.start;
            }
            samples.push(sample);
        }
        if is_agent && self.is_bare_fork {
            self.amend(log, |process| process.role = ProcessRole::Helper);
        }
        None
    }

    /// Its stacks have passed through more than the loader, or it has run for longer than a loader does.
    pub fn has_begun(&self) -> bool {
        let has_run =
            |(peeker, _): &(Peeker, Thread)| peeker.schedule.is_some_and(|schedule| schedule.ran > FORK_GRACE);
        self.space.modules_seen() > 1 || self.threads.iter().any(has_run)
    }

    /// The last samples of a process that has called `execve`.
    pub fn farewells(&self) -> impl Iterator<Item = Sample> {
        let gone = |thread| Sample {
            thread,
            state: ThreadState::Gone,
            stack: None,
            growth: CounterDeltas::default(),
            trap: None,
        };
        self.threads.iter().map(move |(peeker, _)| gone(peeker.subject.id))
    }

    pub fn check_tracer(&mut self, now: Instant, log: &Log) {
        if now < self.tracer_check_due {
            return;
        }
        let Some(status) = self.threads.first().and_then(|(peeker, _)| peeker.subject.files.status()) else { return };
        if status.tracer != self.tracer && status.tracer.is_some_and(procfs::is_own_thread) {
            return;
        }
        (self.tracer, self.tracer_check_due) = (status.tracer, now + TRACER_CHECK_INTERVAL);
        let blocks_launches = status.tracer.is_some() && self.blocks_launches();
        self.amend(log, |process| {
            process.traced |= status.tracer.is_some();
            // Whatever its name, what a debugger runs is the program.
            if process.traced && matches!(process.role, ProcessRole::Debugger(_)) {
                process.role = ProcessRole::Ordinary;
            }
            process.blocks_launches |= blocks_launches;
        });
    }

    /// `set cuda launch_blocking on` reaches the driver through a variable that libcuda exports.
    fn blocks_launches(&mut self) -> bool {
        let Some((peeker, _)) = self.threads.first() else { return false };
        let (tid, (library, symbol)) = (peeker.subject.tid, crate::cuda::driver::LAUNCH_BLOCKING_FLAG);
        self.blocking_flag = self.blocking_flag.or_else(|| self.space.regions(tid).export(library, symbol));
        self.blocking_flag.is_some_and(|flag| memory::read_array(tid, flag) == Ok([1]))
    }
}
