//! Finds a file of the program that changed between runs, so that the runs did not execute the same code.

use super::compare::ComparedRuns;
use super::ledger::RunLedger;
use crate::recording::{Module, Recording};
use rustc_hash::FxHashSet;

/// The program's own file has a checksum. A library shows by its build id, if both compared runs have it on a stack.
pub(super) fn rebuilt_file(recording: &Recording, comparison: ComparedRuns) -> Option<String> {
    let start = &comparison.subject.run.start;
    let mut checksums = recording.run_ids().filter_map(|id| recording.runs[id.index()].start.program_checksum);
    if checksums.any(|checksum| start.program_checksum.is_some_and(|own| own != checksum)) {
        return start.command.first().cloned();
    }
    let [alone, debugged] = [comparison.native?, comparison.subject].map(|ledger| modules_on_stacks(recording, ledger));
    let is_in = |modules: &[&Module], module: &Module| modules.contains(&module);
    let rebuilt = debugged.iter().find(|module| {
        !is_in(&alone, module)
            && alone
                .iter()
                .any(|other| other.path == module.path && other.build_id != module.build_id && !is_in(&debugged, other))
    });
    rebuilt.map(|module| module.file_name().into())
}

fn modules_on_stacks<'r>(recording: &'r Recording, ledger: &RunLedger) -> Vec<&'r Module> {
    let frames =
        ledger.entries.iter().flat_map(|entry| entry.stack).flat_map(|id| &recording.stacks[id.index()].frames);
    let used: FxHashSet<_> = frames.filter_map(|id| Some(recording.frames[id.index()].module?.index())).collect();
    recording.modules.iter().enumerate().filter(|(index, _)| used.contains(index)).map(|(_, module)| module).collect()
}
