//! `dbgprof ticket`.

use super::files;
use crate::platform::identity;
use crate::privacy::{anonymize, redact};
use crate::report::{View, printable_lines};
use crate::ticket::{Reproducer, Ticket, TicketFolder};
use anyhow::{Context, Result};
use clap::Args;
use std::io::Write;
use std::path::PathBuf;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof ticket app-1432.dbgprof -o ticket
  dbgprof ticket app-1432.dbgprof -o ticket --anonymize --confirm";

#[derive(Args)]
pub struct Arguments {
    /// A recording that `dbgprof run` made
    file: PathBuf,
    /// A new or empty directory
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Also replace the names of your own functions, kernels and files
    #[arg(long)]
    anonymize: bool,
    /// Build and run the reproducer, and say whether it shows the same finding
    #[arg(long)]
    confirm: bool,
    /// The debugger to confirm it under [default: cuda-gdb or gdb, as in the recording]
    #[arg(long, value_name = "DEBUGGER", requires = "confirm")]
    under: Option<PathBuf>,
}

pub fn ticket(arguments: &Arguments) -> Result<()> {
    let mut recording = files::open(&arguments.file)?;
    files::warn_of_damage(&recording, &arguments.file);
    let folder = TicketFolder::create(&arguments.output)?;
    redact(&mut recording, identity);
    if arguments.anonymize {
        anonymize(&mut recording);
    }
    let view = View::of(&recording)?;
    let reproducer = Reproducer::of(&view);
    let confirm = |reproducer: &Reproducer| {
        let _ = writeln!(std::io::stderr(), "dbgprof: building the reproducer, and running it alone and debugged");
        reproducer
            .confirm(arguments.under.as_deref())
            .context("cannot try the reproducer (without --confirm the ticket needs none of this)")
    };
    let confirmation = reproducer.as_ref().ok().filter(|_| arguments.confirm).map(confirm).transpose()?;
    let ticket = Ticket { view: &view, reproducer, confirmation, is_anonymized: arguments.anonymize };
    files::deliver(printable_lines(&ticket.write(folder)?).as_bytes(), None)
}
