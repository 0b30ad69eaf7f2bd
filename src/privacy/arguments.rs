//! Hides the values on a command line. No pattern knows every secret, so this lists what may stay: the names of options,
//! round numbers that are sizes, and the names of files that existed.

use super::commands::{hide_in_command, is_impersonal};
use super::folders::FolderAliases;
use super::numbers::{is_round, names_size, without_long_numbers};
use super::text::{HIDDEN, file_name, has_extension, pattern};
use crate::debugger::{self, gdb_commands};
use crate::recording::{ProcessRole, Run};
use regex::Regex;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

/// `--steps=`, `-steps=`, `--verbose`, `-j`, `OMP_NUM_THREADS=` and `model.depth=`. After one dash and one letter, anything but
/// a name with an equals sign may be an attached value.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:--(?:[A-Za-z][\w.-]*)?(?:=|$)|(?:-[A-Za-z]|[a-z])[a-z_.-]{0,39}=|[A-Z][A-Z_]{0,39}=|-[A-Za-z])")
});
/// The characters of a name, with its dashes. As a counted repetition of `\w` in the pattern, this limit would take 2 MB.
const LONGEST_NAME: usize = 42;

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

pub(super) fn hide_values(run: &mut Run, folders: &mut FolderAliases) {
    let files = indexes_of_files(run);
    let starts_debugger = run.start.under.is_none()
        && run.processes.iter().any(|process| matches!(process.role, ProcessRole::Debugger(_)));
    let mut part = CommandLinePart::BeforeDebugger;
    let mut previous = String::new();
    let mut sizes = SizesInARow::default();
    for (index, argument) in run.start.command.iter_mut().enumerate() {
        let option = std::mem::replace(&mut previous, argument.clone());
        let (name, value) = split_argument(argument);
        let is_debuggers = part == CommandLinePart::OfDebugger;
        let is_debugger = starts_debugger
            && part == CommandLinePart::BeforeDebugger
            && debugger::by_executable(Path::new(argument)).is_some();
        if is_debugger {
            part = CommandLinePart::OfDebugger;
            *argument = folders.hide_in_path(argument);
        } else if is_debuggers && gdb_commands::takes_command(&option) {
            *argument = hide_in_command(argument);
        } else if is_debuggers && gdb_commands::begins_program(argument) {
            part = CommandLinePart::OfProgram;
        } else if files.contains(&index) {
            let is_value_of_option = !name.is_empty() || (option.starts_with("--") && option != "--");
            sizes.may_follow = !is_value_of_option || gdb_commands::begins_program(&option);
            *argument = without_long_numbers(name) + &folders.hide_in_path(value);
        } else if !(is_debuggers && is_impersonal(argument)) {
            *argument = without_long_numbers(name) + sizes.shown_value(name, value);
        }
    }
    for command in run.start.under.iter_mut().flat_map(|under| &mut under.commands) {
        *command = hide_in_command(command);
    }
}

/// The words that name a program, a script or another file. A recording may count folders among its files, so a name
/// without an extension stays only if it is that of a program.
fn indexes_of_files(run: &Run) -> BTreeSet<usize> {
    let pythons = run.python.values().flat_map(|python| python.script.iter().chain(&python.module));
    let executables = run.processes.iter().map(|process| &process.executable);
    let programs: BTreeSet<_> = executables.chain(pythons).map(|path| file_name(path)).collect();
    let is_file = |&(index, argument): &(usize, &String)| {
        let name = file_name(split_argument(argument).1);
        let is_program = !name.is_empty() && programs.contains(name) && !argument.contains("://");
        match index {
            // A running program can write any text over its own name.
            0 => is_program || run.start.attached_to.is_none() || !argument.contains(' '),
            _ => is_program || (run.start.file_arguments.contains(&index) && has_extension(name)),
        }
    };
    run.start.command.iter().enumerate().filter(is_file).map(|(index, _)| index).collect()
}

/// Follows a command line to tell where a number is a size: right after the program, or after an option that says so.
#[derive(Default)]
struct SizesInARow {
    may_follow: bool,
}

impl SizesInARow {
    fn shown_value<'a>(&mut self, name: &str, value: &'a str) -> &'a str {
        if !name.is_empty() {
            self.may_follow = names_size(name);
        }
        if value.is_empty() || value == "-" || (self.may_follow && is_round(value)) {
            return value;
        }
        // A word such as `pin` may be the name of the number after it.
        self.may_follow &= value.parse::<f64>().is_ok();
        HIDDEN
    }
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
