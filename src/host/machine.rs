//! The facts that a bug ticket is asked for, gathered before the first run so that they disturb none.

use super::devices::DEVICES_COMMAND;
use super::probe::reply_of;
use crate::recording::{ProbeKind, ProbeResult, Record, UserIdentity};
use nix::unistd::{Uid, User, getuid};
use std::process::Command;
use std::time::Duration;

/// Both GPU probes take about a second where the driver has to wake the card.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn describe_machine(identity: UserIdentity) -> Vec<Record> {
    let (nvidia_smi, devices) = gpu_probes();
    vec![
        Record::Identity(identity),
        Record::Probe(ProbeKind::System, ProbeResult::Text(system())),
        Record::Probe(ProbeKind::NvidiaSmi, nvidia_smi),
        Record::Probe(ProbeKind::Devices, devices),
    ]
}

/// What `nvidia-smi` says, and what the driver itself does.
pub fn gpu_probes() -> (ProbeResult, ProbeResult) {
    std::thread::scope(|scope| {
        let nvidia_smi = std::thread::Builder::new().spawn_scoped(scope, nvidia_smi);
        let devices = reply_of(Command::new("/proc/self/exe").arg(DEVICES_COMMAND), PATIENCE);
        let nvidia_smi = nvidia_smi.ok().and_then(|thread| thread.join().ok());
        (nvidia_smi.unwrap_or_else(|| ProbeResult::Failed("there was no thread to ask it from".into())), devices)
    })
}

/// Without its list of processes, which are other people's.
fn nvidia_smi() -> ProbeResult {
    match reply_of(&mut Command::new("nvidia-smi"), PATIENCE) {
        ProbeResult::Text(text) => {
            let table = text.split_once("| Processes:").map(|(before, _)| before.trim_end());
            let table = table.and_then(|table| Some(table.rsplit_once('\n')?.0));
            ProbeResult::Text(table.unwrap_or(&text).trim_end().into())
        }
        failed => failed,
    }
}

pub fn identity() -> UserIdentity {
    identity_with(getuid())
}

/// `owner` is the program's user. The environment and the password file may each have their own idea of dbgprof's.
pub fn identity_with(owner: Uid) -> UserIdentity {
    let variables = |names: &[&str]| names.iter().filter_map(std::env::var_os).collect::<Vec<_>>();
    let texts = |values: Vec<std::ffi::OsString>| {
        let mut texts: Vec<String> = values.iter().map(|value| value.to_string_lossy().into()).collect();
        texts.sort();
        texts.dedup();
        texts
    };
    let (mut homes, mut users, mut hosts) =
        (variables(&["HOME"]), variables(&["USER", "LOGNAME", "SUDO_USER"]), Vec::new());
    for user in [getuid(), owner].into_iter().filter_map(|id| User::from_uid(id).ok()?) {
        homes.push(user.dir.into());
        users.push(user.name.into());
    }
    // Modules are recorded by their real paths.
    homes.extend(homes.clone().iter().filter_map(|home| Some(std::fs::canonicalize(home).ok()?.into())));
    hosts.extend(nix::sys::utsname::uname().ok().map(|system| system.nodename().into()));
    UserIdentity { homes: texts(homes), users: texts(users), hosts: texts(hosts) }
}

/// The value on the first line that begins with `key`.
fn field(path: &str, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim_start_matches([':', '=', ' ', '\t']).trim_matches('"').to_owned())
}

pub fn os_release(name: &str) -> Option<String> {
    field("/etc/os-release", &format!("{name}="))
}

fn system() -> String {
    let driver = field("/proc/driver/nvidia/version", "NVRM version")
        .map(|line| line.split("  ").take(2).collect::<Vec<_>>().join(" "));
    let facts = [
        ("OS", os_release("PRETTY_NAME")),
        ("kernel", std::fs::read_to_string("/proc/sys/kernel/osrelease").ok()),
        ("CPU", field("/proc/cpuinfo", "model name")),
        ("CPUs for the program", std::thread::available_parallelism().ok().map(|count| count.to_string())),
        ("memory", field("/proc/meminfo", "MemTotal")),
        ("libc", crate::sys::libc_version()),
        ("NVIDIA kernel module", driver.or(Some("not loaded".into()))),
        ("dbgprof", Some(env!("CARGO_PKG_VERSION").into())),
    ];
    let line =
        |(name, value): (&str, Option<String>)| format!("{name}: {}", value.as_deref().unwrap_or("unknown").trim());
    facts.map(line).join("\n")
}
