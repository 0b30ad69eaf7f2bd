//! Findings, from live runs without a GPU and from recordings that were made on one.

use crate::support::{DBGPROF, RECORDING, Sandbox, cuda_gdb, in_repository};

#[test]
fn the_stand_in_driver_churns_the_heap_under_real_cuda_gdb() {
    let sandbox = Sandbox::new();
    sandbox
        .dbgprof(&["demo", "--under", &cuda_gdb(), "-o", RECORDING])
        .succeeded()
        .said("stand-in")
        .said("under cuda-gdb");
    let report = sandbox.report();
    let (finding, run) = (&report.findings[0], report.last_run());
    assert_eq!(
        (&*finding.id, finding.r#where.as_deref()),
        ("allocator-churn", Some("step at transport.c:27")),
        "{report:#?}"
    );
    let largest = run.ledger.iter().find(|row| row.cost != "queued" && row.cost != "startup").unwrap();
    assert_eq!((&*largest.path, &*largest.cost), ("launch", "allocator"));
    assert_eq!(run.kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>(), ["tide::flux<3>", "tide::limiter"]);
    assert!(report.has_note("stand-in-driver"));
    run.assert_stacks_complete();

    let folded = sandbox.folded();
    let (stack, _) = folded.0.iter().find(|(stack, _)| stack.contains(";free;")).unwrap();
    assert!(stack.contains(";cudaLaunchKernel<char>;cudaLaunchKernel;__cudart841;libcuda+0x"), "{stack}");
    assert_eq!(stack.matches(";libcuda+0x").count(), 11, "{stack}");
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
fn a_conditional_breakpoint_is_held_time_at_its_place() {
    let sandbox = Sandbox::with("debuggee");
    sandbox.run(&["--under", "gdb", "--ex", "break milestone if round < 0", "./debuggee", "10000", "100"]).succeeded();
    let report = sandbox.report();
    assert_eq!(report.finding_ids()[0], "debugger-stops");
    assert!(report.findings[0].r#where.as_ref().unwrap().starts_with("milestone at debuggee.c:"), "{report:#?}");
    assert_eq!(report.slowdown.unwrap().basis, "measured");
}

#[test]
fn a_healthy_program_has_no_finding() {
    let sandbox = Sandbox::with("phases");
    sandbox.run(&["--under", "gdb", "./phases", "1", "1", "0"]).succeeded().said("Nothing stands out");
}

fn fixture(name: &str) -> String {
    in_repository("tests/fixtures").join(name).to_str().unwrap().into()
}

#[test]
fn a_launch_loop_on_a_gpu_is_launch_overhead_split_by_kernel() {
    let (sandbox, recording) = (Sandbox::new(), fixture("launch-loop.dbgprof"));
    let report = sandbox.report_of(&recording);
    assert_eq!(report.finding_ids(), ["launch-overhead"]);
    assert!(report.slowdown.as_ref().unwrap().ratio > 5.0);
    report.last_run().assert_stacks_complete();

    let stopwatch = sandbox.shell(&format!("cat '{}'", fixture("launch-loop.txt")));
    let [flux, limiter] = ["flux", "limiter"].map(|kernel| stopwatch.figures(kernel)[1]);
    for (kernel, seconds) in [("tide::flux<3>", flux), ("tide::limiter", limiter)] {
        assert!((report.findings[0].share_of(kernel) - seconds / (flux + limiter)).abs() < 0.1, "{report:#?}");
    }
}

#[test]
fn the_same_work_as_a_graph_and_a_long_kernel_have_no_launch_overhead() {
    for name in ["graph.dbgprof", "long-kernel.dbgprof"] {
        assert!(!Sandbox::new().report_of(&fixture(name)).finding_ids().contains(&"launch-overhead"), "{name}");
    }
}
