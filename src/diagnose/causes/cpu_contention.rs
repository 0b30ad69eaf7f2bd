//! `cpu-contention`: the program is ready to run, and something else has the CPU.

use crate::diagnose::Finding;
use crate::diagnose::case::Case;
use crate::diagnose::finding::Unit;
use crate::diagnose::words;
use crate::ledger::{Detail, Entry};

fn is_contention(entry: &Entry) -> bool {
    entry.detail == Some(Detail::Contention)
}

pub fn find(case: &mut Case) -> Option<Finding> {
    let (claim, growth) = (case.select(is_contention), case.profile.growth);
    let cpus = growth.ran.seconds() / case.profile.watched();
    let wanted = (growth.ran + growth.queued).seconds() / case.profile.watched();
    let finding = case
        .take_inherent("cpu-contention", "The program waits for a CPU", &claim, is_contention)?
        .counted(growth.turns as f64, Unit::Waits);
    let each = words::short_time(growth.queued.seconds() / growth.turns.max(1) as f64);
    let finding = finding.because(format!(
        "Its threads were ready to use {wanted:.1} CPUs and got {cpus:.1}, after waits of about {each}."
    ));
    Some(match wanted > 1.5 {
        true => finding.remedy("run no more threads than `nproc` shows (OMP_NUM_THREADS), or ask for more CPUs"),
        false => finding
            .remedy("see with `top` what else is running, and check `taskset -p PID` and the container's CPU limit"),
    })
}
