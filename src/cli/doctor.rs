//! `dbgprof doctor`.

use super::files;
use crate::doctor::run_checks;
use anyhow::Result;

/// The exit code if no program can be sampled under a debugger.
const UNFIT: u8 = 1;

pub fn doctor() -> Result<u8> {
    let mut written = Ok(());
    let is_fit = run_checks(|check| {
        if written.is_ok() {
            written = files::write_report(check.to_string().as_bytes(), None);
        }
    });
    let verdict = match is_fit {
        true => "\ndbgprof can do its job here. `dbgprof demo` shows it.\n",
        false => "\ndbgprof needs ptrace and a working cuda-gdb or gdb.\n",
    };
    written.and_then(|()| files::write_report(verdict.as_bytes(), None)).map(|()| if is_fit { 0 } else { UNFIT })
}
