//! A program's system calls end as they do unsampled.

use crate::support::{Sandbox, variants};

/// On a busy machine few borrows succeed, so the program goes on until one has given a stack.
#[track_caller]
fn assert_timeouts_undisturbed(sampler: &str, debugger: &[&str]) {
    let sandbox = Sandbox::with("waits");
    let options = ["--sampler", sampler, "--rate", "5000", "--"];
    let mut job = sandbox.start_run(&[&options[..], debugger, &["./waits", "timeouts"]].concat());
    sandbox.wait_for_stack(";work");
    std::fs::write(sandbox.path("stop"), "").unwrap();
    assert_eq!(job.finish().succeeded().figures("disturbed"), [0.0], "{sampler}");
    assert_eq!(sandbox.report().last_run().sampler, sampler);
}

#[test]
fn calls_with_a_timeout_are_never_interrupted() {
    for sampler in variants(["ptrace"], ["perf"]) {
        assert_timeouts_undisturbed(sampler, &[]);
        assert_timeouts_undisturbed(sampler, &["gdb", "-batch", "-ex", "run", "--args"]);
    }
}

#[test]
fn nor_are_they_while_the_debugger_catches_system_calls() {
    let commands = ["catch syscall epoll_wait", "ignore 1 1000000000", "run"].map(|command| ["-ex", command]);
    assert_timeouts_undisturbed("ptrace", &[&["gdb", "-batch"], commands.as_flattened(), &["--args"]].concat());
}

#[test]
fn large_writes_are_whole_with_the_samplers_that_stop_nothing() {
    let sandbox = Sandbox::with("waits");
    for sampler in ["perf", "passive"] {
        let output = sandbox.run_with(sampler, &["--rate", "2000", "--under", "gdb", "./waits", "writes"]).succeeded();
        assert_eq!(output.figures("disturbed"), [0.0, 0.0], "{sampler}");
    }
}
