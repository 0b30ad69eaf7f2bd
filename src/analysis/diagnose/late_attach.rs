//! The remedy for stops that neither a setting nor a small change to the program removes.

use super::EntriesLeftToDiagnose;

/// `when` ends the sentence, and says at which point of the run to attach.
pub fn remedy(unclaimed: &EntriesLeftToDiagnose, when: &str) -> String {
    let debugger = unclaimed.ledger.known_debugger().filter(|debugger| debugger.is_gdb_based());
    let name = debugger.map_or("gdb", |debugger| debugger.name());
    format!("start the program alone, and attach with `{name} -p PID` {when}")
}
