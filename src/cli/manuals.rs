//! `dbgprof completions` and `dbgprof man`, made from the same declarations as `--help`.

use super::files;
use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

pub const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  dbgprof completions bash > ~/.local/share/bash-completion/completions/dbgprof
  dbgprof completions fish > ~/.config/fish/completions/dbgprof.fish";
pub const MAN_EXAMPLES: &str = "\
Examples:
  dbgprof man | man -l -
  dbgprof man > ~/.local/share/man/man1/dbgprof.1";

pub fn completions(shell: Shell, mut command: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "dbgprof", &mut script);
    files::write_report(&script, None)
}

/// One page, with a section for each subcommand.
pub fn man(mut command: Command) -> Result<()> {
    command = command.disable_help_subcommand(true);
    command.build();
    let (mut page, whole) = (Vec::new(), Man::new(command.clone()));
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    page.extend(format!(".SH DESCRIPTION\n{}", examples(&command)).bytes());
    for subcommand in command.get_subcommands() {
        let (man, mut part) = (Man::new(subcommand.clone()), Vec::new());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        let part = String::from_utf8(part)?.replace(".SH SYNOPSIS\n", "").replace(".SH DESCRIPTION", ".PP");
        let (title, part) = (subcommand.get_name().to_uppercase(), part.replace(".SH OPTIONS\n", ""));
        page.extend(format!(".SH \"DBGPROF {title}\"\n{part}{}", examples(subcommand)).bytes());
    }
    files::write_report(&page, None)
}

/// The examples as roff, with their line breaks and with the plain quotes and dashes that a shell needs.
fn examples(command: &Command) -> String {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let text = text.replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq");
    format!(".PP\n.nf\n{}\n.fi\n", text.replace('^', r"\(ha").replace('~', r"\(ti"))
}
