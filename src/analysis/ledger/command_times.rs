//! Sums the time of each of the debugger's commands, and what the debugger did in it.

use crate::analysis::ranked;
use crate::analysis::thresholds::TICKS_OF_A_MISSABLE_COMMAND;
use crate::debugger::DebuggerActivity;
use crate::debugger::gdb_command_text::{CommandKind, kind_of};
use crate::recording::{FunctionAndLine, ObservedCommand};
use serde::Serialize;
use std::collections::BTreeMap;

/// What the debugger does for a command. Where two fit, the earlier one here is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DebuggerTask {
    Recording,
    RemoteFiles,
    Python,
    Symbols,
    Stepping,
    RunningProgram,
    Unwinding,
    Memory,
    Other,
}

/// All the times that one command was given. Times are in seconds.
#[derive(Clone, Debug)]
pub struct CommandTime<'r> {
    pub text: &'r str,
    pub kind: CommandKind,
    pub count: u64,
    /// The command is so quick that some of its runs may lie between two ticks.
    pub is_count_lower_bound: bool,
    pub seconds: f64,
    /// The largest first.
    pub tasks: Vec<(DebuggerTask, f64)>,
    /// The lines that a stepping command was in, the largest first.
    pub places: Vec<(&'r FunctionAndLine, f64)>,
}

#[derive(Default)]
struct CommandSums<'r> {
    ticks_by_serial: BTreeMap<u64, u64>,
    tasks: BTreeMap<DebuggerTask, f64>,
    places: BTreeMap<&'r FunctionAndLine, f64>,
}

#[derive(Default)]
pub struct CommandTimeSums<'r>(BTreeMap<&'r str, CommandSums<'r>>);

impl DebuggerTask {
    fn of(kind: CommandKind, activity: DebuggerActivity, does_program_stand: bool) -> Self {
        let fitting = [
            (activity.contains(DebuggerActivity::RECORDS), Self::Recording),
            (activity.contains(DebuggerActivity::READS_REMOTE_FILE), Self::RemoteFiles),
            (activity.contains(DebuggerActivity::RUNS_PYTHON), Self::Python),
            (activity.contains(DebuggerActivity::READS_SYMBOLS), Self::Symbols),
            (kind == CommandKind::Step && does_program_stand, Self::Stepping),
            (!does_program_stand, Self::RunningProgram),
            (activity.contains(DebuggerActivity::UNWINDS), Self::Unwinding),
            (activity.contains(DebuggerActivity::READS_MEMORY), Self::Memory),
        ];
        fitting.into_iter().find(|(fits, _)| *fits).map_or(Self::Other, |(_, task)| task)
    }
}

impl<'r> CommandTimeSums<'r> {
    /// `run` and `continue` are not listed, since their time is the program's.
    pub fn add(
        &mut self,
        command: &'r ObservedCommand,
        activity: DebuggerActivity,
        does_program_stand: bool,
        seconds: f64,
    ) {
        let kind = kind_of(&command.text);
        if kind != CommandKind::Resume {
            let sums = self.0.entry(&command.text).or_default();
            *sums.ticks_by_serial.entry(command.serial).or_default() += 1;
            *sums.tasks.entry(DebuggerTask::of(kind, activity, does_program_stand)).or_default() += seconds;
            command
                .place
                .iter()
                .filter(|_| does_program_stand)
                .for_each(|place| *sums.places.entry(place).or_default() += seconds);
        }
    }

    /// The largest first. `has_missed_command` says that some command ran the program between two ticks.
    pub fn finish(self, has_missed_command: bool) -> Vec<CommandTime<'r>> {
        let time = |(text, CommandSums { ticks_by_serial, tasks, places }): (&'r str, CommandSums<'r>)| CommandTime {
            text,
            kind: kind_of(text),
            count: ticks_by_serial.len() as u64,
            is_count_lower_bound: (has_missed_command && kind_of(text).runs_program())
                || ticks_by_serial.values().any(|&ticks| ticks <= TICKS_OF_A_MISSABLE_COMMAND),
            seconds: tasks.values().sum(),
            tasks: ranked(tasks),
            places: ranked(places),
        };
        let mut times: Vec<_> = self.0.into_iter().map(time).collect();
        times.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        times
    }
}
