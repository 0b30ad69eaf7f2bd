//! The table of the debugger's slow commands.

use super::page::{TextPage, TextStyle, clip, pad};
use crate::analysis::ledger::{CommandTime, DebuggerTask, RunLedger};
use crate::report::words;
use unicode_width::UnicodeWidthStr;

/// A quicker command does not keep its user waiting.
const SHORTEST_SHOWN: f64 = 0.1;
const SMALLEST_NAMED_TASK: f64 = 0.15;

struct CommandRowText<'r> {
    seconds: String,
    count: String,
    command: &'r str,
    /// What the debugger did in it. It may be empty.
    tasks: String,
}

pub fn draw(page: &mut TextPage, ledger: &RunLedger, limit: usize) {
    let rows = rows(ledger, limit);
    let Some(count_width) = rows.iter().map(|row| row.count.width()).max() else { return };
    let command_width = rows.iter().map(|row| row.command.width()).max().unwrap_or(0).min(page.columns * 2 / 5);
    page.gap();
    page.paragraph("", TextStyle::Strong, "Slowest commands");
    for row in rows {
        let command = pad(&clip(row.command, command_width), command_width);
        let line = format!("  {:>8}  {:>count_width$}  {command}  {}", row.seconds, row.count, row.tasks);
        page.line(&[(TextStyle::Plain, line.trim_end())]);
    }
}

fn rows<'r>(ledger: &RunLedger<'r>, limit: usize) -> Vec<CommandRowText<'r>> {
    ledger.commands.iter().filter(|command| command.seconds >= SHORTEST_SHOWN).take(limit).map(row).collect()
}

fn row<'r>(command: &CommandTime<'r>) -> CommandRowText<'r> {
    let named = command.tasks.iter().filter(|(_, seconds)| *seconds >= SMALLEST_NAMED_TASK * command.seconds);
    let tasks = named.filter_map(|&(task, seconds)| {
        Some(format!("{} {}", task_label(task)?, words::percent(seconds / command.seconds)))
    });
    let bound = if command.is_count_lower_bound { "at least " } else { "" };
    CommandRowText {
        seconds: words::seconds(command.seconds),
        count: format!("{bound}{}×", words::count(command.count)),
        command: command.text,
        tasks: tasks.collect::<Vec<_>>().join(", "),
    }
}

fn task_label(task: DebuggerTask) -> Option<&'static str> {
    Some(match task {
        DebuggerTask::Recording => "recording",
        DebuggerTask::RemoteFiles => "copying files",
        DebuggerTask::Python => "Python",
        DebuggerTask::Symbols => "reading symbols",
        DebuggerTask::Stepping => "stepping",
        DebuggerTask::RunningProgram => "running the program",
        DebuggerTask::Unwinding => "unwinding stacks",
        DebuggerTask::Memory => "reading memory",
        DebuggerTask::Other => return None,
    })
}
