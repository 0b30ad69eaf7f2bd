//! `jit-registration`: a JIT tells the debugger of each piece of code that it makes.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb::JIT_DESCRIPTOR;
use crate::recording::Module;

pub const ID: CauseId = CauseId("jit-registration");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::JitRegistration);
    let module = ranked(unclaimed.entries(&selected).filter_map(|entry| {
        let leaf = unclaimed.stacks.calls(entry.causing_stack()?).pop()?;
        Some((leaf.module.map(Module::file_name)?, entry.seconds))
    }));
    let is_in_library = module.first().is_some_and(|(name, _)| name.contains(".so"));
    let finding = unclaimed
        .take_stops(ID, "A JIT compiler stops the program to show the debugger its code", &selected)?
        .with_evidence(Evidence::Observation(
            "It is held in __jit_debug_register_code, and each stop costs more than the last.",
        ));
    // The debugger sets its breakpoint only if it finds the JIT's symbols, so both remedies hide them.
    Some(match is_in_library {
        true => super::symbol_loading::skip_libraries(finding, unclaimed, "so that the debugger does not see the JIT"),
        false => finding.with_remedy(format!(
            "hide the JIT from the debugger: debug a copy made with `objcopy -N {JIT_DESCRIPTOR} PROGRAM COPY`"
        )),
    })
}
