//! Feeds the parser that the variable PARSER names. `scripts/fuzz` builds and runs this.
#![no_main]

use dbgprof::fuzzing;
use std::sync::LazyLock;

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("PARSER").as_deref() {
    Ok("recording") => fuzzing::recording,
    Ok("proc-files") => fuzzing::proc_files,
    Ok("debugger-output") => fuzzing::debugger_output,
    Ok("cuda-names") => fuzzing::cuda_names,
    other => panic!("there is no parser {other:?}"),
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| PARSER(data));
