//! Finds and describes a process that dbgprof did not start, for `dbgprof attach`.

use super::tree::RunProcessMembership;
use crate::host::{environment_of, yama_scope};
use crate::linux::procfs::{self, ProcStateLetter, ProcessIdsAndOwner, is_alive, stat_of, tracer_of};
use crate::linux::{Address, Pid, Tid, memory};
use crate::recording::SamplingObstacle;
use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::unistd::{Uid, geteuid};

pub struct AttachedProcess {
    pub pid: Pid,
    pub owner: Uid,
    pub name: String,
    pub rank: Option<u32>,
    started: u64,
}

impl AttachedProcess {
    /// `id` may be the id of the process or of any of its threads.
    pub fn find(id: Tid) -> Result<Self> {
        let found = procfs::identity(id).and_then(|identity| Some((stat_of(identity.pid)?, identity)));
        let (stat, ProcessIdsAndOwner { pid, owner, .. }) =
            found.with_context(|| format!("there is no process {id}; `pgrep -a NAME` shows a program's id"))?;
        ensure!(pid != Pid::own(), "process {id} is this dbgprof itself");
        ensure!(is_alive(pid, &stat), "process {id} ({}) has already ended", stat.name);
        let is_program = stat.mapped_bytes > 0 || stat.state == ProcStateLetter::Dead;
        ensure!(is_program, "process {id} ({}) is a thread of the kernel's, not a program", stat.name);
        let rank = environment_of(pid, id).rank;
        Ok(Self { pid, owner, rank, name: stat.name, started: stat.started })
    }

    pub fn is_alive(&self) -> bool {
        stat_of(self.pid).is_some_and(|stat| stat.started == self.started && is_alive(self.pid, &stat))
    }

    /// Returns the tree of this process, its debugger, and all other processes that either of them traces.
    pub fn process_tree(&self) -> RunProcessMembership {
        let debugger = tracer_of(self.pid).unwrap_or(self.pid);
        let is_traced = |pid: &Pid| tracer_of(*pid).is_some_and(|tracer| [debugger, self.pid].contains(&tracer));
        let roots = [debugger, self.pid].into_iter().chain(procfs::all_processes().filter(is_traced));
        RunProcessMembership::Attached(roots.filter_map(|pid| Some((pid, stat_of(pid)?.started))).collect())
    }

    /// Returns the command line of the process's debugger if it has one, and otherwise its own. A run whose program is
    /// a debugger is labelled in the same way.
    pub fn command(&self) -> Vec<String> {
        let pid = tracer_of(self.pid).unwrap_or(self.pid);
        let mut words = procfs::arguments(pid, procfs::threads_of(pid).last().unwrap_or(pid.main_thread()));
        while words.pop_if(|word| word.is_empty()).is_some() {}
        match &words[..] {
            [] => vec![self.name.clone()],
            words => words.iter().map(|word| String::from_utf8_lossy(word).into()).collect(),
        }
    }

    /// Returns why the process's stacks cannot be read, if they cannot. A read of address 0 is enough to find out,
    /// since the kernel checks the right to trace before it looks at the address.
    pub fn obstacle(&self) -> Option<SamplingObstacle> {
        let thread = procfs::threads_of(self.pid).last()?;
        (memory::read_array::<1>(thread, Address(0)) == Err(Errno::EPERM)).then(|| {
            // Yama forbids only attaching, and leaves the `exe` link readable.
            let is_only_attaching_refused = procfs::executable(self.pid, thread).is_some();
            obstacle(self.owner != geteuid(), is_only_attaching_refused, yama_scope())
        })
    }
}

fn obstacle(has_other_owner: bool, is_only_attaching_refused: bool, yama_scope: Option<i32>) -> SamplingObstacle {
    match yama_scope {
        _ if has_other_owner => SamplingObstacle::OtherUser,
        Some(1 | 2) if is_only_attaching_refused => SamplingObstacle::Yama,
        _ => SamplingObstacle::PtraceDenied,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yama_is_blamed_only_where_nothing_else_forbids_it() {
        assert_eq!(obstacle(false, true, Some(1)), SamplingObstacle::Yama);
        assert_eq!(obstacle(true, false, Some(1)), SamplingObstacle::OtherUser);
        assert_eq!(obstacle(false, false, Some(1)), SamplingObstacle::PtraceDenied);
        assert_eq!(obstacle(false, true, None), SamplingObstacle::PtraceDenied);
    }
}
