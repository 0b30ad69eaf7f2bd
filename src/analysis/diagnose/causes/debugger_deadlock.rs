//! `debugger-deadlock`: the debugger keeps threads or processes stopped, while the others wait for them.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::stops::{HeldByDeadlock, StopReason};

pub(super) const CAUSE: Cause = Cause {
    name: "deadlock",
    claim: |_| Claim::stops(|reason| matches!(reason, StopReason::Deadlock(_))),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let holds_processes =
        time.is_mostly(|entry| entry.reason() == Some(StopReason::Deadlock(HeldByDeadlock::Processes)));
    if holds_processes {
        return Description {
            title: "The program hangs: the debugger keeps some of its processes stopped".into(),
            places: time.places(),
            evidence: vec![Evidence::Observation(
                "The others wait, and the debugger is idle. With `set detach-on-fork off` it lets only one process run.",
            )],
            remedies: vec![
                Advice::in_gdb_or(
                    "`set detach-on-fork on`, so that the processes which you do not debug run freely",
                    "let all processes run",
                ),
                Advice::in_gdb("`set schedule-multiple on`, to debug all of them and let all run"),
            ],
        };
    }
    Description {
        title: "The program hangs: the debugger keeps some of its threads stopped".into(),
        places: time.places(),
        evidence: vec![Evidence::Observation(
            "The others wait, and the debugger is idle. With `set scheduler-locking on` or `step` it lets only one thread run.",
        )],
        remedies: vec![
            Advice::in_gdb_or("`set scheduler-locking off`, so that all threads run", "let all threads run"),
            Advice::in_gdb("in non-stop mode, resume all threads with `continue -a`"),
        ],
    }
}
