//! Removes private data from a recording. Reports for sharing are made from what is left, so no
//! format has to remember it. docs/tickets.md lists what goes.

mod aliases;
mod anonymize;
mod arguments;
mod names;
mod ownership;
mod secrets;

pub use anonymize::anonymize;
#[cfg(capture)]
pub use arguments::split_argument;

use crate::debugger::gdb_command_text;
use crate::debugger::gdb_commands::recognizable_part_of_own;
use crate::recording::{DebuggerQuery, PrivateUserAndHostNames, RecordedTextKind, Recording};
use names::PrivateNamePatterns;
use secrets::KnownSecrets;

/// Hides the names and secrets that were found in one recording.
pub struct Redactor {
    names: PrivateNamePatterns,
    secrets: KnownSecrets,
}

impl Redactor {
    pub fn apply(&self, text: &str) -> String {
        self.names.hide(&self.secrets.hide(text))
    }
}

/// Whether a shared report shows the values on the command line that are no numbers and no files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentValues {
    Hidden,
    /// Those that look like secrets are hidden even so.
    Kept,
}

/// A recording of version 1 does not say whose it is. The identity that `reader` gives is hidden instead, and so is
/// every user whose home directory shows in it.
pub fn redact(
    recording: &mut Recording,
    values: ArgumentValues,
    reader: impl FnOnce() -> PrivateUserAndHostNames,
) -> Redactor {
    let identity = recording.identity.replace(PrivateUserAndHostNames::default()).unwrap_or_else(|| {
        let mut identity = reader();
        recording.edit_texts(&mut |_, text| identity.users.extend(names::owners_of_homes(text)));
        identity
    });
    let mut secrets = KnownSecrets::default();
    for run in &mut recording.runs {
        secrets.take_from_arguments(&mut run.start.command);
    }
    recording.edit_texts(&mut |kind, text| {
        if matches!(kind, RecordedTextKind::Typed | RecordedTextKind::Command | RecordedTextKind::Expression) {
            secrets.learn_from(text);
        }
    });
    if values == ArgumentValues::Hidden {
        recording.runs.iter_mut().for_each(|run| arguments::hide_values(run, without_data));
    }
    let redactor = Redactor { names: PrivateNamePatterns::of(&identity), secrets };
    recording.edit_texts(&mut |kind, text| {
        // `key: value` and `token=…` mean other things in a symbol.
        *text = match kind {
            RecordedTextKind::Symbol => redactor.names.hide(text),
            RecordedTextKind::Command => {
                recognizable_part_of_own(text).map_or_else(|| redactor.apply(&without_data(text)), String::from)
            }
            RecordedTextKind::Answer(DebuggerQuery::Breakpoints) => {
                redactor.apply(&text.split('\n').map(without_strings).collect::<Vec<_>>().join("\n"))
            }
            RecordedTextKind::Expression => redactor.apply(&without_strings(text)),
            _ => redactor.apply(text),
        };
    });
    redactor
}

/// A debugger command without the values that may be the user's data.
fn without_data(command: &str) -> String {
    // A block of Python goes on in the following lines.
    let first_line = command.trim_start().lines().next().unwrap_or_default();
    match arguments::is_impersonal(first_line) {
        true => first_line.into(),
        false => without_strings(gdb_command_text::shareable_part(first_line)),
    }
}

/// A string in a command or a condition is the program's data, which no pattern can tell from a secret.
fn without_strings(text: &str) -> String {
    match (text.split_once('"'), text.rsplit_once('"')) {
        (Some((before, rest)), Some((_, after))) => {
            format!("{before}\"…\"{}", if rest.contains('"') { after } else { "" })
        }
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests;
