//! `symbol-loading`: the debugger reads a great deal of debug info.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    const CACHE: &str = "set index-cache enabled on";
    let reasons = [StopReason::SymbolLoad, StopReason::LibraryLoad];
    let finding = case.take_slow_start("symbol-loading", "The debugger is busy reading symbols", &reasons)?;
    // Not tried by --try-remedies: both write files, and the cache helps only from the second session on.
    let cache =
        if case.options.has_command(CACHE) { format!(", or put `{CACHE}` in your init file") } else { String::new() };
    Some(skip_libraries(
        finding.remedy(format!("index the large binaries once with `gdb-add-index FILE`{cache}")),
        case,
    ))
}

pub fn skip_libraries(finding: Finding, case: &UnclaimedTime) -> Finding {
    const COMMAND: &str = "set auto-solib-add off";
    const PURPOSE: &str = "to skip the libraries' symbols; a breakpoint in one then needs `sharedlibrary NAME`";
    // A trial would owe its gain to the breakpoints that it loses.
    match case.options.may_have_breakpoints() {
        true => finding.remedy(format!("`{COMMAND}` {PURPOSE}")),
        false => finding.setting(&case.options, &[COMMAND], PURPOSE),
    }
}
