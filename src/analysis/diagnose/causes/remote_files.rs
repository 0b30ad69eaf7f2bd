//! `remote-files`: the debugger copies libraries from a remote target through its own protocol.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb;

pub const ID: CauseId = CauseId("remote-files");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    Some(
        unclaimed
            .take_slow_start(ID, "The debugger copies files from the remote target", &[StopReason::RemoteFile])?
            .with_evidence(Evidence::Observation("It reads each library through gdbserver, in small packets."))
            .with_commands(
                &unclaimed.answers,
                &[gdb::READ_LOCAL_FILES],
                "if this machine has the same files, or else `set sysroot` to a copy of the target's",
            ),
    )
}
