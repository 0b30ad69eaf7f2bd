//! A recording in memory, and how each record of the file adds to it.

use super::{
    Frame, KERNEL_LIMIT, MachineFactKind, MachineFactText, Micros, Module, PrivateUserAndHostNames, Record, Run, RunId,
    Stack, StackId, ThreadId,
};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// `None` in format version 1.
    pub identity: Option<PrivateUserAndHostNames>,
    pub probes: BTreeMap<MachineFactKind, MachineFactText>,
    pub modules: Vec<Module>,
    pub frames: Vec<Frame>,
    pub stacks: Vec<Stack>,
    /// In the order in which they were made, except that a warm-up run is the last.
    pub runs: Vec<Run>,
    /// Why the rest of the file was not read.
    pub damage: Option<FileDamage>,
    /// How many records were skipped because this release does not know their kind.
    pub unknown_records: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FileDamage {
    #[error("is cut short")]
    Cut,
    #[error("is damaged")]
    Corrupt,
}

impl Recording {
    /// The runs that count, which are all but the warm-up run.
    pub fn run_ids(&self) -> impl Iterator<Item = RunId> + use<> {
        (0..self.warm_up().map_or(self.runs.len(), RunId::index)).map(RunId::from_index)
    }

    /// A warm-up run that no other run followed counts as an ordinary one, since it is all that was measured.
    pub fn warm_up(&self) -> Option<RunId> {
        let [_, .., last] = &self.runs[..] else { return None };
        last.start.is_warm_up.then(|| RunId::from_index(self.runs.len() - 1))
    }

    /// Fails if the record holds an id that does not exist, or is out of order.
    pub(super) fn add(&mut self, record: Record) -> Result<(), FileDamage> {
        let stacks = self.stacks.len();
        let is_known = |run: &Run, thread: ThreadId, stack: Option<StackId>| {
            thread.index() < run.threads.len() && stack.is_none_or(|stack| stack.index() < stacks)
        };
        match (record, self.runs.last_mut()) {
            (Record::Identity(identity), _) => self.identity = Some(identity),
            (Record::Probe(probe, reply), _) => drop(self.probes.insert(probe, reply)),
            (Record::Module(module), _) => self.modules.push(module),
            (Record::Frame(frame), _) if frame.module.is_none_or(|id| id.index() < self.modules.len()) => {
                self.frames.push(frame)
            }
            (Record::Names(id, naming), _) if id.index() < self.frames.len() => self.frames[id.index()].naming = naming,
            (Record::Stack(stack), _) if stack.frames.iter().all(|id| id.index() < self.frames.len()) => {
                self.stacks.push(stack)
            }
            (Record::DeviceDebug(id), _) if id.index() < self.modules.len() => {
                self.modules[id.index()].has_device_debug_code = true
            }
            (Record::SymbolIndex(id), _) if id.index() < self.modules.len() => {
                self.modules[id.index()].has_symbol_index = true
            }
            (Record::Nvcc(id, version), _) if id.index() < self.modules.len() => {
                self.modules[id.index()].nvcc_version = Some(version)
            }
            (Record::Run(start), _) => self.runs.push(Run::new(start)),
            (Record::Process(id, process), Some(run)) if process.origin.is_none_or(|origin| origin < id) => {
                put(&mut run.processes, id.index(), process)?;
            }
            (Record::Python(id, python), Some(run)) if id.index() < run.processes.len() => {
                drop(run.python.insert(id, python))
            }
            (Record::Thread(id, thread), Some(run)) if thread.process.index() < run.processes.len() => {
                put(&mut run.threads, id.index(), thread)?;
            }
            (Record::Tick(mut tick), Some(run))
                if run.ticks.last().is_none_or(|last| last.at <= tick.at)
                    && tick.samples.iter().all(|sample| is_known(run, sample.thread, sample.stack)) =>
            {
                // Parsing leaves room for four, and most ticks have one.
                tick.samples = tick.samples.as_slice().into();
                run.ticks.push(tick);
            }
            (Record::Interval(change), Some(run))
                if (run.start.interval..=Micros::SECOND).contains(&change.interval)
                    && run.interval_changes.last().is_none_or(|last| last.after <= change.after) =>
            {
                run.interval_changes.push(change)
            }
            (Record::Catch(capture), Some(run)) if is_known(run, capture.thread, capture.stack) => {
                run.stack_captures.push(capture)
            }
            (Record::StopHazard(hazard), Some(run)) => drop(run.stop_hazards.insert(hazard)),
            (Record::Obstacle(obstacle), Some(run)) => drop(run.obstacles.insert(obstacle)),
            (Record::DebuggerVersion(version), Some(run)) => run.debugger_version = Some(version),
            (Record::Answer(query, text), Some(run)) => drop(run.answers.insert(query, text)),
            (Record::Mark(mark), Some(run))
                if run.progress_marks.last().is_none_or(|last| last.at <= mark.at && last.units <= mark.units) =>
            {
                run.progress_marks.push(mark)
            }
            (Record::Gpu(gpu), Some(run)) => run.gpus.push(gpu),
            (Record::GpuBusy(times), Some(run)) => run.gpu_busy_times.push(times),
            (Record::GpuTrace(trace), Some(run)) if trace.kernels.len() <= KERNEL_LIMIT + 1 => {
                run.gpu_trace = Some(trace)
            }
            (Record::Command(change), Some(run))
                if run.session.commands.last().is_none_or(|last| last.at <= change.at) =>
            {
                run.session.commands.push(change)
            }
            (Record::Breakpoints(changed), Some(run)) => run
                .session
                .breakpoints
                .get_or_insert_default()
                .extend(changed.into_iter().map(|entry| (entry.number, entry))),
            (Record::StopSignal(change), Some(run))
                if run.session.stop_signals.last().is_none_or(|last| last.at <= change.at) =>
            {
                run.session.stop_signals.push(change)
            }
            (Record::RefusedCommand(refused), Some(run)) => run.session.refused_commands.push(refused),
            (Record::DeviceException(place), Some(run)) => run.session.device_exception_place = Some(place),
            (Record::Announced(events), Some(run)) => run.session.announced = events,
            (Record::MissedCommand(at), Some(run)) => run.session.first_missed_command = Some(at),
            (Record::Stop(stop), Some(run))
                if stop.held_stacks.iter().all(|&(thread, stack)| is_known(run, thread, Some(stack))) =>
            {
                run.stop = Some(stop)
            }
            (Record::End(end), Some(run)) => run.end = Some(end),
            _ => return Err(FileDamage::Corrupt),
        }
        Ok(())
    }
}

fn put<T>(table: &mut Vec<T>, index: usize, value: T) -> Result<(), FileDamage> {
    if index == table.len() {
        table.push(value);
    } else {
        *table.get_mut(index).ok_or(FileDamage::Corrupt)? = value;
    }
    Ok(())
}
