//! The result of one check of `dbgprof doctor`, and how it is printed.

use crate::text::printable;
use std::fmt;

pub struct DoctorCheckResult {
    subject: &'static str,
    pub(super) status: DoctorCheckStatus,
    message: String,
    /// The commands that fix the problem, or advice where there is no such command.
    fixes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DoctorCheckStatus {
    Works,
    /// The feature is missing, but dbgprof can do its job without it.
    Limited,
    Broken,
}

impl DoctorCheckResult {
    pub(super) fn new(subject: &'static str, status: DoctorCheckStatus, message: impl Into<String>) -> Self {
        Self { subject, status, message: message.into(), fixes: Vec::new() }
    }

    pub(super) fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fixes.push(fix.into());
        self
    }
}

impl fmt::Display for DoctorCheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.status {
            DoctorCheckStatus::Works => "ok",
            DoctorCheckStatus::Limited => "no",
            DoctorCheckStatus::Broken => "FAIL",
        };
        writeln!(f, "{mark:5}{:19}{}", self.subject, printable(&self.message))?;
        let mut prefixes = ["Try:"].into_iter().chain(std::iter::repeat("Or: "));
        self.fixes.iter().try_for_each(|fix| writeln!(f, "{:24}{} {fix}", "", prefixes.next().unwrap_or_default()))
    }
}
