//! Samples every process of a run at each tick, and chooses how the stack of each running thread is read.

use super::cpu_share::CpuShareLimiter;
use super::debugger_state::DebuggerStateReader;
use super::output::SamplerSharedState;
use super::process::{DiscoveredProcess, ProcessDiscovery, RunProcessMembership, is_gdb_based};
use super::sampled_process::{AllowedStops, ProcessExecOrExitStatus, SampledProcess};
use super::settings::{SamplerSettings, StopPolicy};
use super::stacks::{
    BorrowableTracer, CpuLoad, PerfEventReader, SampledThread, StackInterner, StopWorkerPool, ThreadStopMethod,
    ThreadStopRate, ThreadStopRequest,
};
use super::thinning::TickThinner;
use crate::linux::procfs::{ProcStat, ProcStateLetter, identity, stat_of};
use crate::linux::scheduling::{cpu_time, cpu_time_of};
use crate::linux::{Pid, Tid};
use crate::recording::{
    DebuggerKind, ProcessId, ProcessRole, Record, Sample, SamplingObstacle, THREAD_LIMIT, ThreadId, ThreadState, Tick,
    WaitKind,
};
use nix::unistd::geteuid;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

pub struct ProcessTreeSampler {
    processes: Vec<SampledProcess>,
    discovery: ProcessDiscovery,
    /// The key is the id of the tracing thread. The value is `None` for a tracer that must not be borrowed.
    borrowable_tracers: FxHashMap<Tid, Option<Arc<BorrowableTracer>>>,
    /// Of several debuggers, the oldest one is read.
    debugger_state: Option<(ProcessId, DebuggerStateReader)>,
    process_count: usize,
    thread_count: usize,
    stops: StopPolicy,
    /// The interval that was asked for.
    interval: Duration,
    cpu_share: CpuShareLimiter,
    stop_workers: StopWorkerPool,
    thinner: Option<TickThinner>,
    perf: Option<PerfEventReader>,
    interner: Arc<StackInterner>,
    output: Arc<SamplerSharedState>,
}

impl ProcessTreeSampler {
    pub fn new(
        tree: RunProcessMembership,
        settings: SamplerSettings,
        perf: Option<PerfEventReader>,
        interner: Arc<StackInterner>,
        output: Arc<SamplerSharedState>,
    ) -> Self {
        let mut sampler = Self {
            processes: Vec::new(),
            discovery: ProcessDiscovery::new(tree),
            borrowable_tracers: FxHashMap::default(),
            debugger_state: None,
            process_count: 0,
            thread_count: 0,
            stops: settings.stops,
            interval: settings.interval,
            cpu_share: CpuShareLimiter::new(std::thread::available_parallelism().map_or(1, Into::into), own_cpu_time()),
            stop_workers: StopWorkerPool::new(output.clone()),
            thinner: settings.may_thin_ticks.then(|| TickThinner::new(settings.interval.into(), fastrand::Rng::new())),
            perf,
            interner,
            output,
        };
        sampler.discover();
        sampler
    }

    /// Returns the interval to the next ticks, if that changes.
    pub fn tick(&mut self) -> Option<Duration> {
        let now = Instant::now();
        // New processes are found first, or the time of their first tick would go to the parent that waits for them.
        if self.discovery.is_due(now) {
            self.discover();
        }
        let mut samples = Vec::new();
        let mut index = 0;
        while index < self.processes.len() {
            // A process that has called `execve` is sampled again at once, with its new executable.
            match self.sample_process(index, now, &mut samples) {
                ProcessExecOrExitStatus::Alive => index += 1,
                ProcessExecOrExitStatus::Execed(stat) => {
                    samples.extend(self.processes[index].final_samples());
                    self.processes[index] = self.add_process(self.processes[index].record.pid, &stat, Some(index));
                }
                ProcessExecOrExitStatus::Ended if self.find_threads(index) => {}
                ProcessExecOrExitStatus::Ended if has_live_thread(self.processes[index].record.pid) => index += 1,
                ProcessExecOrExitStatus::Ended => self.discovery.ignore(self.processes.remove(index).record.pid),
            }
        }
        let is_gdb = |process: &SampledProcess| is_gdb_based(process.record.role);
        self.output.has_debugger_now.store(self.processes.iter().any(is_gdb), Ordering::Relaxed);
        let serial_before = self.latest_command_serial();
        self.read_debugger_state(now);
        if self.latest_command_serial() != serial_before || self.is_at_prompt() {
            self.thinner.iter_mut().for_each(TickThinner::start_afresh);
        }
        self.record(Tick { at: self.output.time_of(now), samples });
        self.output.ticks.fetch_add(1, Ordering::Relaxed);
        self.limit_cpu_share(now)
    }

