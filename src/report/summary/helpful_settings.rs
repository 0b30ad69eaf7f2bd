//! The lines for the user's init file or shell that apply the remedies which `--try-remedies` found to help.

use crate::analysis::Analysis;
use crate::analysis::diagnose::Remedy;
use crate::debugger::{Debugger, gdb_commands};

pub struct HelpfulSettings {
    pub title: String,
    pub lines: Vec<String>,
}

impl HelpfulSettings {
    /// `None` if no remedy was tried.
    pub(super) fn of(analysis: &Analysis) -> Option<Self> {
        let remedies = || analysis.diagnosis.findings.iter().flat_map(|finding| &finding.remedies);
        if remedies().all(|remedy| remedy.trial.is_none()) {
            return None;
        }
        let subject = analysis.subject();
        let init_file = subject.known_debugger().and_then(Debugger::init_file);
        let mut lines = Vec::new();
        for change in remedies().filter(|remedy| Remedy::helped(remedy)).filter_map(|remedy| remedy.change.as_ref()) {
            let variables = change.environment.iter().map(|(name, value)| match init_file {
                Some(_) => gdb_commands::set_environment(name, value),
                None => format!("export {name}={value}"),
            });
            for line in change.commands.iter().cloned().chain(variables) {
                if !lines.contains(&line) {
                    lines.push(line);
                }
            }
        }
        let title = match init_file {
            _ if lines.is_empty() => "No remedy that was tried helped.",
            Some(file) => &format!("To keep the gain, put this in {file}:"),
            None if lines.iter().any(|line| line.starts_with("--")) => "To keep the gain, use:",
            None => "To keep the gain, run the program after:",
        };
        Some(Self { title: title.into(), lines })
    }
}
