//! The facts that a bug ticket is asked for, gathered before the first run so that they disturb none.

use super::devices::DEVICES_COMMAND;
use super::probe::reply_of;
use crate::recording::{Identity, Probe, Record, Reply};
use nix::unistd::{User, getuid};
use std::process::Command;
use std::time::Duration;

/// Both GPU probes take about a second where the driver has to wake the card.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn describe_machine() -> Vec<Record> {
    let (nvidia_smi, devices) = std::thread::scope(|scope| {
        let nvidia_smi = std::thread::Builder::new().spawn_scoped(scope, nvidia_smi);
        let devices = reply_of(Command::new("/proc/self/exe").arg(DEVICES_COMMAND), PATIENCE);
        let nvidia_smi = nvidia_smi.ok().and_then(|thread| thread.join().ok());
        (nvidia_smi.unwrap_or_else(|| Reply::Failed("there was no thread to ask it from".into())), devices)
    });
    vec![
        Record::Identity(identity()),
        Record::Probe(Probe::System, Reply::Text(system())),
        Record::Probe(Probe::NvidiaSmi, nvidia_smi),
        Record::Probe(Probe::Devices, devices),
    ]
}

/// Without its list of processes, which are other people's.
fn nvidia_smi() -> Reply {
    match reply_of(&mut Command::new("nvidia-smi"), PATIENCE) {
        Reply::Text(text) => {
            let table = text.split_once("| Processes:").map(|(before, _)| before.trim_end());
            let table = table.and_then(|table| Some(table.rsplit_once('\n')?.0));
            Reply::Text(table.unwrap_or(&text).trim_end().into())
        }
        failed => failed,
    }
}

/// The environment and the password file may each have their own idea of the user.
pub fn identity() -> Identity {
    let variables = |names: &[&str]| names.iter().filter_map(std::env::var_os).collect::<Vec<_>>();
    let texts = |values: Vec<std::ffi::OsString>| {
        let mut texts: Vec<String> = values.iter().map(|value| value.to_string_lossy().into()).collect();
        texts.sort();
        texts.dedup();
        texts
    };
    let (mut homes, mut users, mut hosts) = (variables(&["HOME"]), variables(&["USER", "LOGNAME"]), Vec::new());
    if let Ok(Some(user)) = User::from_uid(getuid()) {
        homes.push(user.dir.into());
        users.push(user.name.into());
    }
    // Modules are recorded by their real paths.
    homes.extend(homes.clone().iter().filter_map(|home| Some(std::fs::canonicalize(home).ok()?.into())));
    hosts.extend(nix::sys::utsname::uname().ok().map(|system| system.nodename().into()));
    Identity { homes: texts(homes), users: texts(users), hosts: texts(hosts) }
}

fn system() -> String {
    let read = |path: &str| std::fs::read_to_string(path).ok();
    let field = |path: &str, key: &str| {
        let text = read(path)?;
        let value = text.lines().find_map(|line| line.strip_prefix(key))?;
        Some(value.trim_start_matches([':', '=', ' ', '\t']).trim_matches('"').to_owned())
    };
    let driver = field("/proc/driver/nvidia/version", "NVRM version")
        .map(|line| line.split("  ").take(2).collect::<Vec<_>>().join(" "));
    let facts = [
        ("OS", field("/etc/os-release", "PRETTY_NAME")),
        ("kernel", read("/proc/sys/kernel/osrelease")),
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
