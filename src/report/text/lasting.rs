//! The lines that make the remedies last which `--try-remedies` found to help.

use super::page::{TextPage, TextStyle};
use crate::analysis::diagnose::Remedy;
use crate::recording::DebuggerKind;
use crate::report::View;

pub fn draw(page: &mut TextPage, view: &View) {
    let remedies = || view.diagnosis.findings.iter().flat_map(|finding| &finding.remedies);
    if remedies().all(|remedy| remedy.result.is_none()) {
        return;
    }
    let debugger = view.comparison().subject.debugger;
    let mut lines = Vec::new();
    for change in remedies().filter(|remedy| Remedy::helped(remedy)).filter_map(|remedy| remedy.change.as_ref()) {
        let verb = if debugger.is_some() { "set environment" } else { "export" };
        let variables = change.environment.iter().map(|(name, value)| format!("{verb} {name}={value}"));
        for line in change.commands.iter().cloned().chain(variables) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    let title = match debugger {
        _ if lines.is_empty() => "No remedy that was tried helped.",
        Some(DebuggerKind::CudaGdb) => "To keep the gain, put this in ~/.cuda-gdbinit:",
        Some(_) => "To keep the gain, put this in ~/.gdbinit:",
        None => "To keep the gain, run the program after:",
    };
    page.gap();
    page.paragraph("", TextStyle::Strong, title);
    lines.iter().for_each(|line| page.verbatim(TextStyle::Accent, line));
}