    /// A rate that the user has named is kept, and there is no thinner then.
    fn limit_cpu_share(&mut self, now: Instant) -> Option<Duration> {
        let programs = self.processes.iter().filter(|process| process.record.role == ProcessRole::Ordinary);
        if programs.clone().any(SampledProcess::has_held_thread) {
            self.cpu_share.note_stop();
        }
        self.cpu_share.note_tick(programs.map(SampledProcess::running_threads).sum(), own_cpu_time());
        let thinner = self.thinner.as_mut()?;
        let interval = self.cpu_share.new_interval(self.interval)?;
        self.output.send(thinner.set_interval(self.output.time_of(now), interval.into()));
        Some(interval)
    }

    fn latest_command_serial(&self) -> Option<u64> {
        self.debugger_state.as_ref()?.1.latest_serial()
    }

    fn is_at_prompt(&self) -> bool {
        let awaits_user = |process: &SampledProcess| {
            is_gdb_based(process.record.role)
                && process.main_thread_state() == Some(ThreadState::Asleep(WaitKind::User))
        };
        self.processes.iter().any(awaits_user) && self.processes.iter().any(SampledProcess::are_all_threads_held)
    }

    fn record(&mut self, tick: Tick) {
        let Some(thinner) = &mut self.thinner else { return self.output.send(Record::Tick(tick)) };
        thinner.add(tick).for_each(|record| self.output.send(record));
        *self.output.tick_stride.lock() = thinner.stride();
    }

    fn read_debugger_state(&mut self, now: Instant) {
        let debugger = self.processes.iter().find(|process| is_gdb_based(process.record.role));
        if let Some((_, reader)) =
            self.debugger_state.take_if(|(id, _)| debugger.is_none_or(|debugger| debugger.id != *id))
        {
            reader.finish(now);
        }
        let Some((debugger, state)) = debugger.and_then(|debugger| Some((debugger, debugger.main_thread_state()?)))
        else {
            return;
        };
        match &mut self.debugger_state {
            Some((_, reader)) => reader.read(now, state),
            none => *none = debugger.debugger_state_reader(&self.output).map(|reader| (debugger.id, reader)),
        }
    }

    fn discover(&mut self) {
        let (began, cpu_time_before) = (Instant::now(), cpu_time());
        for index in 0..self.processes.len() {
            self.find_threads(index);
        }
        let index_of =
            |processes: &[SampledProcess], pid| processes.iter().position(|process| process.record.pid == pid);
        for DiscoveredProcess { pid, stat } in self.discovery.search(|pid| index_of(&self.processes, pid).is_some()) {
            let process = self.add_process(pid, &stat, index_of(&self.processes, stat.parent));
            self.processes.push(process);
        }
        self.discovery.note_search(began, cpu_time().saturating_sub(cpu_time_before));
    }

    fn add_process(&mut self, pid: Pid, stat: &ProcStat, origin: Option<usize>) -> SampledProcess {
        let id = ProcessId::from_index(self.process_count);
        self.process_count += 1;
        let mut process = SampledProcess::new(
            id,
            pid,
            stat,
            origin.map(|index| &self.processes[index]),
            &self.interner,
            &self.output,
        );
        // One thread of each process is sampled even beyond the limit, so that its end and its children are seen.
        let free_thread_slots = self.free_thread_slots().max(1);
        process.find_threads(|| next_thread_id(&mut self.thread_count), free_thread_slots, &self.output);
        process
    }

    fn free_thread_slots(&self) -> usize {
        THREAD_LIMIT.saturating_sub(self.processes.iter().map(SampledProcess::thread_count).sum())
    }

    /// Returns whether the process has new threads.
    fn find_threads(&mut self, index: usize) -> bool {
        let (before, free_thread_slots) = (self.thread_count, self.free_thread_slots());
        self.processes[index].find_threads(|| next_thread_id(&mut self.thread_count), free_thread_slots, &self.output);
        self.thread_count > before
    }

