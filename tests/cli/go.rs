//! Go programs, whose stacks start in Go's own runtime.

use crate::support::{Sandbox, in_repository, with_enough_work};

fn with_go_program() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut go = sandbox.command("go");
    go.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache")).args(["build", "-gcflags=-N -l", "-o", "app"]);
    sandbox.finish(go.arg(in_repository("testprogs/languages/goroutines.go"))).succeeded();
    sandbox
}

#[test]
#[ignore = "needs Go"]
fn a_goroutines_stack_is_complete() {
    let sandbox = with_go_program();
    for sampler in ["perf", "ptrace"] {
        with_enough_work(300, |rounds| {
            sandbox.run_with(sampler, &["./app", rounds, "1000000"]).succeeded();
            ((), sandbox.report().last_run().cost("own"))
        });
        let folded = sandbox.render(crate::support::RECORDING, "folded", &[]);
        let in_work: Vec<_> = folded.lines().filter(|stack| stack.contains("main.work")).collect();
        assert!(!in_work.is_empty() && in_work.iter().all(|stack| stack.starts_with("runtime.goexit")), "{folded}");
    }
}

/// Go's entry point has no unwind tables after its first instruction, and gdb steps over a breakpoint there.
#[test]
#[ignore = "needs Go"]
fn a_step_over_a_breakpoint_is_not_taken_for_a_watchpoint() {
    let sandbox = with_go_program();
    let arguments = ["--under", "gdb", "--ex", "break main.milestone if round < 0", "./app", "AMOUNT", "1000"];
    sandbox.run_with_enough_stops(2000, &arguments);
    let report = sandbox.report();
    assert_eq!(report.finding("breakpoint").r#where.as_deref(), Some("main.milestone at goroutines.go:12"));
    assert!(!report.finding_ids().contains(&"watchpoint"), "{report:?}");
}
