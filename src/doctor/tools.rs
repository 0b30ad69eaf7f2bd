//! Checks which debuggers, GPUs and symbols are installed.

use super::check::{DoctorCheckResult, DoctorCheckStatus};
use super::trial;
use crate::cuda::device_attributes::is_heading_of_devices;
use crate::cuda::driver;
use crate::debugger::Debugger;
use crate::debugger::cuda_gdb::CudaGdb;
use crate::host::{InstalledDebugger, find_tool, gpu_probes, obstacles_to_gpu_attach, os_release};
use crate::recording::{MachineFactText, Processor};
use crate::sample::own_libc;
use crate::symbols::has_internal_symbols;
use std::ffi::OsStr;
use std::path::Path;

/// Returns the command that installs a package, given the package's names on Debian, Fedora and SUSE.
fn install_command([debian, fedora, suse]: [&str; 3]) -> String {
    let family = ["ID", "ID_LIKE"].into_iter().filter_map(os_release).collect::<Vec<_>>().join(" ");
    match () {
        () if family.contains("suse") => format!("sudo zypper install {suse}"),
        () if family.contains("fedora") || family.contains("rhel") => match fedora.strip_suffix("-debuginfo") {
            Some(package) => format!("sudo dnf debuginfo-install {package}"),
            None => format!("sudo dnf install {fedora}"),
        },
        () if family.contains("debian") || family.contains("ubuntu") => format!("sudo apt install {debian}"),
        () => format!("install your system's counterpart of Debian's {debian}"),
    }
}

fn find_installed(debugger: &dyn Debugger) -> Result<InstalledDebugger, DoctorCheckResult> {
    let name = debugger.name();
    let install_advice = match debugger.conda_package() {
        Some(package) => format!("conda install -c conda-forge {package}, or put the CUDA toolkit's bin on PATH"),
        None => install_command([name; 3]),
    };
    match InstalledDebugger::find(Path::new(name)) {
        Ok(debugger) => Ok(debugger),
        Err(_) if find_tool(Path::new(name)).is_none() => {
            Err(DoctorCheckResult::new(name, DoctorCheckStatus::Limited, "not found").with_fix(install_advice))
        }
        Err(error) => Err(DoctorCheckResult::new(name, DoctorCheckStatus::Broken, format!("{error:#}"))),
    }
}

pub fn debugger(debugger: &dyn Debugger) -> DoctorCheckResult {
    let name = debugger.name();
    let InstalledDebugger { path, version, .. } = match find_installed(debugger) {
        Ok(debugger) => debugger,
        Err(check) => return check,
    };
    let check = |status, message: &str| {
        DoctorCheckResult::new(name, status, format!("{version} at {} {message}", path.display()))
    };
    if !debugger.is_gdb_based() {
        // The sanitizer runs no program without a GPU, so only its start is tried.
        return check(DoctorCheckStatus::Works, "starts");
    }
    let options = ["-nx", "-batch", "-ex", "run", "--args"].map(OsStr::new);
    match trial::run(&[&[path.as_os_str()], &options[..]].concat()) {
        Ok(run) if trial::has_running_stacks(&run, true) => {
            check(DoctorCheckStatus::Works, "runs a program, which gives stacks")
        }
        Ok(run) if run.start.processor == Processor::Arm64 => {
            check(DoctorCheckStatus::Works, "runs a program; on Arm, its stacks need perf_event while it works")
        }
        Ok(_) => check(DoctorCheckStatus::Limited, "runs a program, but that gives no stacks while it works")
            .with_fix("dbgprof run --sampler perf"),
        Err(error) => check(DoctorCheckStatus::Broken, &format!("cannot run a program: {error:#}"))
            .with_fix(format!("{name} -nx -batch -ex run /bin/true, which shows why")),
    }
}

pub fn gpu() -> DoctorCheckResult {
    let (nvidia_smi, devices) = gpu_probes();
    let driver = match &nvidia_smi {
        MachineFactText::Text(table) => driver::version_in_smi(table),
        MachineFactText::Failed(_) => None,
    };
    match devices {
        MachineFactText::Text(text) => {
            let headings = text.lines().filter(|line| line.split(": ").next().is_some_and(is_heading_of_devices));
            let facts = driver.map(|version| format!("driver {version}")).into_iter().chain(headings.map(String::from));
            DoctorCheckResult::new("GPU", DoctorCheckStatus::Works, facts.collect::<Vec<_>>().join("; "))
        }
        MachineFactText::Failed(why) => DoctorCheckResult::new(
            "GPU",
            DoctorCheckStatus::Limited,
            format!("none can be used: {why}"),
        )
        .with_fix(match driver {
            Some(_) => {
                "check CUDA_VISIBLE_DEVICES, and that libcuda.so.1 is the driver's own: ldconfig -p | grep libcuda"
            }
            None => "install NVIDIA's driver; in a container, docker run --gpus all. `dbgprof demo` needs neither",
        }),
    }
}

/// `None` without a cuda-gdb, which has a check of its own.
pub fn gpu_attach() -> Option<DoctorCheckResult> {
    let check = |status, message: String| DoctorCheckResult::new("attaching on a GPU", status, message);
    let obstacles = obstacles_to_gpu_attach(&find_installed(&CudaGdb).ok()?);
    if obstacles.is_empty() {
        return Some(check(
            DoctorCheckStatus::Works,
            "no case applies that NVIDIA excludes: WSL, MPS or a watchdog".into(),
        ));
    }
    let cases: Vec<_> = obstacles.iter().map(|obstacle| obstacle.case.as_str()).collect();
    let message = format!("`reach` may fail: NVIDIA does not support attaching cuda-gdb {}", cases.join(", or "));
    Some(obstacles.iter().fold(check(DoctorCheckStatus::Limited, message), |check, it| check.with_fix(it.way_round)))
}

pub fn libc_symbols() -> DoctorCheckResult {
    let check = |status, message: &str| DoctorCheckResult::new("libc's symbols", status, message);
    match own_libc().is_some_and(|path| has_internal_symbols(&path)) {
        true => check(DoctorCheckStatus::Works, "the heap's inner functions have names"),
        false => check(DoctorCheckStatus::Limited, "missing, so the heap shows only as malloc and free")
            .with_fix(install_command(["libc6-dbg", "glibc-debuginfo", "glibc-debuginfo"])),
    }
}
