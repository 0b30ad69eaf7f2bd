//! Writes the `dbgprof reach` command that avoids a finding's cost, for the program that was recorded.

use super::evidence::Evidence;
use super::finding::{Finding, FindingEventKind};
use crate::analysis::ledger::RunLedger;
use crate::analysis::stacks::KernelName;
use crate::cpp_names::{identifier, without_parameters};
use crate::debugger::{self, gdb_commands};
use crate::recording::{ObservedBreakpoint, ProcessRole};
use std::path::Path;

/// The folder that `dbgprof demo` runs its program in starts with this, and is gone afterwards.
pub const DEMO_FOLDER_PREFIX: &str = "dbgprof-demo-";
pub const DEMO_REACH_COMMAND: &str = "dbgprof demo --reach";

/// A sentence without its full stop, which ends in the command. `options` are those before the program.
pub fn reach_sentence(ledger: &RunLedger, purpose: &str, options: &[String]) -> Option<String> {
    let (run, debugger) = (ledger.run, ledger.known_debugger().filter(|debugger| debugger.is_gdb_based())?);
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

/// For launch overhead. The launch that the user wants is not known, so the command names one that the run has surely had.
pub(super) fn for_launches(ledger: &RunLedger, finding: &Finding) -> Option<String> {
    // Only a library's generator writes a longer name.
    const LONGEST_OWN_NAME: usize = 80;
    let is_own = |kernel: &&KernelName| !kernel.is_librarys && kernel.identifier.len() <= LONGEST_OWN_NAME;
    let named = finding.places.iter().find_map(|place| Some((place, place.kernel.as_ref().filter(is_own)?)));
    let Some((place, kernel)) = named else {
        return reach_sentence(
            ledger,
            "start the debugger only at a crash, or at a kernel that you name with --at",
            &[],
        );
    };
    let launches = finding.events.map_or(0.0, |events| events.count as f64);
    let share = place.seconds / finding.places.iter().map(|place| place.seconds).sum::<f64>();
    let name =
        if kernel.full.contains(['{', '(']) || kernel.full != kernel.short { &kernel.identifier } else { &kernel.full };
    reach_sentence(
        ledger,
        "start the debugger only at the launch that you choose with --hit",
        &at(name, round_down(launches * share / 2.0)),
    )
}

/// For a breakpoint with a condition or an ignore count.
pub(super) fn for_breakpoint(ledger: &RunLedger, finding: &Finding) -> Option<String> {
    let costs = finding.evidence.iter().find_map(|evidence| match evidence {
        Evidence::BreakpointCosts(costs) => Some(costs),
        _ => None,
    })?;
    let breakpoint @ ObservedBreakpoint { target: Some(target), condition, .. } = &costs.first()?.breakpoint else {
        return None;
    };
    let function = breakpoint.places.iter().rev().find_map(|place| place.function.as_deref());
    let is_on_entry = !target.contains('*')
        && !is_line(target)
        && function
            .is_none_or(|function| identifier(without_parameters(function)) == identifier(without_parameters(target)));
    let function = if is_on_entry { target } else { without_parameters(function?) };
    if is_on_entry && condition.is_none() {
        let hit =
            breakpoint.first_hit_after_ignoring.or(breakpoint.had_ignore_count.then_some(breakpoint.hits.max(1)))?;
        return reach_sentence(
            ledger,
            "count without the debugger, and start it only at the hit that you want",
            &at(function, hit),
        );
    }
    if condition.is_none() && !breakpoint.had_ignore_count {
        return None;
    }
    // gdb counts no hit that fails the condition, so without a hit every call so far can be skipped.
    let failed = finding.events.filter(|events| {
        events.kind == FindingEventKind::BreakpointHit && is_on_entry && breakpoint.hits == 0 && costs.len() == 1
    });
    let set_again =
        format!("break {target}{}", condition.as_ref().map(|condition| format!(" if {condition}")).unwrap_or_default());
    let hit = round_down(failed.map_or(0.0, |events| events.count as f64 * 0.9));
    let options = [at(function, hit), vec!["--ex".into(), set_again]].concat();
    reach_sentence(ledger, "set the breakpoint late, with --hit raised to just before the call that you want", &options)
}

fn is_line(target: &str) -> bool {
    target.rsplit([':', ' ']).next().is_some_and(|last| last.parse::<u32>().is_ok())
}

fn at(name: &str, hit: u64) -> Vec<String> {
    ["--at", name, "--hit", &hit.to_string()].map(String::from).into()
}

/// Keeps one significant digit, and gives at least 1.
fn round_down(count: f64) -> u64 {
    let count = (count as u64).max(1);
    count - count % 10u64.pow(count.ilog10())
}

/// Quotes a word for bash and zsh. A backtick would end the command in a report, and a control character would not be shown.
fn shell_word(word: &str) -> String {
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

    #[test]
    fn a_suggested_hit_is_round_and_never_above_the_count() {
        assert_eq!([0.0, 7.9, 19_999.0, f64::NAN].map(round_down), [1, 7, 10_000, 1]);
    }
}
