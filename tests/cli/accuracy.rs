//! Compares the ledger with the times that programs measure themselves.

use crate::support::{Finished, Run, Sandbox, samplers};

/// The program's own clock keeps running while dbgprof stops the thread or waits for a CPU, so the tolerance grows by
/// that time.
#[track_caller]
fn assert_costs(run: &Run, stopwatch: &Finished, index: usize, costs: &[&str]) {
    let tolerance = 0.05 * (run.wall_s - run.cost("startup")) + run.cost("unsampled") + run.cost("observer");
    for cost in costs {
        let (booked, timed) = (run.cost(cost), stopwatch.figures(cost)[index]);
        assert!((booked - timed).abs() <= tolerance, "{cost}: booked {booked}, timed {timed}, in {run:#?}");
    }
}

#[test]
fn computing_sleeping_and_churning_are_told_apart_and_idle_threads_take_no_time() {
    let sandbox = Sandbox::with("phases");
    for sampler in samplers() {
        let stopwatch = sandbox.run_with(sampler, &["--under", "gdb", "./phases", "0.5", "0.3", "0.5"]).succeeded();
        let report = sandbox.report();
        assert_eq!(report.runs.iter().map(|run| &*run.name).collect::<Vec<_>>(), ["native", "debugged"]);
        for (index, run) in report.runs.iter().enumerate() {
            assert_costs(run, &stopwatch, index, &["own", "blocked", "allocator", "queued"]);
            run.assert_stacks_complete();
        }
        let folded = sandbox.folded();
        let idle = folded.seconds_in(";park;") + folded.seconds_in(";listen;");
        assert!(idle < 0.05 * folded.seconds_in(";main;"), "{folded:#?}");
    }
}

#[test]
fn work_in_step_with_the_sampling_rate_gets_its_true_share() {
    let sandbox = Sandbox::with("duty_cycle");
    for sampler in samplers() {
        // A sampler that kept in step with the program would book nothing, or over three times too much.
        let worked =
            sandbox.run_with(sampler, &["--rate", "100", "./duty_cycle", "120", "3"]).succeeded().figures("own")[0];
        let report = sandbox.report();
        let booked = report.last_run().cost("own") + report.last_run().cost("unknown");
        assert!((0.4..1.8).contains(&(booked / worked)), "worked {worked}: {report:#?}");
    }
}

#[test]
fn the_passive_sampler_stops_nothing_and_says_what_it_cannot_see() {
    let sandbox = Sandbox::with("phases");
    let stopwatch =
        sandbox.run(&["--sampler", "passive", "./phases", "0", "0.4", "0.5"]).succeeded().said("cannot be judged");
    let report = sandbox.report();
    let run = report.last_run();
    assert_costs(run, &stopwatch, 0, &["blocked"]);
    assert_eq!((run.overhead, run.cost("allocator"), run.cost("own")), (0.0, 0.0, 0.0));
    assert!(run.cost("unknown") > 0.25 && report.has_note("no-running-stacks"), "{report:#?}");
}

#[test]
fn a_short_threads_time_is_not_its_waiting_parents() {
    let sandbox = Sandbox::with("short_threads");
    for sampler in samplers() {
        let stopwatch = sandbox.run_with(sampler, &["./short_threads"]).succeeded();
        let report = sandbox.report();
        assert!(report.last_run().cost("blocked") < 0.25 * stopwatch.figures("own")[0], "{report:#?}");
    }
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn a_program_is_not_taken_for_its_debugger() {
    let sandbox = Sandbox::with("phases");
    sandbox.shell("cp phases gdb-test").succeeded();
    for script in ["exec ./gdb-test 0.15 0 0", "gdb --version; ./phases 0.15 0 0", "exec 2>&1; ./phases 0.15 0 0; true"]
    {
        sandbox.run(&["--under", "gdb", "sh", "-c", script]).succeeded();
        assert!(sandbox.folded().seconds_in(";compute;") > 0.07, "{script}");
    }
}

#[test]
fn a_thread_that_wakes_among_a_thousand_sleepers_is_seen_in_time() {
    let sandbox = Sandbox::with("big_pool");
    for sampler in samplers() {
        let awake = sandbox.run_with(sampler, &["./big_pool"]).succeeded().figures("awake")[0];
        let unseen = sandbox.report().last_run().cost("unsampled");
        assert!(sandbox.folded().seconds_in(";task;") + unseen > 0.85 * awake, "{awake}: {:#?}", sandbox.folded());
    }
}
