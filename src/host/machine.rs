//! Gathers the facts about the machine that a bug ticket needs. This happens before the first run, so that it disturbs
//! no run.

use super::devices::DEVICES_COMMAND;
use super::probe::run_probe;
use crate::cuda::driver;
use crate::recording::{MachineFactKind, MachineFactText, PrivateUserAndHostNames, Record};
use std::process::Command;
use std::time::Duration;

/// Each GPU probe takes about a second if the driver has to wake the card.
const TIMEOUT: Duration = Duration::from_secs(10);

pub fn describe_machine(identity: PrivateUserAndHostNames) -> Vec<Record> {
    let (nvidia_smi, devices) = gpu_probes();
    vec![
        Record::Identity(identity),
        Record::Probe(MachineFactKind::System, MachineFactText::Text(describe_system())),
        Record::Probe(MachineFactKind::NvidiaSmi, nvidia_smi),
        Record::Probe(MachineFactKind::Devices, devices),
    ]
}

/// Returns the output of `nvidia-smi`, and the driver's own description of the GPUs.
pub fn gpu_probes() -> (MachineFactText, MachineFactText) {
    std::thread::scope(|scope| {
        let nvidia_smi = std::thread::Builder::new().spawn_scoped(scope, nvidia_smi);
        let devices = describe_gpus();
        let nvidia_smi = nvidia_smi.ok().and_then(|thread| thread.join().ok());
        (nvidia_smi.unwrap_or_else(|| MachineFactText::Failed("there was no thread to ask it from".into())), devices)
    })
}

pub(super) fn describe_gpus() -> MachineFactText {
    run_probe(Command::new("/proc/self/exe").arg(DEVICES_COMMAND), TIMEOUT)
}

fn nvidia_smi() -> MachineFactText {
    match run_probe(&mut Command::new(driver::NVIDIA_SMI), TIMEOUT) {
        MachineFactText::Text(text) => MachineFactText::Text(driver::smi_without_processes(&text).into()),
        failed => failed,
    }
}

/// Returns the value on the file's first line that begins with `key`.
fn value_in_file(path: &str, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim_start_matches([':', '=', ' ', '\t']).trim_matches('"').to_owned())
}

pub fn os_release(name: &str) -> Option<String> {
    value_in_file("/etc/os-release", &format!("{name}="))
}

/// Arm's kernels give only the numbers of the maker and of the design.
fn arm_model() -> Option<String> {
    let [maker, part] = ["CPU implementer", "CPU part"].map(|key| value_in_file("/proc/cpuinfo", key));
    Some(format!("{} implementer {} part {}", crate::arch::PROCESSOR, maker?, part?))
}

fn describe_system() -> String {
    let (file, key) = driver::KERNEL_MODULE_VERSION;
    let driver = value_in_file(file, key).map(|line| line.split("  ").take(2).collect::<Vec<_>>().join(" "));
    let facts = [
        ("OS", os_release("PRETTY_NAME")),
        ("kernel", std::fs::read_to_string("/proc/sys/kernel/osrelease").ok()),
        ("CPU", value_in_file("/proc/cpuinfo", "model name").or_else(arm_model)),
        ("CPUs for the program", std::thread::available_parallelism().ok().map(|count| count.to_string())),
        ("memory", value_in_file("/proc/meminfo", "MemTotal")),
        ("libc", crate::linux::libc_version()),
        ("NVIDIA kernel module", driver.or(Some("not loaded".into()))),
        ("dbgprof", Some(env!("CARGO_PKG_VERSION").into())),
    ];
    let line =
        |(name, value): (&str, Option<String>)| format!("{name}: {}", value.as_deref().unwrap_or("unknown").trim());
    facts.map(line).join("\n")
}
