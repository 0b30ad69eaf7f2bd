//! `cpu-contention`: the program is ready to run, and something else has the CPU.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::finding::CountUnit;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::diagnose::words;
use crate::analysis::ledger::{EntryDetail, LedgerEntry};

fn is_contention(entry: &LedgerEntry) -> bool {
    entry.detail == Some(EntryDetail::Contention)
}

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let (claim, growth) = (case.select(is_contention), case.profile.growth);
    let cpus = growth.ran.seconds() / case.profile.watched();
    let wanted = (growth.ran + growth.queued).seconds() / case.profile.watched();
    let finding = case
        .take_inherent("cpu-contention", "The program waits for a CPU", &claim, is_contention)?
        .counted(growth.timeslices as f64, CountUnit::Waits);
    let each = words::short_time(growth.queued.seconds() / growth.timeslices.max(1) as f64);
    let finding = finding.because(format!(
        "Its threads were ready to use {wanted:.1} CPUs and got {cpus:.1}, after waits of about {each}."
    ));
    Some(match wanted > 1.5 {
        true => finding.remedy("run no more threads than `nproc` shows (OMP_NUM_THREADS), or ask for more CPUs"),
        false => finding
            .remedy("see with `top` what else is running, and check `taskset -p PID` and the container's CPU limit"),
    })
}
