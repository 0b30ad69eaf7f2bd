//! What a recording knows of the machine that it was made on.

use serde::{Deserialize, Serialize};

/// The names that a report for sharing must not show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserIdentity {
    pub homes: Vec<String>,
    pub users: Vec<String>,
    pub hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeKind {
    /// `--version`.
    Debugger,
    /// Its table of GPUs.
    NvidiaSmi,
    /// What NVIDIA's `deviceQuery` sample tells, as `name: value` lines.
    Devices,
    /// The operating system, the CPU and libc, likewise.
    System,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeResult {
    Text(String),
    /// With the reason.
    Failed(String),
}
