//! What works on this machine. Each thing is tried, since settings tell only part: seccomp, a security module or a
//! missing library can forbid what they allow.

mod rights;
mod tools;
mod trial;

use crate::debugger;
use crate::report::printable;
use std::fmt;

pub struct Check {
    subject: &'static str,
    health: Health,
    finding: String,
    /// Commands, or where there is none, what to do.
    remedies: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Works,
    /// dbgprof does its job without it.
    Limited,
    Broken,
}

impl Check {
    fn new(subject: &'static str, health: Health, finding: impl Into<String>) -> Self {
        Self { subject, health, finding: finding.into(), remedies: Vec::new() }
    }

    fn mend(mut self, remedy: impl Into<String>) -> Self {
        self.remedies.push(remedy.into());
        self
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.health {
            Health::Works => "ok",
            Health::Limited => "no",
            Health::Broken => "FAIL",
        };
        writeln!(f, "{mark:5}{:19}{}", self.subject, printable(&self.finding))?;
        let mut leads = ["Try:"].into_iter().chain(std::iter::repeat("Or: "));
        self.remedies
            .iter()
            .try_for_each(|remedy| writeln!(f, "{:24}{} {remedy}", "", leads.next().unwrap_or_default()))
    }
}

/// Tells each result as it comes, and returns whether dbgprof can do its main job.
pub fn examine(mut tell: impl FnMut(&Check)) -> bool {
    let mut made = |check: Check| {
        tell(&check);
        check.health
    };
    let mut has_debugger = false;
    for debugger in debugger::ALL {
        has_debugger |= made(tools::debugger(debugger)) == Health::Works && debugger.is_gdb_based();
    }
    made(tools::gpu());
    let ptrace = made(rights::ptrace());
    made(rights::attaching());
    made(rights::perf_event());
    made(tools::libc_symbols());
    has_debugger && ptrace == Health::Works
}
