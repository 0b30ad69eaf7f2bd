//! Removes private data from a recording. Reports for sharing are made from what is left, so no
//! format has to remember it. docs/tickets.md lists what goes.

mod aliases;
mod anonymize;
mod names;
mod ownership;
mod secrets;

pub use anonymize::anonymize;

use crate::debugger::gdb_command_text;
use crate::recording::{PrivateUserAndHostNames, RecordedTextKind, Recording};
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

/// A recording of version 1 does not say whose it is. The identity that `reader` gives is hidden instead, and so is
/// every user whose home directory shows in it.
pub fn redact(recording: &mut Recording, reader: impl FnOnce() -> PrivateUserAndHostNames) -> Redactor {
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
    let redactor = Redactor { names: PrivateNamePatterns::of(&identity), secrets };
    recording.edit_texts(&mut |kind, text| {
        // `key: value` and `token=…` mean other things in a symbol.
        *text = match kind {
            RecordedTextKind::Symbol => redactor.names.hide(text),
            RecordedTextKind::Command => redactor.apply(&without_strings(gdb_command_text::without_shell_text(text))),
            RecordedTextKind::Expression => redactor.apply(&without_strings(text)),
            _ => redactor.apply(text),
        };
    });
    redactor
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
