//! `module-loads`: cuda-gdb reads each module that reaches the GPU.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::ledger::Cost;
use crate::analysis::stop_reasons::StopReason;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.select(|entry| match entry.cost {
        Cost::Backend => case.is(entry, |reading| reading.loads_module),
        _ => entry.reason() == Some(StopReason::ModuleLoad),
    });
    let finding =
        case.take_unusual_stops("module-loads", "The debugger reads each CUDA module that is loaded", &claim)?;
    let finding = match case.profile.variable("CUDA_MODULE_LOADING") {
        Some("EAGER") => finding.variable("CUDA_MODULE_LOADING", "LAZY", "to load only the kernels that are used"),
        _ => finding,
    };
    Some(finding.remedy("load each module once and keep it, and link many small modules into one"))
}
