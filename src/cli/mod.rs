//! The command line: one file per subcommand, and the one place that prints an error.

#[cfg(capture)]
mod attach;
#[cfg(capture)]
mod demo;
mod diff;
#[cfg(capture)]
mod doctor;
mod files;
mod formats;
mod manuals;
#[cfg(capture)]
mod reach;
mod report;
#[cfg(capture)]
mod run;
#[cfg(capture)]
mod sampling;
mod sharing;
#[cfg(capture)]
mod stop_report;
mod terminal;
mod ticket;
mod units;

#[cfg(capture)]
use crate::{experiment, host, launch};
use clap::{CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

/// dbgprof itself failed. As with `env` and `timeout`, this exit code is one that programs seldom use.
const FAILED: u8 = 125;

const EXAMPLES: &str = "\
Examples:
  dbgprof demo                                 see what it does, without a GPU
  dbgprof run --under cuda-gdb -- ./app        run alone and debugged, and explain the difference
  dbgprof reach --at flux --hit 9000 -- ./app  start the debugger only at that launch or call
  dbgprof run -- cuda-gdb --args ./app         sample your own debugging session
  dbgprof attach 1432                          sample a session that has become slow
  dbgprof report app-1432.dbgprof              show a recording again
  dbgprof diff old.dbgprof new.dbgprof         see what a fix or another driver changed
  dbgprof ticket app-1432.dbgprof -o ticket    write what a bug ticket needs";

/// Explains why a program is slow under cuda-gdb or gdb, and what to change
#[derive(Parser)]
#[command(name = "dbgprof", version, after_help = EXAMPLES)]
struct CommandLine {
    #[command(subcommand)]
    command: DbgprofSubcommand,
}

#[derive(Subcommand)]
enum DbgprofSubcommand {
    /// Run a program, sample its whole process tree, and say where the time went
    #[command(after_help = run::EXAMPLES)]
    #[cfg(capture)]
    Run(run::RunArguments),
    /// Run a program at its own speed up to a crash, a hang, a condition or a kernel launch, and then hand it to the debugger
    #[command(after_help = reach::EXAMPLES)]
    #[cfg(capture)]
    Reach(reach::ReachArguments),
    /// Sample a program, or its debugger, that is already running
    #[command(after_help = attach::EXAMPLES)]
    #[cfg(capture)]
    Attach(attach::AttachArguments),
    /// Show a recording as text, JSON, folded stacks, Markdown, HTML, an SVG flame graph or for pprof
    #[command(after_help = report::EXAMPLES)]
    Report(report::ReportArguments),
    /// Compare where the time went in two recordings
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::DiffArguments),
    /// Write what goes on a bug ticket: the report, the environment, the recording and a reproducer
    #[command(after_help = ticket::EXAMPLES)]
    Ticket(ticket::TicketArguments),
    /// Show dbgprof at work on a built-in program. It uses a stand-in for the CUDA driver and needs no GPU
    #[command(after_help = demo::EXAMPLES)]
    #[cfg(capture)]
    Demo(demo::DemoArguments),
    /// Check that dbgprof works on this machine, and say how to fix what does not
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
    let code = dispatch().unwrap_or_else(|error| {
        let message = crate::text::printable(&format!("{error:#}"));
        let _ = writeln!(std::io::stderr(), "dbgprof: {message}");
        #[cfg(capture)]
        if let Some(error) = error.downcast_ref::<launch::ProgramStartError>() {
            return error.exit_code();
        }
        FAILED
    });
    // NVML's exit handlers free what a thread that is still in one of its calls uses. Only a worker loads NVML.
    #[cfg(capture)]
    if crate::linux::front::Front::get().is_some() {
        let _ = std::io::stdout().flush();
        crate::linux::front::exit_at_once(code.into());
    }
    ExitCode::from(code)
}

fn dispatch() -> anyhow::Result<u8> {
    let arguments: Vec<_> = std::env::args_os().collect();
    #[cfg(capture)]
    {
        crate::linux::secure_mode::restore_environment();
        crate::linux::signals::survive_file_size_limit();
    }
    #[cfg(capture)]
    match &arguments[..] {
        [_, command, rest @ ..] if command == launch::WRAPPER_COMMAND => match launch::become_program(rest)? {},
        [_, command] if command == host::DEVICES_COMMAND => {
            return files::write_report(host::describe_devices()?.as_bytes(), None).map(|()| 0);
        }
        [_, command, socket] if command == crate::reach::STEP_COMMAND => {
            return Ok(crate::reach::ask_for_step(socket).map(|()| 0)?);
        }
        [_, command, task @ ..] if command == experiment::COPIER_COMMAND => {
            experiment::copy_output(experiment::CopierTask::from_arguments(task))?;
            return Ok(0);
        }
        _ => {}
    }
    match CommandLine::try_parse_from(arguments).map(|cli| cli.command) {
        #[cfg(capture)]
        Ok(DbgprofSubcommand::Run(arguments)) => run::run(arguments),
        #[cfg(capture)]
        Ok(DbgprofSubcommand::Reach(arguments)) => reach::reach(arguments),
        #[cfg(capture)]
        Ok(DbgprofSubcommand::Attach(arguments)) => attach::attach(&arguments),
        Ok(DbgprofSubcommand::Report(arguments)) => report::report(&arguments).map(|()| 0),
        Ok(DbgprofSubcommand::Diff(arguments)) => diff::diff(&arguments).map(|()| 0),
        Ok(DbgprofSubcommand::Ticket(arguments)) => ticket::ticket(&arguments).map(|()| 0),
        #[cfg(capture)]
        Ok(DbgprofSubcommand::Demo(arguments)) => demo::demo(arguments),
        #[cfg(capture)]
        Ok(DbgprofSubcommand::Doctor) => doctor::doctor(),
        Ok(DbgprofSubcommand::Completions { shell }) => manuals::completions(shell, CommandLine::command()).map(|()| 0),
        Ok(DbgprofSubcommand::Man) => manuals::man(CommandLine::command()).map(|()| 0),
        #[cfg(not(capture))]
        Ok(DbgprofSubcommand::Unavailable(words)) => anyhow::bail!(
            "this build has no `{}`. It only reads recordings, with report, diff and ticket; \
             making one takes a build for Linux on x86-64 or 64-bit Arm",
            words[0]
        ),
        Err(usage) => {
            let _ = usage.print();
            Ok(if usage.use_stderr() { FAILED } else { 0 })
        }
    }
}
