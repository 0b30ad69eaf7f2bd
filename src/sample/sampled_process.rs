//! Samples the threads of one process. After an `execve`, the process is a new `SampledProcess`.

use super::debugger_state::DebuggerStateReader;
use super::idle_threads::IdleThreadReadSchedule;
use super::output::SamplerSharedState;
use super::process::{ProcessRoleClues, TracerRole, is_cuda_debug_agent, role_of, role_of_tracer};
use super::single_stepping::SingleSteppingSigns;
use super::stacks::{AddressSpace, ProcessInfoForPeek, ProcessPythonState, SampledThread, StackInterner, ThreadPeeker};
use crate::host::{RelevantEnvironmentVariables, environment_of};
use crate::linux::procfs::{self, ExecFingerprint, ProcStat, ProcStateLetter, ThreadProcFiles};
use crate::linux::{Address, Pid, Tid, memory};
use crate::platform::is_same_file;
use crate::recording::{
    Micros, Process, ProcessId, ProcessRole, Record, Sample, SamplingObstacle, Thread, ThreadCounterDeltas, ThreadId,
    ThreadState,
};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TRACER_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A fresh fork is not seized until it has used this much CPU time. A child that wants to be traced calls
/// `PTRACE_TRACEME` at once, which would fail while dbgprof has seized it.
const STARTUP_CPU_TIME: Duration = Duration::from_millis(50);

pub struct SampledProcess {
    pub id: ProcessId,
    pub record: Process,
    pub tracer: Option<Tid>,
    /// A process in another pid namespace knows its threads by other ids, and has no id for dbgprof.
    pub shares_pid_namespace: bool,
    pub stepping: SingleSteppingSigns,
    tracer_check_due: Instant,
    /// How many bytes the main thread of a rank has written, and when that was last seen to grow.
    written: (Option<u64>, Option<Micros>),
    launch_blocking_flag: Option<Address>,
    exec_fingerprint: Option<ExecFingerprint>,
    is_fork_without_exec: bool,
    address_space: Arc<AddressSpace>,
    python: Arc<ProcessPythonState>,
    threads: Vec<(ThreadPeeker, Thread)>,
    tids: FxHashSet<Tid>,
    idle_schedule: IdleThreadReadSchedule,
}

/// Whether a process still runs the same program, as sampling its threads has shown.
pub enum ProcessExecOrExitStatus {
    Alive,
    /// The process has called `execve`. The value is its `stat` after that call.
    Execed(ProcStat),
    Ended,
}

/// How a running thread may be stopped at this tick.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AllowedStops {
    None,
    OnlyBorrow,
    Any,
}

