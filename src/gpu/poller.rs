//! Polls the GPUs for other processes while a program that has loaded libcuda runs.

use super::nvml::{NvmlGpuReader, ProcessGpuShare};
use crate::recording::{GpuBusyTimes, GpuUsageSnapshot, Pid, Record, RecordSink};
use crate::sample::{RunProcessMembership, StackInterner};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Polls are this far apart because each takes the driver's lock for a moment.
const INTERVAL: Duration = Duration::from_millis(200);
const OPEN_TIMEOUT: Duration = Duration::from_secs(5);
/// The most snapshots, and the most other processes on one GPU, that a run keeps.
const OBSERVATION_LIMIT: usize = 256;

/// The threads that call NVML are never joined, because a call into a faulty driver may not return.
pub struct GpuPoller {
    observations: Arc<Mutex<GpuObservations>>,
    _stop: Sender<()>,
}

#[derive(Default)]
struct GpuObservations {
    snapshots: Vec<GpuUsageSnapshot>,
    busy_by_gpu: BTreeMap<u32, GpuBusyTimes>,
}

/// This must be called before the first run, because NVML's initialisation delays every program that uses the driver.
/// NVML is never shut down or unloaded, since a thread can be in its code until dbgprof ends.
pub fn open_gpu_monitor() -> Option<&'static NvmlGpuReader> {
    let (sender, opened) = crossbeam_channel::bounded(1);
    let open = move || _ = sender.send(NvmlGpuReader::open().map(|reader| &*Box::leak(Box::new(reader))));
    std::thread::Builder::new().name("gpus".into()).spawn(open).ok()?;
    opened.recv_timeout(OPEN_TIMEOUT).ok()?
}

impl GpuPoller {
    pub fn start(
        gpus: Option<&'static NvmlGpuReader>,
        tree: RunProcessMembership,
        interner: Arc<StackInterner>,
    ) -> Self {
        let (observations, (stop, stopped)) = (Arc::default(), crossbeam_channel::bounded(0));
        if let Some(gpus) = gpus {
            let (thread, shared) = (std::thread::Builder::new().name("gpus".into()), Arc::clone(&observations));
            // If the thread cannot start, the report only lacks its note on GPU sharing.
            let _ = thread.spawn(move || poll_gpus(gpus, &tree, &interner, &stopped, &shared));
        }
        Self { observations, _stop: stop }
    }

    pub fn finish(self, sink: &RecordSink) {
        let GpuObservations { snapshots, busy_by_gpu } = std::mem::take(&mut *self.observations.lock());
        let records = snapshots.into_iter().map(Record::Gpu).chain(busy_by_gpu.into_values().map(Record::GpuBusy));
        records.for_each(|record| sink.send(record));
    }
}

fn poll_gpus(
    gpus: &NvmlGpuReader,
    tree: &RunProcessMembership,
    interner: &StackInterner,
    stopped: &Receiver<()>,
    observations: &Mutex<GpuObservations>,
) {
    // NVML lists a process for a while after it has ended, so no process is ever removed from this set.
    let mut program_pids = BTreeSet::new();
    let mut counted_until_by_gpu = BTreeMap::new();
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
        for gpu in latest {
            if gpu.has_program || gpu.is_seen_from_container {
                let since = counted_until_by_gpu.entry(gpu.index).or_insert_with(|| SystemTime::now() - INTERVAL);
                let shares = if gpu.has_program { gpus.shares_since(gpu.index, *since) } else { Vec::new() };
                let percent_before = gpus.percent_busy_at_start.get(&gpu.index).copied();
                let first = GpuBusyTimes { gpu: gpu.index, percent_before, ..GpuBusyTimes::default() };
                add_shares(
                    observations.lock().busy_by_gpu.entry(gpu.index).or_insert(first),
                    &shares,
                    since,
                    &program_pids,
                );
            }
            let snapshots = &mut observations.lock().snapshots;
            if !snapshots.contains(&gpu) && snapshots.len() < OBSERVATION_LIMIT {
                snapshots.push(gpu);
            }
        }
    }
}

/// Adds the shares as times, and moves `since` to their end.
fn add_shares(busy: &mut GpuBusyTimes, shares: &[ProcessGpuShare], since: &mut SystemTime, program: &BTreeSet<Pid>) {
    let Some(until) = shares.iter().map(|share| share.until).max() else { return };
    let length = until.duration_since(std::mem::replace(since, until)).unwrap_or_default();
    busy.observed += length.into();
    let of_program = busy.program.get_or_insert_default();
    for &ProcessGpuShare { pid, share, .. } in shares.iter().filter(|share| share.share > 0.0) {
        let time = length.mul_f64(share).into();
        match busy.others.iter().position(|(other, _)| *other == pid) {
            _ if program.contains(&pid) => *of_program += time,
            Some(known) => busy.others[known].1 += time,
            None if busy.others.len() < OBSERVATION_LIMIT => busy.others.push((pid, time)),
            None => {}
        }
    }
}
