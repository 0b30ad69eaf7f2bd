//! Asks NVML which other processes use the GPUs. NVML comes with the driver, and is loaded only if it is installed.

use crate::cuda::libraries::NVML_FILE;
use crate::recording::{GpuProcess, GpuUsageSnapshot};
use crate::sys::Pid;
use nvml_wrapper::Nvml;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

pub struct NvmlGpuReader(Nvml);

impl NvmlGpuReader {
    pub fn open() -> Option<Self> {
        Nvml::builder().lib_path(NVML_FILE.as_ref()).init().ok().map(Self)
    }

    /// `program_pids` is called after NVML has answered, so that a process which the program has just started is not
    /// taken for another program.
    pub fn observe(&self, mut program_pids: impl FnMut() -> BTreeSet<Pid>) -> Vec<GpuUsageSnapshot> {
        let devices = (0..self.0.device_count().unwrap_or(0))
            .filter_map(|index| Some((index, self.0.device_by_index(index).ok()?)));
        let is_seen_from_container = is_in_pid_namespace();
        let observe = |(index, device): (u32, nvml_wrapper::Device)| {
            // A GPU that is divided by MIG tells only root which processes use it.
            let users = device
                .running_compute_processes()
                .unwrap_or_default()
                .into_iter()
                .chain(device.mps_running_compute_processes().unwrap_or_default())
                .chain(device.running_graphics_processes().unwrap_or_default());
            let (users, program) = (users.map(|user| Pid(user.pid as i32)).collect::<BTreeSet<_>>(), program_pids());
            let name_of =
                |pid| std::fs::read_to_string(format!("/proc/{pid}/comm")).ok().map(|name| name.trim_end().into());
            GpuUsageSnapshot {
                index,
                name: device.name().unwrap_or_default(),
                drives_display: device.is_display_active().unwrap_or(false),
                has_program: !users.is_disjoint(&program),
                others: users.difference(&program).map(|&pid| GpuProcess { pid, name: name_of(pid) }).collect(),
                is_seen_from_container,
            }
        };
        devices.map(observe).collect()
    }
}

fn is_in_pid_namespace() -> bool {
    const FIRST_NAMESPACE: u64 = 0xefff_fffc;
    std::fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() != FIRST_NAMESPACE)
}
