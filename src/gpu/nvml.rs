//! Asks NVML which processes use the GPUs, and how much. NVML comes with the driver, and is loaded only if it is installed.

use crate::cuda::driver::{GPU_FILE_PREFIX, MPS_SERVER};
use crate::cuda::libraries::NVML_FILE;
use crate::linux::Pid;
use crate::linux::procfs;
use crate::recording::{GpuProcess, GpuUsageSnapshot};
use nvml_wrapper::{Device, Nvml};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

pub struct NvmlGpuReader {
    nvml: Nvml,
    /// By GPU, the percentage of time in which kernels ran when NVML was opened.
    pub percent_busy_at_start: BTreeMap<u32, u32>,
}

/// One process's part of a GPU's time, since the previous sample.
pub struct ProcessGpuShare {
    pub pid: Pid,
    pub until: SystemTime,
    pub share: f64,
}

/// By process, the MIG instance that it runs in, if the GPU is divided.
type ListedProcesses = BTreeMap<Pid, Option<u32>>;

impl NvmlGpuReader {
    pub fn open() -> Option<Self> {
        let nvml = Nvml::builder().lib_path(NVML_FILE.as_ref()).init().ok()?;
        let busy = devices(&nvml).filter_map(|(index, device)| Some((index, device.utilization_rates().ok()?.gpu)));
        Some(Self { percent_busy_at_start: busy.collect(), nvml })
    }

    /// `program_pids` is called after NVML has answered, so that a process which the program has just started is not
    /// taken for another program.
    pub fn observe(&self, program_pids: impl FnOnce() -> BTreeSet<Pid>) -> Vec<GpuUsageSnapshot> {
        let listings: Vec<_> =
            devices(&self.nvml).map(|(index, device)| (index, listed_processes(&device), device)).collect();
        let program = program_pids();
        let is_listed = listings.iter().any(|(_, listed, _)| listed.keys().any(|pid| program.contains(pid)));
        let mapped = if is_listed || !is_in_pid_namespace() { BTreeSet::new() } else { mapped_gpus(&program) };
        let observe = |(index, listed, device): (u32, ListedProcesses, Device)| {
            let is_seen_from_container = device.minor_number().is_ok_and(|minor| mapped.contains(&minor));
            let name_of = |pid| name_of(pid).filter(|_| !is_seen_from_container);
            GpuUsageSnapshot {
                index,
                name: device.name().unwrap_or_default(),
                drives_display: device.is_display_active().unwrap_or(false),
                has_program: listed.keys().any(|pid| program.contains(pid)),
                others: neighbours(&listed, &program).map(|pid| GpuProcess { pid, name: name_of(pid) }).collect(),
                is_seen_from_container,
            }
        };
        listings.into_iter().map(observe).collect()
    }

    /// It is empty if the driver has no new sample, or keeps none, as for a GPU that is divided by MIG.
    pub fn shares_since(&self, gpu: u32, since: SystemTime) -> Vec<ProcessGpuShare> {
        let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
        let samples = self.nvml.device_by_index(gpu).and_then(|device| device.process_utilization_stats(since));
        let samples = samples.into_iter().flatten().filter(|sample| sample.timestamp > since && sample.sm_util <= 100);
        let shares = samples.filter(|sample| !is_mps_server(Pid(sample.pid as i32))).map(|sample| ProcessGpuShare {
            pid: Pid(sample.pid as i32),
            until: SystemTime::UNIX_EPOCH + Duration::from_micros(sample.timestamp),
            share: f64::from(sample.sm_util) / 100.0,
        });
        shares.collect()
    }
}

fn devices(nvml: &Nvml) -> impl Iterator<Item = (u32, Device<'_>)> {
    (0..nvml.device_count().unwrap_or(0)).filter_map(|index| Some((index, nvml.device_by_index(index).ok()?)))
}

/// A GPU that is divided by MIG tells only root which processes use it.
fn listed_processes(device: &Device) -> ListedProcesses {
    let lists = [
        device.running_compute_processes(),
        device.mps_running_compute_processes(),
        device.running_graphics_processes(),
    ];
    let listed =
        lists.into_iter().flatten().flatten().map(|process| (Pid(process.pid as i32), process.gpu_instance_id));
    listed.filter(|&(pid, _)| !is_mps_server(pid)).collect()
}

/// The server runs the kernels of its clients, the program's included. The other clients are listed by themselves.
fn is_mps_server(pid: Pid) -> bool {
    name_of(pid).is_some_and(|name| name == MPS_SERVER)
}

fn name_of(pid: Pid) -> Option<String> {
    Some(std::fs::read_to_string(format!("/proc/{pid}/comm")).ok()?.trim_end().into())
}

/// A process in another MIG instance has hardware of its own, and is no neighbour.
fn neighbours(listed: &ListedProcesses, program: &BTreeSet<Pid>) -> impl Iterator<Item = Pid> {
    let shares_instance =
        |instance: &Option<u32>| instance.is_none() || program.iter().any(|pid| listed.get(pid) == Some(instance));
    listed
        .iter()
        .filter(move |(pid, instance)| !program.contains(pid) && shares_instance(instance))
        .map(|(&pid, _)| pid)
}

/// The minor numbers of the GPUs on which the processes have a context. WSL 2 has no such device files.
fn mapped_gpus(processes: &BTreeSet<Pid>) -> BTreeSet<u32> {
    let mappings = processes.iter().flat_map(|&pid| procfs::mappings(pid, pid.main_thread()));
    mappings.filter_map(|mapping| mapping.path.to_str()?.strip_prefix(GPU_FILE_PREFIX)?.parse().ok()).collect()
}

fn is_in_pid_namespace() -> bool {
    const FIRST_NAMESPACE: u64 = 0xefff_fffc;
    std::fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() != FIRST_NAMESPACE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_in_the_programs_own_mig_instance_is_a_neighbour() {
        let of = |instances: [Option<u32>; 3], program: i32| {
            let listed = [1, 2, 3].map(Pid).into_iter().zip(instances).collect();
            neighbours(&listed, &[Pid(program)].into()).map(|pid| pid.0).collect::<Vec<_>>()
        };
        assert_eq!(of([None; 3], 1), [2, 3]);
        assert_eq!(of([Some(7), Some(8), Some(7)], 1), [3]);
        assert_eq!(of([Some(7), Some(8), Some(7)], 9), [0; 0]);
    }
}
