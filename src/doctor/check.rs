//! The result of one check of `dbgprof doctor`, and how it is printed.

use crate::report::printable;
use std::fmt;

pub struct Check {
    subject: &'static str,
    pub(super) health: Health,
    finding: String,
    /// The commands that fix the problem, or advice where there is no such command.
    remedies: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Works,
    /// The feature is missing, but dbgprof can do its job without it.
    Limited,
    Broken,
}

impl Check {
    pub(super) fn new(subject: &'static str, health: Health, finding: impl Into<String>) -> Self {
        Self { subject, health, finding: finding.into(), remedies: Vec::new() }
    }

    pub(super) fn mend(mut self, remedy: impl Into<String>) -> Self {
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
