//! Polls the GPUs for other processes while a program that has loaded libcuda runs.

use crate::host::NvmlGpuReader;
use crate::recording::{GpuUsageSnapshot, Record, RecordSink};
use crate::sample::{RunProcessMembership, StackInterner};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// Polls are this far apart because each takes the driver's lock for a moment.
const INTERVAL: Duration = Duration::from_millis(500);
const OPEN_TIMEOUT: Duration = Duration::from_secs(5);

/// The threads that call NVML are never joined, because a call into a faulty driver may not return.
pub struct GpuPoller {
    observations: Arc<Mutex<Vec<GpuUsageSnapshot>>>,
    _stop: Sender<()>,
}

/// This must be called before the first run, because NVML's initialisation delays every program that uses the driver.
pub fn open_gpu_monitor() -> Option<Arc<NvmlGpuReader>> {
    let (sender, opened) = crossbeam_channel::bounded(1);
    std::thread::Builder::new().name("gpus".into()).spawn(move || _ = sender.send(NvmlGpuReader::open())).ok()?;
    opened.recv_timeout(OPEN_TIMEOUT).ok()?.map(Arc::new)
}

impl GpuPoller {
    pub fn start(gpus: Option<Arc<NvmlGpuReader>>, tree: RunProcessMembership, interner: Arc<StackInterner>) -> Self {
        let (observations, (stop, stopped)) = (Arc::default(), crossbeam_channel::bounded(0));
        if let Some(gpus) = gpus {
            let (thread, shared) = (std::thread::Builder::new().name("gpus".into()), Arc::clone(&observations));
            // If the thread cannot start, the report only lacks its note on GPU sharing.
            let _ = thread.spawn(move || poll_gpus(&gpus, &tree, &interner, &stopped, &shared));
        }
        Self { observations, _stop: stop }
    }

    pub fn finish(self, sink: &RecordSink) {
        self.observations.lock().drain(..).for_each(|gpu| sink.send(Record::Gpu(gpu)));
    }
}

fn poll_gpus(
    gpus: &NvmlGpuReader,
    tree: &RunProcessMembership,
    interner: &StackInterner,
    stopped: &Receiver<()>,
    observations: &Mutex<Vec<GpuUsageSnapshot>>,
) {
    const OBSERVATION_LIMIT: usize = 256;
    // NVML lists a process for a while after it has ended, so no process is ever removed from this set.
    let mut program_pids = BTreeSet::new();
    while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if !interner.has_driver() {
            continue;
        }
        if program_pids.is_empty() {
            program_pids.extend(tree.all());
        }
        let latest = gpus.observe(|| {
            program_pids.extend(tree.all());
            program_pids.clone()
        });
        let mut observations = observations.lock();
        for gpu in latest {
            if !observations.contains(&gpu) && observations.len() < OBSERVATION_LIMIT {
                observations.push(gpu);
            }
        }
    }
}
