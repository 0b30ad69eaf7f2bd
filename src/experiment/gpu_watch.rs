//! Looks at the GPUs now and then while a program that has loaded libcuda runs.

use crate::host::Gpus;
use crate::recording::{Gpu, Record, RecordSink};
use crate::sample::{Catalog, Family};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// Each look takes the driver's lock for a moment.
const INTERVAL: Duration = Duration::from_millis(500);

/// Its thread is never waited for, since a call into a sick driver may not return.
pub struct GpuWatch {
    seen: Arc<Mutex<Vec<Gpu>>>,
    _stop: Sender<()>,
}

impl GpuWatch {
    pub fn start(family: Family, catalog: Arc<Catalog>) -> Self {
        let (seen, (stop, stopped)) = (Arc::default(), crossbeam_channel::bounded(0));
        let shared = Arc::clone(&seen);
        // Without the thread there is only no note.
        let _ =
            std::thread::Builder::new().name("gpus".into()).spawn(move || watch(&family, &catalog, &stopped, &shared));
        Self { seen, _stop: stop }
    }

    pub fn finish(self, sink: &RecordSink) {
        self.seen.lock().drain(..).for_each(|gpu| sink.send(Record::Gpu(gpu)));
    }
}

fn watch(family: &Family, catalog: &Catalog, stopped: &Receiver<()>, seen: &Mutex<Vec<Gpu>>) {
    const LOOK_LIMIT: usize = 256;
    let mut turns =
        std::iter::from_fn(|| (stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout)).then_some(()));
    let Some(gpus) = turns.find(|()| catalog.has_driver()).and_then(|()| Gpus::open()) else { return };
    // NVML lists a process for a while after its end, so none is forgotten.
    let mut own: BTreeSet<_> = family.all().into_iter().collect();
    for () in [()].into_iter().chain(turns) {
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
