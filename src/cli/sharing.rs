//! The option of the commands whose output is meant for other people.

use crate::platform::identity;
use crate::privacy::{self, ArgumentValues, Redactor};
use crate::recording::Recording;
use clap::Args;

#[derive(Args)]
pub struct SharingArguments {
    /// In output for sharing, show the program's arguments, the values of --ex and --progress, and the names of threads,
    /// except what looks like a secret. Without this, only option names, round sizes and file names are shown
    #[arg(long)]
    pub keep_arguments: bool,
}

impl SharingArguments {
    pub fn redact(&self, recording: &mut Recording) -> Redactor {
        let values = if self.keep_arguments { ArgumentValues::Kept } else { ArgumentValues::Hidden };
        privacy::redact(recording, values, identity)
    }
}
