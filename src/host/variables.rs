//! The environment with which a process was started.

use crate::linux::{Pid, Tid};

/// It is empty for a process of another user.
pub(super) struct ProcessVariables(pub Vec<u8>);

impl ProcessVariables {
    pub fn of(pid: Pid, tid: Tid) -> Self {
        Self(std::fs::read(format!("/proc/{pid}/task/{tid}/environ")).unwrap_or_default())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(|&byte| byte == 0).filter_map(|entry| std::str::from_utf8(entry).ok()?.split_once('='))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.pairs().find(|&(name, _)| name == wanted).map(|(_, value)| value)
    }
}
