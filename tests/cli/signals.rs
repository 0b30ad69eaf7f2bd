//! A program that uses signals or ptrace itself sees only its own.

use crate::support::{Sandbox, both_debuggers, variants};

#[track_caller]
fn assert_undisturbed(mode: &str, most_foreign: f64) {
    let sandbox = Sandbox::with("own_signals");
    let [gdb, cuda_gdb] = both_debuggers();
    for (sampler, debugger) in variants([("ptrace", &gdb)], [("ptrace", &cuda_gdb), ("perf", &gdb)]) {
        let output =
            sandbox.run_with(sampler, &["--rate", "2000", "--under", debugger, "./own_signals", mode]).succeeded();
        assert_eq!(output.figures("lost"), [0.0, 0.0]);
        let foreign = output.figures("foreign");
        assert!(foreign[0] == 0.0 && foreign[1] <= most_foreign, "{foreign:?} under {debugger}");
    }
}

#[test]
#[ignore = "needs cuda-gdb"]
fn one_that_handles_sigwinch() {
    assert_undisturbed("handle", 0.0);
}

#[test]
#[ignore = "needs cuda-gdb"]
fn one_that_blocks_sigwinch() {
    assert_undisturbed("block", 0.0);
}

#[test]
#[ignore = "needs cuda-gdb"]
fn one_that_reads_sigwinch_through_a_signalfd() {
    assert_undisturbed("signalfd", 0.0);
}

#[test]
#[ignore = "needs cuda-gdb"]
fn one_that_starts_to_block_sigwinch_sees_at_most_one() {
    assert_undisturbed("block-later", 1.0);
}

#[test]
#[ignore = "needs cuda-gdb"]
fn one_that_profiles_itself() {
    assert_undisturbed("sigprof", 0.0);
}

#[test]
#[ignore = "needs cuda-gdb"]
fn one_that_traces_its_own_children() {
    assert_undisturbed("ptrace", 0.0);
}
