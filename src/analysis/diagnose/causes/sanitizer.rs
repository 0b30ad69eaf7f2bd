//! `sanitizer`: compute-sanitizer prepares each launch on the host, and makes the kernels themselves slower.

use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::diagnose::{Finding, words};
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::stacks::without_arguments;
use crate::cuda::CudaPath;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    if !case.profile.run.processes.iter().any(|process| process.is_sanitized) {
        return None;
    }
    let is_inside = |entry: &LedgerEntry| case.is(entry, |reading| reading.in_backend);
    // A slower kernel shows only as a longer wait for it, and that only beside a run alone.
    let uses_gpu = |entry: &LedgerEntry| !matches!(entry.path, CudaPath::None | CudaPath::Setup);
    let (inside, all) = (case.select(is_inside), case.select(|entry| is_inside(entry) || uses_gpu(entry)));
    let alone = case.alone(uses_gpu);
    let added = alone.zip(case.comparison.added(|_| true)).map(|(alone, added)| (all.seconds - alone).min(added));
    let (claim, seconds) = added.map_or((&inside, inside.seconds), |added| (&all, added));

    let finding = case.take_part(claim, seconds, "sanitizer", "compute-sanitizer checks each kernel launch")?;
    let kernel = finding.places.iter().find_map(|place| place.kernel.as_deref());
    let name = kernel.map_or("NAME", without_arguments).to_owned();
    Some(
        finding
            .because(format!("The program spends {} in the sanitizer's libraries.", words::seconds(inside.seconds)))
            .because(alone.map(|alone| format!("Alone its CUDA calls take {}.", words::seconds(alone))))
            .remedy(format!(
                "check only the kernel that you suspect, as with `--kernel-name kns={name}`, \
                 or leave one out with `--kernel-name-exclude kns={name}`"
            ))
            .remedy("check only some launches: `--launch-skip N --launch-count M`"),
    )
}
