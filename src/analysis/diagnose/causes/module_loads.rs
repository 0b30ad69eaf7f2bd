//! `module-loads`: cuda-gdb reads each module that reaches the GPU.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Finding, late_attach};
use crate::analysis::ledger::Cost;
use crate::analysis::stop_reasons::StopReason;
use crate::cuda::variables::MODULE_LOADING;

pub const ID: CauseId = CauseId("module-loads");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.select(|entry| match entry.cost {
        Cost::Backend => unclaimed.stack_fits(entry, |class| class.loads_module),
        _ => entry.reason() == Some(StopReason::ModuleLoad),
    });
    let finding = unclaimed.take_unusual_stops(ID, "The debugger reads each CUDA module that is loaded", &selected)?;
    let finding = match unclaimed.ledger.variable(MODULE_LOADING) {
        Some("EAGER") => finding.with_variable(MODULE_LOADING, "LAZY", "to load only the kernels that are used"),
        _ => finding,
    };
    Some(match unclaimed.unloads_again(&selected) {
        true => finding.with_remedy("load each module once and keep it"),
        false => finding.with_remedy(late_attach::remedy(unclaimed, "once it has used each of its kernels")),
    })
}
