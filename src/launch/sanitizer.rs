//! Runs the program under compute-sanitizer, which hands it its own standard streams and passes its exit status on.

use super::{DebuggerChoice, OutputStreams, Program};
use crate::recording::RemedySettings;
use std::process::Command;

/// Each of the user's commands is an option, with its value after a space or an equals sign.
pub fn sanitizer_command(
    under: &DebuggerChoice,
    program: &Program,
    change: &RemedySettings,
    streams: OutputStreams,
) -> Command {
    let (mut command, OutputStreams([output, errors])) = (Command::new(&under.debugger.path), streams);
    command.args(under.commands.iter().flat_map(|option| option.trim().splitn(2, ' ')).map(str::trim_start));
    command.args(program.for_debugger()).envs(change.environment.iter().cloned()).stdout(output).stderr(errors);
    command
}
