//! Makes one recording, from writing its header to reading it back.

use super::{RecordingFile, RecordingOptions};
use crate::gpu::{GpuPoller, NvmlGpuReader, open_gpu_monitor};
use crate::host::{InstalledDebugger, describe_machine};
use crate::linux::spawn::ChildSpawner;
use crate::recording::{
    DebuggerQuery, EarlyEndReason, MachineFactKind, MachineFactText, PrivateUserAndHostNames, Record, Recording,
    RecordingWriter, Run, RunEnd, RunSetup, SignalNumber,
};
use crate::sample::{RunProcessMembership, Sampler, SamplerSettings, SamplingLosses, StackInterner};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

pub struct Recorder<'a> {
    pub spawner: ChildSpawner,
    pub interner: Arc<StackInterner>,
    gpus: Option<&'static NvmlGpuReader>,
    writer: RecordingWriter,
    destination: &'a RecordingFile,
}

pub struct RecordingOutcome {
    pub recording: Recording,
    /// The exit code, or the error that occurred after the program had started. After an error the recording still
    /// holds what was measured.
    pub exit_code: Result<u8>,
    /// Nothing has failed, and no run that was to be measured has been skipped. Ctrl-C or `--duration` may have cut the last one short.
    pub is_finished: bool,
}

impl<'a> Recorder<'a> {
    pub fn start(
        destination: &'a RecordingFile,
        options: &RecordingOptions,
        identity: PrivateUserAndHostNames,
    ) -> Result<Self> {
        let machine = describe_machine(identity);
        let spawner = ChildSpawner::new().context("cannot prepare to sample")?;
        let writer = destination.file().and_then(RecordingWriter::start).with_context(|| destination.cannot_write())?;
        machine.into_iter().for_each(|record| writer.sink().send(record));
        let interner = StackInterner::new(writer.sink(), options.debug_directories.clone())?;
        Ok(Self { spawner, interner, gpus: open_gpu_monitor(), writer, destination })
    }

    /// Writes the first record of a run, and then calls `start`. The record comes first because a file without a run
    /// cannot be opened. It is removed again if `start` fails.
    pub fn begin_run<T>(&self, run: RunSetup, start: impl FnOnce() -> Result<T>) -> Result<T> {
        self.flush();
        self.destination.undo_on_failure(|| {
            self.send(Record::Run(run));
            self.writer.flush();
            start()
        })
    }

    /// Samples the process tree until `wait` returns. Also returns the executable of the debugger that was seen to
    /// trace the program.
    pub fn sample(
        &self,
        tree: RunProcessMembership,
        start: Instant,
        settings: SamplerSettings,
        starts_debugger: bool,
        wait: impl FnOnce(&Sampler) -> Option<EarlyEndReason>,
    ) -> std::io::Result<(RunEnd, Option<PathBuf>)> {
        let sampler = Sampler::start(tree.clone(), start, settings, starts_debugger, self.interner.clone())?;
        let gpus = GpuPoller::start(self.gpus, tree, self.interner.clone());
        let cut = wait(&sampler);
        let (at, debugger) = (start.elapsed().into(), sampler.debugger());
        let SamplingLosses { leaked_signals, lost_samples, competing_cpu_time } = sampler.finish();
        gpus.finish(&self.interner.sink);
        Ok((
            RunEnd {
                at,
                exit: None,
                cut,
                leaked_signals,
                lost_samples,
                competing_cpu_time,
                suspended: Default::default(),
            },
            debugger,
        ))
    }

    pub fn send(&self, record: Record) {
        self.interner.sink.send(record);
    }

    pub fn record_version(&self, debugger: &InstalledDebugger) {
        self.send(Record::DebuggerVersion(debugger.version.clone()));
        self.send(Record::Probe(MachineFactKind::Debugger, MachineFactText::Text(debugger.banner.clone())));
    }

    /// Asks a debugger that the user started for its version and its options, so that the report advises no option that
    /// this debugger lacks.
    pub fn record_debugger_details(&self, executable: &Path) {
        let Ok(debugger) = InstalledDebugger::find(executable) else { return };
        debugger.defaults().into_iter().for_each(|answer| self.send(Record::Answer(DebuggerQuery::Defaults, answer)));
        self.record_version(&debugger);
    }

    pub fn so_far(&self) -> Result<Recording> {
        self.flush();
        self.destination.read_back()
    }

    /// Waits until all records have been written. This is for use between runs.
    pub fn flush(&self) {
        self.interner.wait_for_names();
        self.writer.flush();
    }

    pub fn finish(self, exit_code: Result<u8>, planned_runs: usize) -> Result<RecordingOutcome> {
        let Self { interner, writer, destination, .. } = self;
        interner.wait_for_names();
        // The debug info is freed before the recording is read back.
        drop(interner);
        let written =
            writer.finish().and_then(|()| destination.copy_to_stream()).with_context(|| destination.cannot_write());
        match (destination.read_back(), written.and(exit_code)) {
            (Ok(recording), exit_code) => {
                let is_finished =
                    exit_code.is_ok() && recording.runs.len() >= planned_runs && !recording.runs.iter().any(was_killed);
                Ok(RecordingOutcome { recording, exit_code, is_finished })
            }
            (Err(error), exit_code) => exit_code.and(Err(error)),
        }
    }
}

/// A time limit or a closed terminal has ended the program. For `attach`, any signal is just the way to stop sampling.
fn was_killed(run: &Run) -> bool {
    let cut = run.end.as_ref().and_then(|end| end.cut.as_ref());
    let is_killed = matches!(cut, Some(EarlyEndReason::Interrupted(signal)) if *signal != SignalNumber::INTERRUPT);
    is_killed && run.start.attached_to.is_none()
}
