//! Hides the values on a command line. No pattern knows every secret, so this lists what may stay: the names of options,
//! numbers, and the names of files that existed.

use super::secrets::HIDDEN;
use crate::debugger::{self, gdb_commands, sanitizer};
use crate::recording::{ProcessRole, Run};
use regex::Regex;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// `--steps=`, `-steps=`, `--verbose`, `-j`, `OMP_NUM_THREADS=` and `model.depth=`. After one dash and one letter, anything but
/// a name with an equals sign may be an attached value.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:--(?:[A-Za-z][\w.-]*)?(?:=|$)|(?:-[A-Za-z]|[a-z])[a-z_.-]{0,39}=|[A-Z][A-Z_]{0,39}=|-[A-Za-z])")
});
/// The characters of a name, with its dashes. As a counted repetition of `\w` in the pattern, this limit would take 2 MB.
const LONGEST_NAME: usize = 42;
/// A longer run of digits is more likely an account or a key than a quantity.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[+-]?(?:[0-9]{1,12}\.?|[0-9]{0,12}\.[0-9]{1,17})(?:[eE][+-]?[0-9]{1,3})?|-)?$"));
static OF_A_DEBUGGER: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[gdb_commands::IMPERSONAL_PATTERN, sanitizer::IMPERSONAL_PATTERN].join("|")));

/// Whether this is an option or a command of a debugger that holds nothing of the user's.
pub(super) fn is_impersonal(text: &str) -> bool {
    OF_A_DEBUGGER.is_match(text)
}

/// Returns the name of the option or variable, with its equals sign, and then the value. Either can be empty.
pub fn split_argument(argument: &str) -> (&str, &str) {
    // Base64 ends in equals signs.
    let name = NAME.find(argument).filter(|name| name.as_str().starts_with('-') || !argument.ends_with('='));
    let name = name.filter(|name| name.as_str().trim_end_matches('=').chars().count() <= LONGEST_NAME);
    argument.split_at(name.map_or(0, |name| name.end()))
}

#[derive(PartialEq)]
enum CommandLinePart {
    BeforeDebugger,
    OfDebugger,
    OfProgram,
}

/// `hide_in_command` gets each debugger command, whose words are the names of functions and variables.
pub(super) fn hide_values(run: &mut Run, hide_in_command: impl Fn(&str) -> String) {
    // A recording of an earlier release does not say which files existed, but these surely did.
    let pythons = run.python.values().flat_map(|python| python.script.iter().chain(&python.module));
    let executables = run.processes.iter().map(|process| &process.executable);
    let paths = executables.chain(pythons).map(Path::new);
    let known: BTreeSet<_> = paths.flat_map(|path| [Some(path), path.file_name().map(Path::new)]).flatten().collect();
    let starts_debugger = run.start.under.is_none()
        && run.processes.iter().any(|process| matches!(process.role, ProcessRole::Debugger(_)));
    let (mut part, mut previous) = (CommandLinePart::BeforeDebugger, String::new());
    for (index, argument) in run.start.command.iter_mut().enumerate() {
        let option = std::mem::replace(&mut previous, argument.clone());
        let ((name, value), path) = (split_argument(argument), Path::new(argument));
        let is_file = index == 0
            || run.start.file_arguments.contains(&index)
            || known.contains(path.strip_prefix(".").unwrap_or(path));
        let is_debuggers = part == CommandLinePart::OfDebugger;
        let is_debugger =
            starts_debugger && part == CommandLinePart::BeforeDebugger && debugger::by_executable(path).is_some();
        if is_debugger {
            part = CommandLinePart::OfDebugger;
        } else if is_debuggers && gdb_commands::takes_command(&option) {
            *argument = hide_in_command(argument);
        } else if is_debuggers && gdb_commands::begins_program(argument) {
            part = CommandLinePart::OfProgram;
        } else if !(is_file || NUMBER.is_match(value) || (is_debuggers && is_impersonal(argument))) {
            *argument = format!("{name}{HIDDEN}");
        }
    }
    let commands = run.start.under.iter_mut().flat_map(|under| &mut under.commands);
    commands.for_each(|command| *command = hide_in_command(command));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_letters_of_any_script_and_no_spaces_or_punctuation() {
        assert_eq!(split_argument("--größe=5"), ("--größe=", "5"));
        for pasted in ["--token\u{a0}hunter2", "--token＝hunter2", "--token“hunter2”"] {
            assert_eq!(split_argument(pasted), ("", pasted));
        }
    }

    #[test]
    fn a_long_option_has_at_most_forty_characters() {
        let [longest, too_long] = [39, 40].map(|count| format!("--a{}=", "ä".repeat(count)));
        assert_eq!(split_argument(&longest), (&*longest, ""));
        assert_eq!(split_argument(&too_long), ("", &*too_long));
    }
}
