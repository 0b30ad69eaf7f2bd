//! `cpu-contention`: the program is ready to run, and something else has the CPU.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding, ObservedCountUnit};
use crate::analysis::ledger::{LedgerEntry, LedgerEntryDetail};
use crate::analysis::thresholds::SEVERAL_CPUS;

pub const ID: CauseId = CauseId("cpu-contention");

fn is_contention(entry: &LedgerEntry) -> bool {
    entry.detail == Some(LedgerEntryDetail::Contention)
}

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let (selected, growth) = (unclaimed.select(is_contention), unclaimed.ledger.growth);
    let got = growth.ran.seconds() / unclaimed.ledger.sampled();
    let wanted = (growth.ran + growth.queued).seconds() / unclaimed.ledger.sampled();
    let finding = unclaimed
        .take_inherent(ID, "The program waits for a CPU", &selected, is_contention)?
        .with_count(growth.timeslices as f64, ObservedCountUnit::Waits);
    let wait = growth.queued.seconds() / growth.timeslices.max(1) as f64;
    let finding = finding.with_evidence(Evidence::CpuShortage { wanted, got, wait });
    Some(match wanted > SEVERAL_CPUS {
        true => finding.with_remedy("run no more threads than `nproc` shows (OMP_NUM_THREADS), or ask for more CPUs"),
        false => finding.with_remedy(
            "see with `top` what else is running, and check `taskset -p PID` and the container's CPU limit",
        ),
    })
}
