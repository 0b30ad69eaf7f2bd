//! The command line: one file per subcommand, and the one place that prints an error.

#[cfg(capture)]
mod attach;
#[cfg(capture)]
mod demo;
mod diff;
#[cfg(capture)]
mod doctor;
mod files;
mod manuals;
mod report;
#[cfg(capture)]
mod run;
#[cfg(capture)]
mod sampling;
mod terminal;
mod ticket;
mod units;

#[cfg(capture)]
use crate::{host, launch};
use clap::{CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

/// dbgprof itself failed. As with `env` and `timeout`, this keeps clear of the codes that programs use.
const FAILED: u8 = 125;

const EXAMPLES: &str = "\
Examples:
  dbgprof demo                                 see what it does, without a GPU
  dbgprof run --under cuda-gdb -- ./app        run alone and debugged, and explain the difference
  dbgprof run -- cuda-gdb --args ./app         sample your own debugging session
  dbgprof attach 1432                          sample a session that has become slow
  dbgprof report app-1432.dbgprof              show a recording again
  dbgprof diff old.dbgprof new.dbgprof         see what a fix or another driver changed
  dbgprof ticket app-1432.dbgprof -o ticket    write what a bug ticket needs";

/// Explains why a program is slow under cuda-gdb or gdb, and what to change
#[derive(Parser)]
#[command(name = "dbgprof", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program, sample its whole process tree, and say where the time went
    #[command(after_help = run::EXAMPLES)]
    #[cfg(capture)]
    Run(run::Arguments),
    /// Sample a program, or its debugger, that is already running
    #[command(after_help = attach::EXAMPLES)]
    #[cfg(capture)]
    Attach(attach::Arguments),
    /// Render recordings: as text, JSON, folded stacks, Markdown, HTML, an SVG flame graph or for pprof
    #[command(after_help = report::EXAMPLES)]
    Report(report::Arguments),
    /// Compare two recordings, in seconds
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Arguments),
    /// Write what goes on a bug ticket: the report, the environment, the recording and a reproducer
    #[command(after_help = ticket::EXAMPLES)]
    Ticket(ticket::Arguments),
    /// Do the main job on a built-in workload with a stand-in for the CUDA driver
    #[command(after_help = demo::EXAMPLES)]
    #[cfg(capture)]
    Demo(demo::Arguments),
    /// Try what dbgprof needs on this machine, and say how to mend what does not work
    #[cfg(capture)]
    Doctor,
    /// Print a shell's completion script
    #[command(after_help = manuals::COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = manuals::MAN_EXAMPLES)]
    Man,
    #[cfg(not(capture))]
    #[command(external_subcommand)]
    Unavailable(Vec<String>),
}

/// Runs the `dbgprof` command with this process's arguments.
pub fn main() -> ExitCode {
    ExitCode::from(dispatch().unwrap_or_else(|error| {
        let message = crate::report::printable(&format!("{error:#}"));
        let _ = writeln!(std::io::stderr(), "dbgprof: {message}");
        #[cfg(capture)]
        if let Some(error) = error.downcast_ref::<launch::ProgramStartError>() {
            return error.exit_code();
        }
        FAILED
    }))
}

fn dispatch() -> anyhow::Result<u8> {
    let arguments: Vec<_> = std::env::args_os().collect();
    #[cfg(capture)]
    match &arguments[..] {
        [_, command, rest @ ..] if command == launch::WRAPPER_COMMAND => match launch::become_program(rest)? {},
        [_, command] if command == host::DEVICES_COMMAND => {
            return files::deliver(host::describe_devices()?.as_bytes(), None).map(|()| 0);
        }
        _ => {}
    }
    match Cli::try_parse_from(arguments).map(|cli| cli.command) {
        #[cfg(capture)]
        Ok(Command::Run(arguments)) => run::run(arguments),
        #[cfg(capture)]
        Ok(Command::Attach(arguments)) => attach::attach(&arguments),
        Ok(Command::Report(arguments)) => report::report(&arguments).map(|()| 0),
        Ok(Command::Diff(arguments)) => diff::diff(&arguments).map(|()| 0),
        Ok(Command::Ticket(arguments)) => ticket::ticket(&arguments).map(|()| 0),
        #[cfg(capture)]
        Ok(Command::Demo(arguments)) => demo::demo(arguments),
        #[cfg(capture)]
        Ok(Command::Doctor) => doctor::doctor(),
        Ok(Command::Completions { shell }) => manuals::completions(shell, Cli::command()).map(|()| 0),
        Ok(Command::Man) => manuals::man(Cli::command()).map(|()| 0),
        #[cfg(not(capture))]
        Ok(Command::Unavailable(words)) => anyhow::bail!(
            "this build has no `{}`. It only reads recordings, with report, diff and ticket; \
             making one takes a build for Linux on x86-64",
            words[0]
        ),
        Err(usage) => {
            let _ = usage.print();
            Ok(if usage.use_stderr() { FAILED } else { 0 })
        }
    }
}
