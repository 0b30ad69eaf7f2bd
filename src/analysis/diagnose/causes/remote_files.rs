//! `remote-files`: the debugger copies libraries from a remote target through its own protocol.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::stops::StopReason;
use crate::debugger::gdb;

pub(super) const CAUSE: Cause = Cause {
    name: "remote files",
    claim: |_| Claim::entries(|entry| entry.reason() == Some(StopReason::RemoteFile)),
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.slows_start()),
        describe,
        count: |_| None,
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let purpose = "if this machine has the same files, or else `set sysroot` to a copy of the target's";
    Description {
        title: "The debugger copies files from the remote target".into(),
        places: time.places(),
        evidence: vec![
            time.work_before_and_during_run(),
            Evidence::Observation("It reads each library through gdbserver, in small packets."),
        ],
        remedies: vec![Advice::commands([gdb::READ_LOCAL_FILES], purpose)],
    }
}