    fn sample_process(&mut self, index: usize, now: Instant, samples: &mut Vec<Sample>) -> ProcessExecOrExitStatus {
        self.processes[index].check_tracer(now, &self.output);
        let (tracer, shares_pid_namespace) = (self.processes[index].tracer, self.processes[index].shares_pid_namespace);
        let method = match tracer {
            None => Some(ThreadStopMethod::Seize),
            // The program traces itself.
            Some(_) if !self.processes[index].record.traced => None,
            Some(tracer) => {
                self.borrowable_tracer(tracer).filter(|_| shares_pid_namespace).map(ThreadStopMethod::Borrow)
            }
        };
        let has_stepping_command = self.debugger_state.as_ref().is_some_and(|(_, reader)| reader.may_single_step());
        let is_stepped = self.processes[index].stepping.are_present(now, has_stepping_command);
        let rate = match (self.stops, self.processes[index].record.role) {
            (StopPolicy::Never, _) | (_, ProcessRole::Starting) => None,
            (StopPolicy::WithinBudget, ProcessRole::Ordinary) => Some(ThreadStopRate::WithinBudget),
            (StopPolicy::AtEveryTick, ProcessRole::Ordinary) => Some(ThreadStopRate::EveryTick),
            (_, ProcessRole::Debugger(_)) => Some(ThreadStopRate::Low),
            (_, ProcessRole::Helper) => Some(ThreadStopRate::VeryLow),
        };
        let running_threads = self.processes[index].running_threads();
        let load = CpuLoad { running_threads, pause_factor: self.cpu_share.pause_factor() };
        let is_recorded = self.thinner.as_ref().is_none_or(TickThinner::records_next_tick);
        self.processes[index].sample_threads(samples, &self.output, |thread, allowed| match (&method, rate) {
            (_, Some(rate)) if self.perf.as_ref().is_some_and(|perf| perf.covers(thread, rate, now)) => {}
            _ if !is_recorded || allowed == AllowedStops::None => {}
            (Some(ThreadStopMethod::Borrow(_)), _) if is_stepped => {}
            (Some(ThreadStopMethod::Seize), _) if allowed == AllowedStops::OnlyBorrow => {}
            (Some(method), Some(rate)) if thread.stop_budget.lock().try_begin(now) => {
                let rate = if thread.is_driver_thread.load(Ordering::Relaxed) {
                    ThreadStopRate::VeryLow
                } else if rate == ThreadStopRate::WithinBudget
                    && self.perf.is_some()
                    && thread.python.has_entered_python()
                {
                    // These stops take the place of perf_event, and should not cost much more.
                    ThreadStopRate::Low
                } else {
                    rate
                };
                self.stop_workers.submit(ThreadStopRequest {
                    thread: thread.clone(),
                    method: method.clone(),
                    rate,
                    load,
                });
            }
            (None, Some(_)) => self.output.note_obstacle(SamplingObstacle::ForeignTracer),
            _ => {}
        })
    }

    /// A tracer that is not part of the program is a debugger. Only the debuggers that are known to ignore an
    /// extra system-call stop are borrowed (rule 3 in docs/internals/sampling.md).
    fn borrowable_tracer(&mut self, tracer: Tid) -> Option<Arc<BorrowableTracer>> {
        if let Some(known) = self.borrowable_tracers.get(&tracer) {
            return known.clone();
        }
        let Some(debugger) = self.processes.iter_mut().find(|process| process.thread(tracer).is_some()) else {
            self.discovery.add_attaching_debugger(tracer);
            return None;
        };
        let borrowable_tracer = match debugger.record.role {
            role if is_gdb_based(role) => {
                // dbgprof runs this executable later. Under sudo, it must not run a file that another user has named
                // gdb.
                if identity(tracer).is_some_and(|identity| identity.owner == geteuid()) {
                    self.output.debugger.get_or_init(|| debugger.record.executable.clone().into());
                }
                debugger.thread(tracer).cloned().and_then(BorrowableTracer::of)
            }
            _ => {
                debugger
                    .update_record(&self.output, |process| process.role = ProcessRole::Debugger(DebuggerKind::Other));
                None
            }
        };
        self.borrowable_tracers.entry(tracer).or_insert(borrowable_tracer).clone()
    }

    pub fn thread(&self, tid: Tid) -> Option<&Arc<SampledThread>> {
        self.processes.iter().find_map(|process| process.thread(tid))
    }

    pub fn has_running_thread(&self) -> bool {
        self.processes.iter().any(|process| process.running_threads() > 0)
    }

    /// Whether the program under the debugger has been seen outside the dynamic loader.
    pub fn has_program_begun(&self) -> bool {
        self.processes.iter().any(|process| {
            process.record.is_debugged() && process.record.role == ProcessRole::Ordinary && process.has_left_loader()
        })
    }

    /// Returns dbgprof's CPU time while the program wanted every CPU.
    pub fn finish(mut self) -> Duration {
        self.processes.iter_mut().for_each(|process| process.record_last_write(&self.output));
        self.thinner.and_then(TickThinner::finish).into_iter().for_each(|record| self.output.send(record));
        self.debugger_state.into_iter().for_each(|(_, reader)| reader.finish(Instant::now()));
        self.perf.into_iter().for_each(PerfEventReader::finish);
        self.stop_workers.finish();
        self.output.close();
        self.cpu_share.competing
    }
}

fn own_cpu_time() -> Duration {
    cpu_time_of(Pid::own()).unwrap_or_default()
}

/// When a second thread calls `execve`, it trades ids with the main thread, which has exited. A search for threads at
/// that moment finds none, although the process lives on. One reading of `stat` may be that of the old main thread.
fn has_live_thread(pid: Pid) -> bool {
    (0..2).filter_map(|_| stat_of(pid)).any(|stat| stat.state != ProcStateLetter::Dead || stat.thread_count > 1)
}

fn next_thread_id(count: &mut usize) -> ThreadId {
    *count += 1;
    ThreadId::from_index(*count - 1)
}
