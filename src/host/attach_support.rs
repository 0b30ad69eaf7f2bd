//! Finds the cases in which NVIDIA does not support attaching cuda-gdb to a program that uses a GPU.

use super::InstalledDebugger;
use super::machine::describe_gpus;
use crate::cuda::device_attributes::WATCHDOG;
use crate::cuda::driver::{DISPLAY_DEVICE, MPS_PIPE_FOLDER, WSL_DEVICE};
use crate::debugger::Release;
use crate::recording::MachineFactText;
use std::path::{Path, PathBuf};

const FIRST_RELEASE_WITHOUT_WSL: Release = Release(13, 1);

pub struct AttachObstacle {
    /// It continues "NVIDIA does not support attaching cuda-gdb".
    pub case: String,
    pub way_round: &'static str,
}

pub fn obstacles_to_gpu_attach(debugger: &InstalledDebugger) -> Vec<AttachObstacle> {
    let mut obstacles = Vec::new();
    let mut add = |case: String, way_round| obstacles.push(AttachObstacle { case, way_round });
    let release = Release::of(debugger.description.name(), &debugger.version);
    if Path::new(WSL_DEVICE).exists() && release >= Some(FIRST_RELEASE_WITHOUT_WSL) {
        add("on WSL from version 13.1".into(), "use cuda-gdb 13.0 or older");
    }
    let (variable, default) = MPS_PIPE_FOLDER;
    let pipes = std::env::var_os(variable).map_or(default.into(), PathBuf::from);
    if pipes.join("control").exists() {
        let case = format!("to a client of MPS, whose control pipe is in {}", pipes.display());
        add(case, "run without MPS, by naming an empty folder in CUDA_MPS_PIPE_DIRECTORY");
    }
    // Asking the driver takes as long as CUDA's start, and only a GPU with a display has a watchdog.
    if Path::new(DISPLAY_DEVICE).exists()
        && let MachineFactText::Text(devices) = describe_gpus()
        && let Some(gpu) = gpu_with_watchdog(&devices)
    {
        add(format!("on {gpu}, whose watchdog is on"), "choose a GPU without a display in CUDA_VISIBLE_DEVICES");
    }
    obstacles
}

fn gpu_with_watchdog(devices: &str) -> Option<&str> {
    devices.lines().find_map(|line| line.strip_suffix(&format!(" {WATCHDOG}: yes")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_the_gpu_whose_kernels_have_a_time_limit() {
        let devices = "GPU 0 run time limit on kernels: no\nGPU 1 ECC: yes\nGPU 1 run time limit on kernels: yes";
        assert_eq!(super::gpu_with_watchdog(devices), Some("GPU 1"));
    }
}
