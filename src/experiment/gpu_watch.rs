//! Polls the GPUs for other processes while a program that has loaded libcuda runs.

use crate::host::GpuMonitor;
use crate::recording::{GpuObservation, Record, RecordSink};
use crate::sample::{ProcessTree, StackInterner};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// Polls are this far apart because each takes the driver's lock for a moment.
const INTERVAL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(5);

/// The threads that call NVML are never joined, because a call into a faulty driver may not return.
pub struct GpuWatch {
    seen: Arc<Mutex<Vec<GpuObservation>>>,
    _stop: Sender<()>,
}

/// This must be called before the first run, because NVML's initialisation delays every program that uses the driver.
pub fn open_gpus() -> Option<Arc<GpuMonitor>> {
    let (sender, opened) = crossbeam_channel::bounded(1);
    std::thread::Builder::new().name("gpus".into()).spawn(move || _ = sender.send(GpuMonitor::open())).ok()?;
    opened.recv_timeout(PATIENCE).ok()?.map(Arc::new)
}

impl GpuWatch {
    pub fn start(gpus: Option<Arc<GpuMonitor>>, family: ProcessTree, catalog: Arc<StackInterner>) -> Self {
        let (seen, (stop, stopped)) = (Arc::default(), crossbeam_channel::bounded(0));
        if let Some(gpus) = gpus {
            let (thread, shared) = (std::thread::Builder::new().name("gpus".into()), Arc::clone(&seen));
            // If the thread cannot start, the report only lacks its note on GPU sharing.
            let _ = thread.spawn(move || watch(&gpus, &family, &catalog, &stopped, &shared));
        }
        Self { seen, _stop: stop }
    }

    pub fn finish(self, sink: &RecordSink) {
        self.seen.lock().drain(..).for_each(|gpu| sink.send(Record::Gpu(gpu)));
    }
}

fn watch(
    gpus: &GpuMonitor,
    family: &ProcessTree,
    catalog: &StackInterner,
    stopped: &Receiver<()>,
    seen: &Mutex<Vec<GpuObservation>>,
) {
    const LOOK_LIMIT: usize = 256;
    // NVML lists a process for a while after it has ended, so no process is ever removed from this set.
    let mut own = BTreeSet::new();
    while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if !catalog.has_driver() {
            continue;
        }
        if own.is_empty() {
            own.extend(family.all());
        }
        let looks = gpus.look(|| {
            own.extend(family.all());
            own.clone()
        });
        let mut seen = seen.lock();
        for gpu in looks {
            if !seen.contains(&gpu) && seen.len() < LOOK_LIMIT {
                seen.push(gpu);
            }
        }
    }
}
