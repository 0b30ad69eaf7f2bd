//! `dbgprof ticket`.

use super::files;
use super::sharing::SharingArguments;
use crate::analysis::analyze;
use crate::privacy::anonymize;
use crate::text::printable_lines;
use crate::ticket::{ReproducerParameters, Ticket, TicketFolder};
use anyhow::{Context, Result};
use clap::Args;
use std::io::Write;
use std::path::PathBuf;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof ticket app-1432.dbgprof -o ticket
  dbgprof ticket app-1432.dbgprof -o ticket --anonymize --confirm";

#[derive(Args)]
pub struct TicketArguments {
    /// A recording that `run`, `attach` or `reach` made, or those of the ranks of one job
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The directory for the ticket. It must be new or empty
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace the names of your own functions, kernels and files with numbered ones
    #[arg(long)]
    anonymize: bool,
    #[command(flatten)]
    sharing: SharingArguments,
    /// Build and run the reproducer, and say whether it shows the same finding
    #[arg(long)]
    confirm: bool,
    /// The debugger to run the reproducer under [default: cuda-gdb or gdb, as in the recording]
    #[arg(long, value_name = "DEBUGGER", requires = "confirm")]
    under: Option<PathBuf>,
}

pub fn ticket(arguments: &TicketArguments) -> Result<()> {
    let mut recording = files::merged(&arguments.files, |path| {
        files::open(path).inspect(|recording| files::warn_if_incomplete(recording, path))
    })?;
    let folder = TicketFolder::create(&arguments.output)?;
    arguments.sharing.redact(&mut recording);
    if arguments.anonymize {
        anonymize(&mut recording);
    }
    let analysis = analyze(&recording, None)?;
    let mut reproducer = ReproducerParameters::of(&analysis);
    let confirm = |reproducer: &mut ReproducerParameters| {
        let _ = writeln!(std::io::stderr(), "dbgprof: building the reproducer, and running it alone and debugged");
        reproducer
            .confirm(arguments.under.as_deref())
            .context("cannot try the reproducer (without --confirm the ticket needs none of this)")
    };
    let confirmation = reproducer.as_mut().ok().filter(|_| arguments.confirm).map(confirm).transpose()?;
    let ticket = Ticket {
        analysis: &analysis,
        reproducer,
        confirmation,
        is_anonymized: arguments.anonymize,
        keeps_arguments: arguments.sharing.keep_arguments,
    };
    files::write_report(printable_lines(&ticket.write(folder)?).as_bytes(), None)
}
