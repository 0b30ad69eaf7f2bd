//! Reads the ids and the owner of a process, which are needed only once.

use crate::linux::{Pid, Tid};
use nix::unistd::Uid;

pub struct ProcessIdsAndOwner {
    pub pid: Pid,
    /// The id that `getpid` returns to the process, in its own pid namespace.
    pub namespace_pid: Pid,
    /// Likewise, the id that `gettid` returns to the thread that was asked about.
    pub namespace_tid: Tid,
    /// The effective user.
    pub owner: Uid,
}

/// Returns the identity of the process to which this thread belongs.
pub fn identity(tid: Tid) -> Option<ProcessIdsAndOwner> {
    parse(&std::fs::read(format!("/proc/{tid}/status")).ok()?)
}

pub(super) fn parse(status: &[u8]) -> Option<ProcessIdsAndOwner> {
    let text = String::from_utf8_lossy(status);
    let values = |key| Some(text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace());
    let pid = Pid(values("Tgid:")?.next()?.parse().ok()?);
    let namespace_pid = values("NStgid:").and_then(|ids| ids.last()?.parse().ok()).map_or(pid, Pid);
    let namespace_tid = Tid(values("NSpid:").or_else(|| values("Pid:"))?.last()?.parse().ok()?);
    Some(ProcessIdsAndOwner {
        pid,
        namespace_pid,
        namespace_tid,
        owner: Uid::from_raw(values("Uid:")?.nth(1)?.parse().ok()?),
    })
}
