//! Hides what no shared report shows: who the user is, and their data. The names in their code stay.

use super::commands::{hide_in_command, hide_in_condition, hide_in_location, hide_in_message};
use super::folders::{self, FolderAliases};
use super::known::words;
use super::names::{self, PrivateNamePatterns};
use super::secrets::KnownSecrets;
use super::text::HIDDEN;
use super::threads::ThreadAliases;
use super::{arguments, breakpoint_list};
use crate::debugger::gdb_commands::recognizable_part_of_own;
use crate::recording::{DebuggerQuery, PrivateUserAndHostNames, RecordedTextKind as Kind, Recording};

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

/// Whether a shared report shows the values on the command line, and the names of threads.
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
    let redactor = Redactor { names: PrivateNamePatterns::of(&identity), secrets: take_secrets(recording) };
    hide_data(recording, values);
    recording.edit_texts(&mut |kind, text| match kind {
        // `key: value` and `token=…` mean other things in a symbol.
        Kind::Symbol => *text = redactor.names.hide(text),
        Kind::Command if recognizable_part_of_own(text).is_some() => {}
        _ => *text = redactor.apply(text),
    });
    redactor
}

fn take_secrets(recording: &mut Recording) -> KnownSecrets {
    let mut secrets = KnownSecrets::default();
    for run in &mut recording.runs {
        secrets.take_from_arguments(&mut run.start.command);
    }
    recording.edit_texts(&mut |kind, text| {
        if matches!(
            kind,
            Kind::Typed | Kind::Pattern | Kind::Command | Kind::Location | Kind::Condition | Kind::Message
        ) {
            secrets.learn_from(text);
        }
    });
    secrets
}

fn hide_data(recording: &mut Recording, values: ArgumentValues) {
    let mut folders = FolderAliases::of(recording);
    let mut threads = ThreadAliases::of(recording);
    if values == ArgumentValues::Hidden {
        for run in &mut recording.runs {
            arguments::hide_values(run, &mut folders);
        }
    }
    recording.edit_texts(&mut |kind, text| {
        *text = match kind {
            // A word of a command line means nothing without those before it, so it was handled above.
            Kind::Typed => return,
            Kind::Pattern | Kind::ThreadName if values == ArgumentValues::Kept => return,
            Kind::Pattern => HIDDEN.into(),
            Kind::ThreadName => threads.hide_thread(text),
            Kind::OtherProcessName => threads.hide_process(text),
            Kind::Path => folders.hide_in_path(text),
            Kind::Symbol => folders::hide_in_symbol(text),
            Kind::Command => recognizable_part_of_own(text).map_or_else(|| hide_in_command(text), String::from),
            Kind::Location => hide_in_location(text),
            Kind::Condition => hide_in_condition(text),
            Kind::Message => hide_in_message(text),
            Kind::VariableValue => words::only_known(text),
            Kind::Answer(DebuggerQuery::Breakpoints) => breakpoint_list::hide_data(text),
            Kind::Answer(_) | Kind::ToolOutput => folders::hide_in_tool_output(text),
            // dbgprof chose these itself.
            Kind::VariableName | Kind::Remedy => return,
        };
    });
}
