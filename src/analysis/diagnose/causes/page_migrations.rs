//! `page-migrations`: kernels stand still while the driver serves their faults on managed memory.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::LedgerEntry;

pub(super) const CAUSE: Cause = Cause {
    name: "page migrations",
    claim,
    finding: Some(FindingParts { rule: FindingRule::LeadsIfLargest, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let Some((gpu, migrations)) = inputs.gpu.and_then(|gpu| Some((gpu, gpu.trace.migrations()?))) else {
        return Claim::nothing();
    };
    let seconds = gpu.scaled(migrations.fault_time.seconds().min(gpu.host_waits));
    Claim::part_of(LedgerEntry::waits_in_driver, move |waits| waits.common_part(seconds))
}

fn describe(time: &CauseTime) -> Description {
    let migrations = time.inputs.gpu.and_then(|gpu| gpu.trace.migrations()).unwrap_or_default();
    let prefetch = Advice::by_hand("move the data before the kernel needs it, with `cudaMemPrefetchAsync`");
    let advise =
        Advice::by_hand("keep the data in one place, with `cudaMemAdvise` and `cudaMemAdviseSetPreferredLocation`");
    Description {
        title: "Kernels fault on managed memory".into(),
        places: time.places_of_waits(),
        evidence: vec![
            Evidence::Observation(
                "The seconds are those in which a fault was being served. Faults that overlap count once.",
            ),
            Evidence::PageMigrations(migrations),
        ],
        remedies: if migrations.thrashings > 0 { vec![advise, prefetch] } else { vec![prefetch, advise] },
    }
}
