//! A process that dbgprof did not start.

use super::discovery::stat_of;
use super::family::{ProcessTree, is_alive, tracer_of};
use super::procfs;
use crate::host::{environment_of, yama_scope};
use crate::recording::SamplingObstacle;
use crate::sys::{Address, Pid, Tid, memory};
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
    /// `id` may be that of one of its threads.
    pub fn find(id: Tid) -> Result<Self> {
        let found = procfs::standing(id).and_then(|standing| Some((stat_of(standing.pid)?, standing)));
        let (stat, procfs::Standing { pid, owner, .. }) =
            found.with_context(|| format!("there is no process {id}; `pgrep -a NAME` shows a program's id"))?;
        ensure!(pid != Pid::own(), "process {id} is this dbgprof itself");
        ensure!(is_alive(pid, &stat), "process {id} ({}) has already ended", stat.name);
        let is_program = stat.mapped_bytes > 0 || stat.letter == procfs::Letter::Dead;
        ensure!(is_program, "process {id} ({}) is a thread of the kernel's, not a program", stat.name);
        let rank = environment_of(pid, id).rank;
        Ok(Self { pid, owner, rank, name: stat.name, started: stat.started })
    }

    pub fn is_alive(&self) -> bool {
        stat_of(self.pid).is_some_and(|stat| stat.started == self.started && is_alive(self.pid, &stat))
    }

    /// It, its debugger, and all else that either of them traces.
    pub fn family(&self) -> ProcessTree {
        let debugger = tracer_of(self.pid).unwrap_or(self.pid);
        let is_traced = |pid: &Pid| tracer_of(*pid).is_some_and(|tracer| [debugger, self.pid].contains(&tracer));
        let roots = [debugger, self.pid].into_iter().chain(procfs::all_processes().filter(is_traced));
        ProcessTree::Joined(roots.filter_map(|pid| Some((pid, stat_of(pid)?.started))).collect())
    }

    /// That of its debugger if it has one, as in a run that has the debugger as its program.
    pub fn command(&self) -> Vec<String> {
        let pid = tracer_of(self.pid).unwrap_or(self.pid);
        let mut words = procfs::arguments(pid, procfs::threads_of(pid).last().unwrap_or(pid.main_thread()));
        while words.pop_if(|word| word.is_empty()).is_some() {}
        match &words[..] {
            [] => vec![self.name.clone()],
            words => words.iter().map(|word| String::from_utf8_lossy(word).into()).collect(),
        }
    }

    /// Why its stacks cannot be read. The kernel checks the right to trace before it looks at the address.
    pub fn obstacle(&self) -> Option<SamplingObstacle> {
        let thread = procfs::threads_of(self.pid).last()?;
        (memory::read_array::<1>(thread, Address(0)) == Err(Errno::EPERM)).then(|| {
            // Yama guards only attaching, and leaves this link readable.
            let is_only_attaching_refused = procfs::executable(self.pid, thread).is_some();
            obstacle(self.owner != geteuid(), is_only_attaching_refused, yama_scope())
        })
    }
}

fn obstacle(is_anothers: bool, is_only_attaching_refused: bool, yama_scope: Option<i32>) -> SamplingObstacle {
    match yama_scope {
        _ if is_anothers => SamplingObstacle::OtherUser,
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
