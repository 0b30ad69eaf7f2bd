//! Writes the `dbgprof reach` command that avoids a finding's cost, for the program that was recorded.

use crate::analysis::ledger::RunLedger;
use crate::debugger::{self, gdb_commands};
use crate::recording::ProcessRole;
use std::path::Path;

/// The folder that `dbgprof demo` runs its program in starts with this, and is gone afterwards.
pub const DEMO_FOLDER_PREFIX: &str = "dbgprof-demo-";
pub const DEMO_REACH_COMMAND: &str = "dbgprof demo --reach";

/// A sentence without its full stop, which ends in the command. `options` are those before the program.
pub fn reach_sentence(ledger: &RunLedger, purpose: &str, options: &[String]) -> Option<String> {
    let run = ledger.run;
    let debugger = ledger.known_debugger().filter(|debugger| debugger.is_gdb_based())?;
    let command = &run.start.command[..];
    if command.first()?.contains(DEMO_FOLDER_PREFIX) {
        return Some(format!("{purpose}: `{DEMO_REACH_COMMAND}`"));
    }
    let has_debugger = command.iter().any(|word| debugger::by_executable(Path::new(word)).is_some());
    let whole = match run.start.under {
        Some(_) => Some(command),
        None => gdb_commands::program_after_args(command).filter(|_| has_debugger),
    };
    let executable = run.processes.iter().rfind(|process| process.traced && process.role == ProcessRole::Ordinary);
    let program = whole.or(executable.map(|process| std::slice::from_ref(&process.executable)))?;
    let under = ["--under", debugger.name()].into_iter().filter(|_| !debugger.debugs_kernels());
    let words = ["dbgprof", "reach"].into_iter().chain(under).chain(options.iter().map(String::as_str)).chain(["--"]);
    let line: Vec<_> = words.chain(program.iter().map(String::as_str)).map(shell_word).collect();
    let arguments = if whole.is_some() { "" } else { " (add the program's arguments)" };
    Some(format!("{purpose}{arguments}: `{}`", line.join(" ")))
}

/// Quotes a word for bash and zsh. A backtick would end the command in a report, and a control character would not be shown.
pub fn shell_word(word: &str) -> String {
    let needs_escape = |c: char| c == '`' || c.is_control();
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+=/.,:@%".contains(c)) {
        word.into()
    } else if word.contains(needs_escape) {
        let escaped = |c: char| match c {
            '\'' | '\\' => format!("\\{c}"),
            _ if needs_escape(c) => c.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect(),
            _ => c.into(),
        };
        format!("$'{}'", word.chars().map(escaped).collect::<String>())
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_word_stays_one_word_of_text() {
        let words = ["./app", "", "a b", "it's $HOME", "`id`\n'", "flux<3>", "~"].map(shell_word);
        assert_eq!(words, ["./app", "''", "'a b'", r"'it'\''s $HOME'", r"$'\x60id\x60\x0a\''", "'flux<3>'", "'~'"]);
    }
}
