//! `symbol-loading`: the debugger reads a great deal of debug info.

use crate::diagnose::Finding;
use crate::diagnose::case::Case;
use crate::ledger::Reason;

pub fn find(case: &mut Case) -> Option<Finding> {
    const CACHE: &str = "set index-cache enabled on";
    let finding = case.take_slow_start("symbol-loading", "The debugger is busy reading symbols", Reason::SymbolLoad)?;
    // Not tried by --try-remedies: both write files, and the cache helps only from the second session on.
    let cache =
        if case.options.offers(CACHE) { format!(", or put `{CACHE}` in your init file") } else { String::new() };
    Some(finding.remedy(format!("index the large binaries once with `gdb-add-index FILE`{cache}")).setting(
        &case.options,
        &["set auto-solib-add off"],
        "to skip the libraries' symbols, then `sharedlibrary NAME` for those that you need",
    ))
}