impl SampledProcess {
    pub fn new(
        id: ProcessId,
        pid: Pid,
        stat: &ProcStat,
        origin: Option<&SampledProcess>,
        interner: &Arc<StackInterner>,
        output: &SamplerSharedState,
    ) -> Self {
        let via_tid = procfs::threads_of(pid).last().unwrap_or(pid.main_thread());
        let executable = procfs::executable(pid, via_tid).unwrap_or_else(|| stat.name.clone().into());
        let RelevantEnvironmentVariables { speed_variables, has_sanitizers_variables, rank, .. } =
            environment_of(pid, via_tid);
        let arguments = procfs::arguments(pid, via_tid);
        let role = role_of(&ProcessRoleClues {
            executable: &executable,
            name: &stat.name,
            arguments: &arguments,
            is_fork_without_exec: stat.is_fork_without_exec,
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
            environment: speed_variables,
            blocks_launches: false,
            rank,
            last_write: None,
        };
        output.send(Record::Process(id, record.clone()));
        Self {
            id,
            python: ProcessPythonState::new(&record, &arguments),
            record,
            tracer: None,
            stepping: SingleSteppingSigns::default(),
            shares_pid_namespace: is_same_file(format!("/proc/{via_tid}/ns/pid"), "/proc/self/ns/pid"),
            tracer_check_due: output.start,
            written: (None, None),
            launch_blocking_flag: None,
            exec_fingerprint: stat.exec_fingerprint,
            is_fork_without_exec: stat.is_fork_without_exec,
            address_space: AddressSpace::new(
                pid,
                interner.clone(),
                origin.filter(|_| stat.is_fork_without_exec).map(|parent| parent.address_space.clone()),
            ),
            threads: Vec::new(),
            tids: FxHashSet::default(),
            idle_schedule: IdleThreadReadSchedule::new(pid),
        }
    }

    pub fn update_record(&mut self, output: &SamplerSharedState, change: impl FnOnce(&mut Process)) {
        let before = self.record.clone();
        change(&mut self.record);
        if self.record != before {
            output.send(Record::Process(self.id, self.record.clone()));
        }
    }

    /// Starts to sample the threads that have appeared since the last call.
    pub fn find_threads(
        &mut self,
        mut next_id: impl FnMut() -> ThreadId,
        new_thread_limit: usize,
        output: &SamplerSharedState,
    ) {
        let limit = self.threads.len() + new_thread_limit;
        for tid in procfs::threads_of(self.record.pid) {
            if self.tids.contains(&tid) {
                continue;
            }
            if self.threads.len() >= limit {
                return output.note_obstacle(SamplingObstacle::TooManyThreads);
            }
            // A main thread that has exited stays listed in /proc.
            let files = ThreadProcFiles::new(self.record.pid, tid);
            let Some(stat) = files.stat().filter(|stat| stat.state != ProcStateLetter::Dead) else { continue };
            let (id, record) = (next_id(), Thread { process: self.id, tid, name: stat.name });
            output.send(Record::Thread(id, record.clone()));
            let thread = SampledThread::new(id, tid, self.address_space.clone(), self.python.clone());
            self.threads.push((ThreadPeeker::new(thread), record));
            self.tids.insert(tid);
        }
    }

    pub fn thread_count(&self) -> usize {
        self.threads.len()
    }

    pub fn has_held_thread(&self) -> bool {
        self.threads.iter().any(|(peeker, _)| matches!(peeker.state, Some(ThreadState::Held(_))))
    }

    /// The threads that were on a CPU or waiting for one when they were last read.
    pub fn running_threads(&self) -> usize {
        self.threads.iter().filter(|(peeker, _)| peeker.state == Some(ThreadState::Running)).count()
    }

    pub fn thread(&self, tid: Tid) -> Option<&Arc<SampledThread>> {
        self.threads.iter().map(|(peeker, _)| &peeker.thread).find(|thread| thread.tid == tid)
    }

    /// Returns `None` in the middle of an `execve`.
    pub fn debugger_state_reader(&self, output: &Arc<SamplerSharedState>) -> Option<DebuggerStateReader> {
        let main_thread = self.thread(self.record.pid.main_thread())?.clone();
        Some(DebuggerStateReader::new(main_thread, self.exec_fingerprint?.stack_start(), output.clone()))
    }

    pub fn main_thread_state(&self) -> Option<ThreadState> {
        self.threads.iter().find(|(_, record)| record.tid == self.record.pid.main_thread())?.0.state
    }

    pub fn are_all_threads_held(&self) -> bool {
        self.record.traced && self.threads.iter().all(|(peeker, _)| matches!(peeker.state, Some(ThreadState::Held(_))))
    }

    /// Adds a sample for each thread that has changed, and calls `on_running` at once for each thread that is running.
    pub fn sample_threads(
        &mut self,
        samples: &mut Vec<Sample>,
        output: &SamplerSharedState,
        mut on_running: impl FnMut(&Arc<SampledThread>, AllowedStops),
    ) -> ProcessExecOrExitStatus {
        let is_due = self.idle_schedule.begin_tick(self.threads.len());
        let (due, idle): (Vec<_>, Vec<_>) =
            (0..self.threads.len()).partition(|&index| is_due(index) || !self.threads[index].0.is_idle());
        let mut stat_after_exec = self.sample_threads_at(&due, samples, output, &mut on_running);
        if stat_after_exec.is_none() && self.idle_schedule.has_unexplained_cpu_time() {
            stat_after_exec = self.sample_threads_at(&idle, samples, output, &mut on_running);
            self.idle_schedule.note_all_read();
        }
        if self.threads.iter().any(|(peeker, _)| matches!(peeker.state, Some(ThreadState::Held(_)))) {
            self.stepping.note_held(Instant::now());
        }
        // After an `execve`, a late stack may have found the interpreter of the next program.
        if let Some(python) = self.python.take_record().filter(|_| stat_after_exec.is_none()) {
            output.send(Record::Python(self.id, python));
        }
        self.threads
            .retain(|(peeker, record)| peeker.state != Some(ThreadState::Gone) || !self.tids.remove(&record.tid));
        stat_after_exec.map_or(
            if self.threads.is_empty() { ProcessExecOrExitStatus::Ended } else { ProcessExecOrExitStatus::Alive },
            ProcessExecOrExitStatus::Execed,
        )
    }

    /// If the process has called `execve`, this returns early with the process's new `stat`.
    fn sample_threads_at(
        &mut self,
        indexes: &[usize],
        samples: &mut Vec<Sample>,
        output: &SamplerSharedState,
        on_running: &mut impl FnMut(&Arc<SampledThread>, AllowedStops),
    ) -> Option<ProcStat> {
        let is_debugger = matches!(self.record.role, ProcessRole::Debugger(_));
        let context = ProcessInfoForPeek { is_debugger, is_sibling: &|tid| self.tids.contains(&tid), output };
        let mut has_agent_thread = false;
        for &index in indexes {
            let (peeker, record) = &mut self.threads[index];
            let Some(reading) = peeker.read_proc() else { continue };
            if let Some(stat) = &reading.stat {
                if stat.exec_fingerprint.is_some() && stat.exec_fingerprint != self.exec_fingerprint {
                    return reading.stat;
                }
                if stat.name != record.name {
                    record.name.clone_from(&stat.name);
                    output.send(Record::Thread(peeker.thread.id, record.clone()));
                    has_agent_thread |= is_cuda_debug_agent(&stat.name);
                }
                self.address_space.note_mapped_bytes(stat.mapped_bytes);
            }
            let cpu_time_before = peeker.schedstat.unwrap_or_default().ran;
            let sample = peeker.sample(&reading, &context);
            self.idle_schedule.note_cpu_time(peeker.schedstat.unwrap_or_default().ran.saturating_sub(cpu_time_before));
            peeker.thread.stop_budget.lock().frequent_wakes.note_sample(&sample, Instant::now());
            if sample.state == ThreadState::Running && reading.stat.is_some_and(|stat| stat.exec_fingerprint.is_some())
            {
                let has_run = peeker.schedstat.is_none_or(|schedstat| schedstat.ran > STARTUP_CPU_TIME);
                let stops = match peeker.may_be_stopped(&sample) {
                    false => AllowedStops::None,
                    true if self.is_fork_without_exec && !has_run => AllowedStops::OnlyBorrow,
                    true => AllowedStops::Any,
                };
                on_running(&peeker.thread, stops);
            } else if matches!(sample.state, ThreadState::Held(_)) && self.tracer.is_none() {
                self.tracer_check_due = output.start;
            }
            self.stepping.note_sample(&sample, Instant::now());
            samples.push(sample);
        }
        if has_agent_thread && self.is_fork_without_exec {
            self.update_record(output, |process| process.role = ProcessRole::Helper);
        }
        None
    }

    /// Whether the process's stacks have passed through a module besides the dynamic loader, or a thread has run for
    /// longer than the loader does.
    pub fn has_left_loader(&self) -> bool {
        let has_run = |(peeker, _): &(ThreadPeeker, Thread)| {
            peeker.schedstat.is_some_and(|schedstat| schedstat.ran > STARTUP_CPU_TIME)
        };
        self.address_space.modules_on_stacks() > 1 || self.threads.iter().any(has_run)
    }

    /// Returns the samples that mark all threads as gone, for a process that has called `execve`.
    pub fn final_samples(&self) -> impl Iterator<Item = Sample> {
        let gone = |thread| Sample {
            thread,
            state: ThreadState::Gone,
            stack: None,
            growth: ThreadCounterDeltas::default(),
            trap: None,
        };
        self.threads.iter().map(move |(peeker, _)| gone(peeker.thread.id))
    }

    pub fn check_tracer(&mut self, now: Instant, output: &SamplerSharedState) {
        if now < self.tracer_check_due {
            return;
        }
        let Some(status) = self.first_threads_status() else { return };
        if status.tracer != self.tracer && status.tracer.is_some_and(procfs::is_own_thread) {
            return;
        }
        if let Some(tracer) = status.tracer.filter(|_| !self.record.traced) {
            let is_part_of_program = role_of_tracer(tracer, &self.record) == TracerRole::PartOfProgram;
            // A tracer that has let go and ended meanwhile has shown nothing of itself.
            let has_let_go = self.first_threads_status().is_none_or(|now| now.tracer != status.tracer);
            if is_part_of_program || has_let_go {
                self.tracer = status.tracer;
                return;
            }
        }
        (self.tracer, self.tracer_check_due) = (status.tracer, now + TRACER_CHECK_INTERVAL);
        let written = self.record.rank.and_then(|_| procfs::bytes_written_by(self.record.pid.main_thread()));
        if std::mem::replace(&mut self.written.0, written).is_some_and(|before| Some(before) < written) {
            self.written.1 = Some((now - output.start).into());
        }
        let blocks_launches = status.tracer.is_some() && self.blocks_launches();
        self.update_record(output, |process| {
            process.traced |= status.tracer.is_some();
            // A process that a debugger traces is the program, even if its executable is a debugger.
            if process.traced && matches!(process.role, ProcessRole::Debugger(_)) {
                process.role = ProcessRole::Ordinary;
            }
            process.blocks_launches |= blocks_launches;
        });
    }

    pub fn record_last_write(&mut self, output: &SamplerSharedState) {
        let (_, last_write) = self.written;
        self.update_record(output, |process| process.last_write = last_write);
    }

    fn first_threads_status(&self) -> Option<procfs::ProcStatus> {
        self.threads.first()?.0.thread.files.status()
    }

    /// `set cuda launch_blocking on` reaches the driver through a variable that libcuda exports.
    fn blocks_launches(&mut self) -> bool {
        let Some((peeker, _)) = self.threads.first() else { return false };
        let (tid, (library, symbol)) = (peeker.thread.tid, crate::cuda::driver::LAUNCH_BLOCKING_FLAG);
        self.launch_blocking_flag =
            self.launch_blocking_flag.or_else(|| self.address_space.regions(tid).export(library, symbol));
        self.launch_blocking_flag.is_some_and(|flag| memory::read_array(tid, flag) == Ok([1]))
    }
}
