//! The summary of the debugger's commands.

use crate::analysis::ledger::{CommandTime, DebuggerTask, RunLedger};
use schemars::JsonSchema;
use serde::Serialize;

const COMMAND_LIMIT: usize = 100;

#[derive(Serialize, JsonSchema)]
pub struct CommandSummary<'a> {
    /// A command of the machine interface is given without its arguments.
    pub command: &'a str,
    #[schemars(range(min = 1))]
    pub count: u64,
    /// The command is so quick that dbgprof may have missed some of its runs.
    pub count_is_lower_bound: bool,
    #[schemars(range(min = 0))]
    pub seconds: f64,
    /// What the debugger did in the command. The seconds sum to the command's.
    pub tasks: Vec<TaskTime>,
}

#[derive(Serialize, JsonSchema)]
pub struct TaskTime {
    pub task: DebuggerTask,
    pub seconds: f64,
}

impl<'a> CommandSummary<'a> {
    pub(super) fn all_of(ledger: &RunLedger<'a>) -> Vec<Self> {
        let summary = |command: &CommandTime<'a>| Self {
            command: command.text,
            count: command.count,
            count_is_lower_bound: command.is_count_lower_bound,
            seconds: command.seconds,
            tasks: command.tasks.iter().map(|&(task, seconds)| TaskTime { task, seconds }).collect(),
        };
        ledger.commands.iter().take(COMMAND_LIMIT).map(summary).collect()
    }
}
