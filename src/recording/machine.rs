//! What a recording knows of the machine that it was made on.

use serde::{Deserialize, Serialize};

/// The names that a report for sharing must not show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrivateUserAndHostNames {
    pub homes: Vec<String>,
    pub users: Vec<String>,
    pub hosts: Vec<String>,
}

/// A kind of fact about the machine that is collected once for a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MachineFactKind {
    /// The debugger's output for `--version`.
    Debugger,
    /// The table of GPUs that `nvidia-smi` prints.
    NvidiaSmi,
    /// What NVIDIA's `deviceQuery` sample tells, as `name: value` lines.
    Devices,
    /// The operating system, the CPU and libc, as `name: value` lines.
    System,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MachineFactText {
    Text(String),
    /// The text is the reason for the failure.
    Failed(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Processor {
    #[default]
    #[serde(rename = "x86_64")]
    #[strum(to_string = "x86_64")]
    X64,
    #[serde(rename = "aarch64")]
    #[strum(to_string = "aarch64")]
    Arm64,
}
