//! Checks which debuggers, GPUs and symbols are installed.

use super::check::{Check, Health};
use super::trial;
use crate::cuda::device_attributes::is_heading_of_devices;
use crate::cuda::driver;
use crate::debugger::Debugger;
use crate::host::{InstalledDebugger, find_tool, gpu_probes, os_release};
use crate::recording::ProbeResult;
use crate::sample::own_libc;
use crate::symbols::has_inner_names;
use std::ffi::OsStr;
use std::path::Path;

/// Returns the command that installs a package, given the package's names on Debian, Fedora and SUSE.
fn install([debian, fedora, suse]: [&str; 3]) -> String {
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

fn installed(debugger: &dyn Debugger) -> Result<InstalledDebugger, Check> {
    let name = debugger.name();
    let how = match debugger.conda_package() {
        Some(package) => format!("conda install -c conda-forge {package}, or put the CUDA toolkit's bin on PATH"),
        None => install([name; 3]),
    };
    match InstalledDebugger::find(Path::new(name)) {
        Ok(debugger) => Ok(debugger),
        Err(_) if find_tool(Path::new(name)).is_none() => Err(Check::new(name, Health::Limited, "not found").mend(how)),
        Err(error) => Err(Check::new(name, Health::Broken, format!("{error:#}"))),
    }
}

pub fn debugger(debugger: &dyn Debugger) -> Check {
    let name = debugger.name();
    let InstalledDebugger { path, version, .. } = match installed(debugger) {
        Ok(debugger) => debugger,
        Err(check) => return check,
    };
    let check = |health, finding: &str| Check::new(name, health, format!("{version} at {} {finding}", path.display()));
    if !debugger.is_gdb_based() {
        // The sanitizer runs no program without a GPU, so only its start is tried.
        return check(Health::Works, "starts");
    }
    let options = ["-nx", "-batch", "-ex", "run", "--args"].map(OsStr::new);
    match trial::run(&[&[path.as_os_str()], &options[..]].concat()) {
        Ok(run) if trial::has_running_stacks(&run, true) => check(Health::Works, "runs a program, which gives stacks"),
        Ok(_) => check(Health::Limited, "runs a program, but that gives no stacks while it works")
            .mend("dbgprof run --sampler perf"),
        Err(error) => check(Health::Broken, &format!("cannot run a program: {error:#}"))
            .mend(format!("{name} -nx -batch -ex run /bin/true, which shows why")),
    }
}

pub fn gpu() -> Check {
    let (nvidia_smi, devices) = gpu_probes();
    let driver = match &nvidia_smi {
        ProbeResult::Text(table) => driver::version_in_smi(table),
        ProbeResult::Failed(_) => None,
    };
    match devices {
        ProbeResult::Text(text) => {
            let headings = text.lines().filter(|line| line.split(": ").next().is_some_and(is_heading_of_devices));
            let facts = driver.map(|version| format!("driver {version}")).into_iter().chain(headings.map(String::from));
            Check::new("GPU", Health::Works, facts.collect::<Vec<_>>().join("; "))
        }
        ProbeResult::Failed(why) => {
            Check::new("GPU", Health::Limited, format!("none can be used: {why}")).mend(match driver {
                Some(_) => {
                    "check CUDA_VISIBLE_DEVICES, and that libcuda.so.1 is the driver's own: ldconfig -p | grep libcuda"
                }
                None => "install NVIDIA's driver; in a container, docker run --gpus all. `dbgprof demo` needs neither",
            })
        }
    }
}

pub fn libc_symbols() -> Check {
    let check = |health, finding: &str| Check::new("libc's symbols", health, finding);
    match own_libc().is_some_and(|path| has_inner_names(&path)) {
        true => check(Health::Works, "the heap's inner functions have names"),
        false => check(Health::Limited, "missing, so the heap shows only as malloc and free").mend(install([
            "libc6-dbg",
            "glibc-debuginfo",
            "glibc-debuginfo",
        ])),
    }
}
