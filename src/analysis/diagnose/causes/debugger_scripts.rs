//! `debugger-scripts`: the debugger runs pretty-printers, hooks, dashboards or the commands of a breakpoint.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::ledger::{CommandTime, Cost, DebuggerTask};
use crate::analysis::stops::StopReason;
use crate::debugger::gdb;
use crate::debugger::gdb_command_text::shows_values;

const TURN_IT_OFF: &str = "turn that script off. If it comes from an init file, start the debugger with `-nx`";

pub(super) const CAUSE: Cause = Cause {
    name: "debugger scripts",
    claim: |_| Claim::stops(|reason| reason == StopReason::Script),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    if !time.is_mostly(|entry| entry.cost == Cost::Command) {
        return Description {
            title: "The debugger runs a script at each stop".into(),
            places: time.places(),
            evidence: vec![Evidence::Observation(
                "That is a hook, a dashboard, or the commands or Python code of a breakpoint.",
            )],
            remedies: vec![Advice::in_gdb_or(TURN_IT_OFF, "turn that script off")],
        };
    }
    let runs_python = |command: &CommandTime| command.tasks.iter().any(|(task, _)| *task == DebuggerTask::Python);
    let slowest = time.inputs.ledger.commands.iter().find(|command| runs_python(command));
    let mut evidence = Vec::from_iter(time.slow_commands(runs_python));
    if !slowest.is_some_and(|command| shows_values(command.text)) {
        let title = "The debugger runs Python for a command".into();
        return Description {
            title,
            places: time.places_of_stop(),
            evidence,
            remedies: vec![Advice::in_gdb_or(TURN_IT_OFF, "turn that script off")],
        };
    }
    evidence
        .push(Evidence::Observation("A printer lists every element, even of a variable that is not constructed yet."));
    Description {
        title: "The debugger shows values through pretty-printers".into(),
        places: time.places_of_stop(),
        evidence,
        remedies: vec![
            Advice::in_gdb(format!("`{}`", gdb::DISABLE_PRETTY_PRINTERS)),
            Advice::in_gdb_or(
                "show fewer elements: `set print elements 20`, or a range of children in an IDE",
                "show fewer elements",
            ),
        ],
    }
}
