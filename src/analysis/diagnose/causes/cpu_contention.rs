//! `cpu-contention`: the program is ready to run, and something else has the CPU.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, DebuggersReport, Description, FindingParts, FindingRule, Suspicion};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::ledger::{LedgerEntry, LedgerEntryDetail};
use crate::analysis::thresholds::SEVERAL_CPUS;

pub(super) const CAUSE: Cause = Cause {
    name: "CPU contention",
    claim: |_| Claim::entries(is_contention),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: Some(suspicion),
};

fn is_contention(entry: &LedgerEntry) -> bool {
    entry.detail == Some(LedgerEntryDetail::Contention)
}

fn describe(time: &CauseTime) -> Description {
    let ledger = time.inputs.ledger;
    let growth = ledger.growth;
    let got = growth.ran.seconds() / ledger.sampled();
    let wanted = (growth.ran + growth.queued).seconds() / ledger.sampled();
    let wait = growth.queued.seconds() / growth.timeslices.max(1) as f64;
    let mut evidence = Vec::from_iter(time.time_alone());
    evidence.push(Evidence::CpuShortage { wanted, got, wait });
    let remedy = match wanted > SEVERAL_CPUS {
        true => "run no more threads than `nproc` shows (OMP_NUM_THREADS), or ask for more CPUs",
        false => "see with `top` what else is running, and check `taskset -p PID` and the container's CPU limit",
    };
    Description {
        title: "The program waits for a CPU".into(),
        places: time.places(),
        evidence,
        remedies: vec![Advice::by_hand(remedy)],
    }
}

/// A kernel without scheduler statistics shows no waits for a CPU.
fn suspicion(time: &CauseTime) -> Option<Suspicion> {
    let ledger = time.inputs.ledger;
    (ledger.growth.timeslices > 0).then(|| Suspicion {
        name: "CPU contention",
        seen: ledger.seconds(is_contention),
        hidden: 0.0,
        report: DebuggersReport::Nothing,
    })
}
