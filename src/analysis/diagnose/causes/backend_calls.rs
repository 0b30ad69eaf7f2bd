//! `backend-calls`: CUDA calls other than launches go through the debugger's backend too, such as copies from one device
//! buffer to another.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding, ObservedCountUnit};
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::ranked;
use crate::analysis::thresholds::MAJORITY;
use crate::cpp_names::without_template_arguments;
use crate::cuda::CudaPath;

pub const ID: CauseId = CauseId("backend-calls");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let stacks = unclaimed.stacks;
    let class = |entry: &LedgerEntry| {
        let counts = entry.cost != Cost::Stopped && entry.path != CudaPath::Launch;
        entry.stack.filter(|_| counts).map(|stack| stacks.get(stack))
    };
    let in_backend = |entry: &LedgerEntry| class(entry).is_some_and(|class| class.in_backend);
    let call = |entry: &LedgerEntry| class(entry)?.api;
    let by_call = |fits: &dyn Fn(&LedgerEntry) -> bool| {
        ranked(unclaimed.entries(&unclaimed.select(fits)).filter_map(|entry| Some((call(entry)?, entry.seconds))))
    };
    // A call that is mostly in the backend counts whole, less its time alone. Any other counts only in the backend.
    let (backend_by_call, all_by_call) = (by_call(&in_backend), by_call(&|_| true));
    let mostly_backend = backend_by_call.iter().filter(|(name, seconds)| {
        all_by_call.iter().any(|(other, all)| other == name && *seconds > MAJORITY * all)
            && unclaimed.comparison.baseline.is_some()
    });
    let whole_calls: Vec<_> = mostly_backend.map(|(name, _)| *name).collect();
    let fits = |entry: &LedgerEntry| in_backend(entry) || call(entry).is_some_and(|name| whole_calls.contains(&name));
    let (selected, alone) = (unclaimed.select(fits), unclaimed.alone(fits));

    let summary = match backend_by_call.first() {
        Some((name, seconds)) if *seconds > MAJORITY * selected.seconds => {
            format!("Each {} waits for the debugger's backend", without_template_arguments(name))
        }
        _ => "CUDA calls other than launches wait for the debugger's backend".into(),
    };
    let are_copies = unclaimed.is_mostly(&selected, |entry| entry.path == CudaPath::Copy);
    let are_memsets = unclaimed.is_mostly(&selected, |entry| call(entry).is_some_and(|name| name.contains("Memset")));
    let is_in_library =
        unclaimed.is_mostly(&selected, |entry| class(entry).is_some_and(|class| class.library_call.is_some()));
    let finding = unclaimed.take_added(ID, summary, &selected, selected.seconds - alone.unwrap_or(0.0))?;
    let finding =
        if selected.switches > 0.0 { finding.with_count(selected.switches, ObservedCountUnit::Waits) } else { finding };
    // The backend takes no time alone, so that time says something only if whole calls were counted.
    let alone = alone.filter(|_| !whole_calls.is_empty());
    Some(finding.with_evidence(alone.map(Evidence::TimeAlone)).with_remedy(match are_copies {
        true if are_memsets => "clear memory less often: join small memsets, clear it in a kernel, or use a CUDA graph",
        true => "copy less often: swap the pointers, join small copies into one, or capture the loop in a CUDA graph",
        false if is_in_library => "call the library less often, with more work in each call",
        false => "make these calls once outside the loop, and keep what they return",
    }))
}
