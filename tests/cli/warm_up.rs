//! The run alone that `--under` makes first, to fill the caches.

use crate::support::{RECORDING, Sandbox};

/// Prints the number of its run to both streams.
const COUNTS_ITS_RUNS: &str = "echo >> runs; echo out $(wc -l < runs); echo err $(wc -l < runs) >&2";

#[test]
fn the_warm_up_is_announced_and_prepared_but_is_no_run_and_writes_nothing_to_a_pipe() {
    let sandbox = Sandbox::new();
    let output = sandbox.run(&["--prepare", "echo >> prepared", "--under", "gdb", "sh", "-c", COUNTS_ITS_RUNS]);
    let output = output.succeeded().said("3 times: a warm-up, then alone, then under gdb");
    assert_eq!(output.stdout, "out 2\nout 3\n");
    assert_eq!(sandbox.read("prepared").lines().count(), 3);
    let ids: Vec<_> = sandbox.report().runs.into_iter().map(|run| run.id).collect();
    assert_eq!(ids, ["native-1", "debugged-1"]);
}

#[test]
fn the_warm_up_can_be_left_out() {
    let output = Sandbox::new().run(&["--no-warm-up", "--under", "gdb", "sh", "-c", COUNTS_ITS_RUNS]);
    assert_eq!(output.succeeded().said("2 times").stdout, "out 1\nout 2\n");
}

#[test]
fn a_slow_warm_up_is_told_and_stays_out_of_the_ratio_also_in_a_ticket() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--under", "gdb", "sh", "-c", "test -e cache || sleep 3; touch cache"]).succeeded();
    sandbox.dbgprof(&["ticket", "-o", "ticket", RECORDING]).succeeded();
    for report in [sandbox.report(), sandbox.report_of("ticket/recording.dbgprof")] {
        assert!(report.has_note("slow-warm-up") && report.runs.len() == 2, "{report:#?}");
    }
}
