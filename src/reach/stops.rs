//! Records where the job is at a trigger, and has that reported.

use super::agent::{PlacedAgent, ProcessField};
use super::probes::skip_probes_frames;
use super::program::{WatchedProgram, kernel_symbol};
use super::settings::ReachSettings;
use super::trigger::{MetTrigger, Trigger};
use crate::cuda::driver::failed_assertion_in;
use crate::cuda::extended_lambdas;
use crate::host::file_in_memory;
use crate::linux::memory::ProcessMemory;
use crate::linux::{Address, Pid};
use crate::recording::{
    DebuggersGpuAnswer, EarlyEndReason, MachineFactKind, MachineFactText, Micros, Record, RecordedLaunch, RecordedStop,
    Recording, RecordingWriter, RunEnd, StopTrigger, read_file,
};
use crate::sample::{HeldThread, RunProcessMembership, StackInterner, sample_briefly};
use crate::symbols::demangle;
use anyhow::Result;
use std::io::Seek;
use std::time::Instant;

/// The driver's frames below a launch call take less of the stack than this.
const DEEPEST_LAUNCH: u64 = 256 << 10;

pub struct ProcessAndRank {
    pub pid: Pid,
    pub rank: Option<u32>,
}

/// Words and saves a stop. Its first part is reported before any debugger starts, so that it survives the debugger.
pub trait StopReporter {
    /// Returns the processes, with the one first that differs from the others.
    fn report_processes(&mut self, recording: &Recording) -> Vec<ProcessAndRank>;
    /// Reports what is known about the GPU and what to do next.
    fn report_rest(&mut self, recording: &Recording);
}

pub struct StopRecorder<'s> {
    pub settings: &'s ReachSettings,
    pub job: RunProcessMembership,
    pub start: Instant,
}

impl StopRecorder<'_> {
    /// For a trigger that the whole job meets. No thread is held for it.
    pub fn record_job(&self, trigger: StopTrigger) -> Result<Recording> {
        self.record(self.stop(trigger), &[])
    }

    /// `held` are all threads of the process that has met the trigger.
    pub fn record_process(
        &self,
        met: &MetTrigger,
        mut held: Vec<HeldThread>,
        program: &WatchedProgram,
    ) -> Result<Recording> {
        let (memory, agent) = (ProcessMemory::open(met.thread)?, program.agent);
        skip_probes_frames(program, &memory, &mut held)?;
        let hit = self.settings.target.as_ref().map_or(1, |target| target.hit.get());
        let trigger = match (&met.trigger, &met.handled) {
            (_, Some(crash)) => StopTrigger::HandledCrash(crash.signal),
            (Trigger::Crash { signal, .. }, _) => StopTrigger::Crash(*signal),
            (Trigger::Failure, _) => StopTrigger::GoPanic,
            (Trigger::DeviceException, _) => StopTrigger::DeviceException,
            (Trigger::Call { .. } | Trigger::Breakpoint { .. }, _) => StopTrigger::Call(hit),
            (Trigger::Launch { .. }, _) => StopTrigger::Launch(hit),
            (Trigger::Output, _) => StopTrigger::Output,
            (Trigger::Stall | Trigger::Request | Trigger::Resumption, _) => StopTrigger::Request,
        };
        if let Some((crash, thread)) = met.handled.as_ref().zip(held.iter_mut().find(|thread| thread.tid == met.thread))
        {
            thread.registers = crash.interrupted;
        }
        let is_exception = trigger == StopTrigger::DeviceException;
        let stop = RecordedStop {
            process: Some(met.process),
            // A thread of the driver's own may be the one that tells of a device exception.
            thread: Some(met.thread).filter(|_| !is_exception),
            last_launch: last_launch(agent, &memory, &held),
            uses_graphs: agent.get(&memory, ProcessField::UsesGraphs)? != 0,
            assertion: failed_assertion_in(&agent.latest_errors(&memory)?).filter(|_| is_exception),
            ..self.stop(trigger)
        };
        self.record(stop, &held)
    }

    fn stop(&self, trigger: StopTrigger) -> RecordedStop {
        RecordedStop {
            trigger,
            after: self.start.elapsed().into(),
            process: None,
            thread: None,
            held_stacks: Vec::new(),
            under: self.settings.under.clone(),
            last_launch: None,
            uses_graphs: false,
            assertion: None,
            gpu_answer: None,
        }
    }

    fn record(&self, stop: RecordedStop, held: &[HeldThread]) -> Result<Recording> {
        let mut file = file_in_memory()?;
        let writer = RecordingWriter::start(file.try_clone()?)?;
        let sink = writer.sink();
        self.settings.first_records.iter().for_each(|record| sink.send(record.clone()));
        sink.send(Record::Probe(
            MachineFactKind::Debugger,
            MachineFactText::Text(self.settings.debugger.banner.clone()),
        ));
        sink.send(Record::DebuggerVersion(self.settings.debugger.version.clone()));
        let (interner, start) = (StackInterner::new(writer.sink(), Vec::new())?, Instant::now());
        let held_stacks = sample_briefly(self.job.clone(), held, start, &interner);
        sink.send(Record::Stop(Box::new(RecordedStop { held_stacks, ..stop })));
        sink.send(Record::End(RunEnd {
            at: start.elapsed().into(),
            exit: None,
            cut: Some(EarlyEndReason::Duration),
            leaked_signals: 0,
            lost_samples: 0,
            suspended: Micros(0),
            competing_cpu_time: Micros(0),
        }));
        interner.wait_for_names();
        writer.finish()?;
        file.rewind()?;
        Ok(read_file(&file)?)
    }
}

/// Adds what the debugger has said about the GPU of this process. The driver may have printed a failed assertion only meanwhile.
pub fn add_gpu_answer(recording: &mut Recording, process: Pid, agent: PlacedAgent, answer: DebuggersGpuAnswer) {
    if let Some(stop) = recording.runs.last_mut().and_then(|run| run.stop.as_mut()) {
        stop.process = Some(process);
        stop.gpu_answer = Some(answer);
        if stop.trigger == StopTrigger::DeviceException && stop.assertion.is_none() {
            let errors = ProcessMemory::open(process.main_thread()).and_then(|memory| agent.latest_errors(&memory));
            stop.assertion = errors.ok().and_then(|errors| failed_assertion_in(&errors));
        }
    }
}

fn last_launch(agent: PlacedAgent, memory: &ProcessMemory, held: &[HeldThread]) -> Option<RecordedLaunch> {
    let field = |field| agent.get(memory, field).ok();
    let symbol = kernel_symbol(memory, Address(field(ProcessField::LastSymbol)?))?;
    let has_seen_all = field(ProcessField::UsesGraphs)? == 0 && field(ProcessField::MissesLaunches)? == 0;
    let in_stack = field(ProcessField::LastLaunchStack)?;
    let distance = |thread: &&HeldThread| thread.registers.sp().0.abs_diff(in_stack);
    let nearest = held.iter().min_by_key(distance).filter(|thread| distance(thread) < DEEPEST_LAUNCH);
    Some(RecordedLaunch {
        kernel: extended_lambdas::demangle(&symbol).unwrap_or_else(|| demangle(&symbol)),
        symbol,
        number: field(ProcessField::Launches).filter(|_| has_seen_all),
        number_of_kernel: field(ProcessField::LaunchesOfLastKernel).filter(|_| has_seen_all),
        thread: nearest.map(|thread| thread.tid),
        follows_probes: field(ProcessField::HasBlockingLaunches)? != 0
            && field(ProcessField::MissesProbes)? == 0
            && field(ProcessField::MissesLaunches)? == 0,
    })
}
