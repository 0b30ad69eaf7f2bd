//! A program's system calls end as they do unsampled.

use crate::support::{SAMPLERS, Sandbox};

#[test]
fn calls_with_a_timeout_are_never_interrupted() {
    let sandbox = Sandbox::with("waits");
    for sampler in SAMPLERS {
        let output =
            sandbox.run_with(sampler, &["--rate", "5000", "--under", "gdb", "./waits", "timeouts"]).succeeded();
        assert_eq!(output.figures("disturbed"), [0.0, 0.0], "{sampler}");
        assert!(sandbox.folded().seconds_in(";work;") > 0.0);
    }
}

#[test]
fn nor_are_they_while_the_debugger_catches_system_calls() {
    let sandbox = Sandbox::with("waits");
    let catching = ["--under", "gdb", "--ex", "catch syscall epoll_wait", "--ex", "ignore 1 100000"];
    let output =
        sandbox.run_with("ptrace", &[&catching[..], &["--rate", "5000", "./waits", "timeouts"]].concat()).succeeded();
    assert_eq!(output.figures("disturbed"), [0.0, 0.0]);
    assert!(sandbox.folded().seconds_in(";work;") > 0.0);
}

#[test]
fn large_writes_are_whole_with_the_samplers_that_stop_nothing() {
    let sandbox = Sandbox::with("waits");
    for sampler in ["perf", "passive"] {
        let output = sandbox.run_with(sampler, &["--rate", "2000", "--under", "gdb", "./waits", "writes"]).succeeded();
        assert_eq!(output.figures("disturbed"), [0.0, 0.0], "{sampler}");
    }
}
