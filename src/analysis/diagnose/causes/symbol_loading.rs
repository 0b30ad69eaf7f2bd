//! `symbol-loading`: the debugger reads a great deal of debug info.

use crate::analysis::diagnose::{CauseId, Finding, UnclaimedTime};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb::{ENABLE_INDEX_CACHE, SKIP_LIBRARY_SYMBOLS};

pub const ID: CauseId = CauseId("symbol-loading");

pub(super) fn find(unclaimed: &mut UnclaimedTime) -> Option<Finding> {
    let reasons = [StopReason::SymbolLoad, StopReason::LibraryLoad];
    let finding = unclaimed.take_slow_start(ID, "The debugger is busy reading symbols", &reasons)?;
    // --try-remedies tries neither of these: both write files, and the cache helps only from the second session on.
    let cache = if unclaimed.answers.has_command(ENABLE_INDEX_CACHE) {
        format!(", or put `{ENABLE_INDEX_CACHE}` in your init file")
    } else {
        String::new()
    };
    Some(skip_libraries(
        finding.with_remedy(format!("index the large binaries once with `gdb-add-index FILE`{cache}")),
        unclaimed,
    ))
}

pub(super) fn skip_libraries(finding: Finding, unclaimed: &UnclaimedTime) -> Finding {
    const PURPOSE: &str = "to skip the libraries' symbols; a breakpoint in one then needs `sharedlibrary NAME`";
    // The setting can disable breakpoints in libraries, which would make a trial look faster than the remedy is.
    match unclaimed.answers.may_have_breakpoints() {
        true => finding.with_remedy(format!("`{SKIP_LIBRARY_SYMBOLS}` {PURPOSE}")),
        false => finding.with_commands(&unclaimed.answers, &[SKIP_LIBRARY_SYMBOLS], PURPOSE),
    }
}
