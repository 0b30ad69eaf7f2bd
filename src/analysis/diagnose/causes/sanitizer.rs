//! `sanitizer`: compute-sanitizer prepares each launch on the host, and makes the kernels themselves slower.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::thresholds::FINDING_SHARE;
use crate::cuda::CudaPath;
use crate::debugger::sanitizer;

pub const ID: CauseId = CauseId("sanitizer");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    if !unclaimed.ledger.run.processes.iter().any(|process| process.is_sanitized) {
        return None;
    }
    let is_inside = |entry: &LedgerEntry| unclaimed.stack_fits(entry, |class| class.in_backend);
    // A slower kernel shows only as a longer wait for it, and only a run alone shows that the wait is longer.
    let uses_gpu = |entry: &LedgerEntry| !matches!(entry.path, CudaPath::None | CudaPath::Setup);
    let (inside, all) = (unclaimed.select(is_inside), unclaimed.select(|entry| is_inside(entry) || uses_gpu(entry)));
    let alone = unclaimed.alone(uses_gpu);
    let added = alone.zip(unclaimed.comparison.added(|_| true)).map(|(alone, added)| (all.seconds - alone).min(added));
    let (selected, seconds) = added.map_or((&inside, inside.seconds), |added| (&all, added));

    let finding = unclaimed.take_added(ID, "compute-sanitizer checks each kernel launch", selected, seconds)?;
    let mut large_places = finding.places.iter().filter(|place| place.seconds >= FINDING_SHARE * finding.seconds);
    let remedy = match large_places.find_map(|place| place.kernel.as_ref()) {
        Some(kernel) => format!(
            "check only the kernel that you suspect, as with `{}`, or leave one out with `{}`",
            sanitizer::only_kernel(&kernel.identifier),
            sanitizer::without_kernel(&kernel.identifier)
        ),
        None => format!("check only the kernel that you suspect, with the option `{}`", sanitizer::KERNEL_OPTION),
    };
    Some(
        finding
            .with_evidence(Evidence::TimeInSanitizer(inside.seconds))
            .with_evidence(alone.map(Evidence::CudaCallTimeAlone))
            .with_remedy(remedy)
            .with_remedy(format!("check only some launches: `{}`", sanitizer::SOME_LAUNCHES)),
    )
}
