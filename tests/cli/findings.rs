//! Findings, from live runs without a GPU and from recordings that were made on one.

use crate::support::{DBGPROF, RECORDING, Sandbox, cuda_gdb, fixture};

#[test]
#[ignore = "needs cuda-gdb"]
fn the_stand_in_driver_churns_the_heap_under_real_cuda_gdb() {
    let sandbox = Sandbox::new();
    sandbox
        .dbgprof(&["demo", "--under", &cuda_gdb(), "-o", RECORDING])
        .succeeded()
        .said("stand-in")
        .said("under cuda-gdb");
    let report = sandbox.report();
    let run = report.last_run();
    assert!(run.ledger.iter().any(|row| row.path == "launch" && row.cost == "allocator"), "{report:#?}");
    assert_eq!(run.kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>(), ["tide::flux<3>", "tide::limiter"]);
    assert!(report.has_note("stand-in-driver"));
    run.assert_stacks_complete();

    let folded = sandbox.folded();
    let (stack, _) = folded.0.iter().find(|(stack, _)| stack.contains(";free;")).unwrap();
    assert!(stack.contains(";cudaLaunchKernel<char>;cudaLaunchKernel;__cudart841;libcuda+0x"), "{stack}");
    assert_eq!(stack.matches(";libcuda+0x").count(), 11, "{stack}");
}

#[test]
fn the_demos_heap_churn_is_named_at_the_line_of_the_launch() {
    let report = Sandbox::new().report_of(&fixture("causes/host/demo.dbgprof"));
    assert_eq!(report.finding("allocator-churn").r#where.as_deref(), Some("step at transport.c:27"), "{report:#?}");
    let largest = report.last_run().ledger.iter().find(|row| row.cost != "startup").unwrap();
    assert_eq!((&*largest.path, &*largest.cost), ("launch", "allocator"));
}

#[test]
fn the_demo_runs_alone_without_a_debugger_or_a_compiler() {
    let sandbox = Sandbox::new();
    let output = sandbox.finish(sandbox.command(DBGPROF).env("PATH", "").args(["demo", "-o", RECORDING])).succeeded();
    // The CUDA toolkit's own directory is searched whatever PATH says.
    let has_toolkit = std::path::Path::new("/usr/local/cuda/bin/cuda-gdb").exists();
    output.said(if has_toolkit { "under cuda-gdb" } else { "so it runs alone" }).said("stand-in");
    assert_eq!(sandbox.report().runs[0].name, "native");
}

#[test]
fn a_conditional_breakpoint_is_named_with_its_place_and_its_condition() {
    let sandbox = Sandbox::with("debuggee");
    let arguments = ["--under", "gdb", "--ex", "break milestone if round < 0", "./debuggee", "AMOUNT", "100"];
    let output = sandbox.run_with_enough_stops(5000, &arguments);
    let report = sandbox.report();
    let finding = report.finding("breakpoint");
    assert!(finding.r#where.as_ref().unwrap().starts_with("milestone at debuggee.c:"), "{report:#?}");
    output.said("It is Breakpoint 1 (milestone at debuggee.c:");
}

#[test]
fn managed_memory_is_named_at_the_line_that_touches_it() {
    let summary = Sandbox::new()
        .dbgprof(&["report", &fixture("causes/host/stand-in-managed.dbgprof"), "--full"])
        .succeeded()
        .stdout;
    for words in ["faults on managed memory", "work at managed_sweep.c:9", "minor fault", "GPU-side"] {
        assert!(summary.contains(words), "{summary}");
    }
}

#[test]
#[ignore = "needs cuda-gdb"]
fn the_users_own_cuda_gdb_is_asked_what_options_it_has() {
    let sandbox = Sandbox::with_cause("standin_errors");
    let output = sandbox
        .run_with_enough_stops(2500, &[&cuda_gdb(), "-batch", "-ex", "run", "--args", "./standin_errors", "AMOUNT"]);
    output.said("under cuda-gdb 1").said("cudaFree fails").said("`set cuda api_failures hide`");
}

#[test]
fn a_healthy_program_has_its_suspects_ruled_out() {
    let sandbox = Sandbox::with("phases");
    sandbox
        .run(&["--under", "gdb", "./phases", "0.4", "0.4", "0"])
        .succeeded()
        .said("Not the cause: the host allocator (")
        .said(", breakpoints");
}

#[test]
fn a_launch_loop_on_a_gpu_is_launch_overhead_split_by_kernel() {
    let (sandbox, recording) = (Sandbox::new(), fixture("formats/version-1.dbgprof"));
    let report = sandbox.report_of(&recording);
    assert_eq!(report.finding_ids(), ["launch-overhead"]);
    assert!(report.slowdown.as_ref().unwrap().ratio > 5.0);
    report.last_run().assert_stacks_complete();

    let stopwatch = sandbox.shell(&format!("cat '{}'", fixture("formats/version-1.txt")));
    let [flux, limiter] = ["flux", "limiter"].map(|kernel| stopwatch.figures(kernel)[1]);
    for (kernel, seconds) in [("tide::flux<3>", flux), ("tide::limiter", limiter)] {
        assert!((report.findings[0].share_of(kernel) - seconds / (flux + limiter)).abs() < 0.1, "{report:#?}");
    }
}

#[test]
fn the_same_work_as_a_graph_has_no_launch_overhead() {
    assert!(
        !Sandbox::new()
            .report_of(&fixture("formats/version-1-graph.dbgprof"))
            .finding_ids()
            .contains(&"launch-overhead")
    );
}
