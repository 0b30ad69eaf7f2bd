//! `debuginfod`: the debugger waits for a server of debug info.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::stops::StopReason;
use crate::debugger::gdb;

pub(super) const CAUSE: Cause = Cause {
    name: "debuginfod",
    claim: |_| Claim::entries(|entry| entry.reason() == Some(StopReason::Debuginfod)),
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.slows_start()),
        describe,
        count: |_| None,
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    Description {
        title: "The debugger waits for a debuginfod server".into(),
        places: time.places(),
        evidence: vec![
            time.work_before_and_during_run(),
            Evidence::Observation("Its stack is in libdebuginfod, which asks the servers in DEBUGINFOD_URLS."),
        ],
        remedies: vec![
            Advice::commands([gdb::DISABLE_DEBUGINFOD], "to do without the servers"),
            Advice::by_hand("unset DEBUGINFOD_URLS in the shell that starts the debugger"),
        ],
    }
}
