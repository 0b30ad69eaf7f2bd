//! Looks at the GPUs now and then while a program that has loaded libcuda runs.

use crate::host::GpuMonitor;
use crate::recording::{GpuObservation, Record, RecordSink};
use crate::sample::{ProcessTree, StackInterner};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// Each look takes the driver's lock for a moment.
const INTERVAL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(5);

/// Its threads are never joined, since a call into a sick driver may not return.
pub struct GpuWatch {
    seen: Arc<Mutex<Vec<GpuObservation>>>,
    _stop: Sender<()>,
}

/// Must come before the first run: NVML's start holds up every program that uses the driver.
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
            // Without the thread there is only no note.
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
    // NVML lists a process for a while after its end, so none is forgotten.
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
