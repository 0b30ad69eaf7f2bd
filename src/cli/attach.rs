//! `dbgprof attach`.

use super::sampling::{self, StderrAudience};
use crate::experiment::AttachSession;
use crate::linux::Tid;
use crate::sample::AttachedProcess;
use anyhow::Result;
use clap::Args;

pub const EXAMPLES: &str = "\
Examples:
  dbgprof attach $(pgrep -n app)               until Ctrl-C
  dbgprof attach --duration 5s -o slow.dbgprof 1432";

#[derive(Args)]
pub struct AttachArguments {
    /// The program's process id, or its debugger's. dbgprof samples both, and leaves both running
    #[arg(value_parser = process_id)]
    pid: Tid,
    #[command(flatten)]
    options: sampling::SamplingArguments,
}

fn process_id(text: &str) -> Result<Tid, &'static str> {
    let id = text.trim().parse().ok().filter(|&id| id > 0);
    id.map(Tid).ok_or("write one process id; `pgrep -a NAME` shows a program's")
}

pub fn attach(AttachArguments { pid, options }: &AttachArguments) -> Result<u8> {
    let attachment = AttachSession { program: AttachedProcess::find(*pid)?, options: options.recording_options()? };
    let destination = options.destination(&attachment.program.name, attachment.program.rank, &[])?;
    options.conclude(attachment.execute(&destination), destination, StderrAudience::User)
}
