//! The option of the commands whose output is meant for other people.

use crate::platform::identity;
use crate::privacy::{self, ArgumentValues, Redactor};
use crate::recording::Recording;
use clap::Args;

#[derive(Args)]
pub struct SharingArguments {
    /// In output for sharing, show the program's arguments except those that look like secrets. Without this, only option
    /// names, numbers and the names of existing files are shown
    #[arg(long)]
    pub keep_arguments: bool,
}

impl SharingArguments {
    pub fn redact(&self, recording: &mut Recording) -> Redactor {
        let values = if self.keep_arguments { ArgumentValues::Kept } else { ArgumentValues::Hidden };
        privacy::redact(recording, values, identity)
    }
}
