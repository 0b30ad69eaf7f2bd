//! The trace of the GPU, with stand-ins for the driver and CUPTI. They prove nothing about a GPU: `gpu_recordings.rs` judges
//! recordings from a real one.

use crate::support::{DBGPROF, FORMATS, Finished, RECORDING, Sandbox, compiled};
use serde_json::{Value, json};

/// A sandbox with `app`, the stand-in driver, and the stand-in CUPTI in a toolkit's folder.
fn with_stand_ins() -> Sandbox {
    let sandbox = Sandbox::new();
    let build_id = concat!("-Wl,--build-id=0x", env!("DBGPROF_STAND_IN_BUILD_ID"));
    let driver = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", build_id];
    sandbox.install("standin/libcuda.c", &driver, "libcuda.so.1");
    std::fs::create_dir_all(sandbox.path("toolkit/lib64")).unwrap();
    let cupti = ["-shared", "-fPIC", "-Wl,-soname,libcupti.so.13"];
    sandbox.install("standin/cupti.c", &cupti, "toolkit/lib64/libcupti.so.13");
    let driver = compiled("standin/libcuda.c", &driver);
    let search = "-Wl,-rpath,$ORIGIN:$ORIGIN/toolkit/lib64";
    sandbox.install("standin/traced.c", &[driver.to_str().unwrap(), search], "app");
    sandbox
}

/// `words` are the words after `dbgprof run`, parted by spaces.
fn run(sandbox: &Sandbox, variables: &[(&str, &str)], words: &str) -> (Finished, Value) {
    let mut command = sandbox.command(DBGPROF);
    command.args(["run", "-o", RECORDING]).args(words.split(' '));
    let finished = sandbox.finish(command.env("CUDA_HOME", sandbox.path("toolkit")).envs(variables.iter().copied()));
    (finished.succeeded(), json_report(sandbox))
}

fn json_report(sandbox: &Sandbox) -> Value {
    // This also checks it against the schema.
    sandbox.report();
    serde_json::from_str(&sandbox.render(RECORDING, "json", &[])).unwrap()
}

fn trace_notes(report: &Value) -> Vec<&str> {
    let notes = report["notes"].as_array().unwrap().iter().filter(|note| note["id"] == "gpu-trace");
    notes.map(|note| note["summary"].as_str().unwrap()).collect()
}

fn launches(report: &Value) -> Vec<u64> {
    report["gpu"]["kernels"].as_array().unwrap().iter().map(|kernel| kernel["launches"].as_u64().unwrap()).collect()
}

#[test]
fn a_wait_ends_in_the_kernel_that_runs_meanwhile() {
    let sandbox = with_stand_ins();
    run(&sandbox, &[], "--gpu-trace ./app init turns");
    let folded = sandbox.folded();
    folded.assert_always_within(";[GPU: first];", ";wait_for_first;");
    assert!(folded.seconds_in(";[GPU: second];") > 0.0, "{folded:?}");
}

#[test]
fn kernels_and_copies_are_summed_and_shown_in_the_reports() {
    let sandbox = with_stand_ins();
    let (finished, report) = run(&sandbox, &[], "--gpu-trace ./app init two fork");
    assert_eq!(finished.stdout, "finished\n");
    let fields = |kernel: &Value| ["short_name", "launches", "gpu_s", "shared_memory"].map(|name| kernel[name].clone());
    let kernels: Vec<_> = report["gpu"]["kernels"].as_array().unwrap().iter().map(fields).collect();
    assert_eq!(json!(kernels), json!([["tide::flux<3>", 1000, 0.003, false], ["plain", 1000, 0.001, true]]));
    assert_eq!(report["gpu"]["copies"], json!({"count": 1, "bytes": 4096, "gpu_s": 5e-7}));
    assert_eq!((&report["gpu"]["complete"], &report["gpu"]["unified_memory"]), (&json!(true), &Value::Null));
    for format in ["text", "markdown", "html"] {
        let text = sandbox.render(RECORDING, format, &[]);
        assert!(text.contains("2,000 launches took") && text.contains("1,000×  plain"), "{text}");
    }
    sandbox.dbgprof(&["ticket", RECORDING, "-o", "ticket"]).succeeded();
    assert!(sandbox.read("ticket/ticket.md").contains("1,000×  plain"));
    for format in FORMATS {
        assert!(!sandbox.render(RECORDING, format, &["--anonymize"]).contains("flux"), "{format}");
    }
}

#[test]
fn a_kernels_first_launch_is_numbered_among_those_of_all_kernels() {
    let sandbox = with_stand_ins();
    run(&sandbox, &[], "--gpu-trace ./app init two two faults");
    let recording = sandbox.read(RECORDING);
    let trace = recording.lines().find(|line| line.starts_with(r#"{"gpu-trace""#)).unwrap();
    let trace: Value = serde_json::from_str(trace).unwrap();
    let kernels = trace["gpu-trace"]["kernels"].as_array().unwrap();
    assert_eq!(kernels.iter().map(|kernel| &kernel["first_launch"]).collect::<Vec<_>>(), [4001, 1, 2]);
}

#[test]
fn the_processes_of_a_run_add_to_one_trace() {
    let sandbox = with_stand_ins();
    std::fs::write(sandbox.path("job"), "./app init two & ./app init two two; wait").unwrap();
    assert_eq!(launches(&run(&sandbox, &[], "--gpu-trace sh job").1), [3000, 3000]);
}

#[test]
fn only_the_warm_up_run_is_traced_unless_an_option_says_otherwise() {
    let sandbox = with_stand_ins();
    std::fs::write(sandbox.path("job"), "echo ${CUDA_INJECTION64_PATH:+traced}. >> runs; exec ./app init two").unwrap();
    for (options, runs) in [
        ("--under gdb", "traced.\n.\n.\n"),
        ("--under gdb --no-gpu-trace", ".\n.\n.\n"),
        ("--under gdb --no-warm-up --gpu-trace", "traced.\n.\n"),
        ("-q", ".\n"),
    ] {
        let (_, report) = run(&sandbox, &[], &format!("{options} sh job"));
        assert_eq!(sandbox.read("runs"), runs, "{options}");
        assert_eq!(report["gpu"].is_object(), runs.contains("traced"), "{options}");
        std::fs::remove_file(sandbox.path("runs")).unwrap();
    }
    sandbox.run(&["--gpu-trace", "gdb", "-batch", "./app"]).exited(125).said("sees nothing under a debugger");
}

#[test]
fn kernels_beyond_the_limit_are_summed_in_one_row() {
    let launches = launches(&run(&with_stand_ins(), &[], "--gpu-trace ./app init many").1);
    assert_eq!((launches.len(), launches.iter().sum::<u64>()), (2001, 20_000));
}

#[test]
fn the_wait_for_a_kernel_with_device_debugging_is_a_finding() {
    let sandbox = with_stand_ins();
    run(&sandbox, &[], "--gpu-trace ./app init debug").0.said("(-G)").said("-lineinfo");
    let report = sandbox.report();
    let finding = report.finding("device-debug-build");
    assert!(finding.seconds <= 0.9 + 1e-6 && finding.share_of("slow") > 0.999, "{finding:?}");
}

#[test]
fn work_that_only_the_warm_up_run_does_is_no_finding() {
    let sandbox = with_stand_ins();
    std::fs::write(
        sandbox.path("job"),
        "test -e tuned && exec ./app init two; touch tuned; exec ./app init debug debug",
    )
    .unwrap();
    run(&sandbox, &[], "--under gdb sh job");
    let full_report = sandbox.render(RECORDING, "text", &["--full"]);
    assert!(full_report.contains("did other work"), "{full_report}");
    assert!(!sandbox.report().finding_ids().contains(&"device-debug-build"));
}

#[test]
fn faults_that_overlap_count_once() {
    let sandbox = with_stand_ins();
    let (_, report) = run(&sandbox, &[], "--gpu-trace ./app init faults");
    let counted = json!({
        "gpu_fault_groups": 70, "cpu_faults": 10, "fault_s": 0.8, "thrashings": 10,
        "bytes_to_gpu": 30 * 4096, "bytes_to_host": 10 * 4096, "bytes_between_gpus": 0,
    });
    assert_eq!(report["gpu"]["unified_memory"], counted);
    let report = sandbox.report();
    let finding = report.finding("page-migrations");
    assert!(finding.seconds <= 0.8 + 1e-6, "{finding:?}");
    assert!(finding.remedies[0].action.contains("cudaMemAdvise") && finding.remedies[1].action.contains("Prefetch"));

    let (finished, report) = run(&sandbox, &[("STAND_IN_HAS_NO_COUNTERS", "1")], "--gpu-trace ./app init faults");
    finished.said("CUPTI cannot count");
    assert_eq!((&report["gpu"]["unified_memory"], launches(&report)), (&Value::Null, vec![10]));
}

#[test]
fn the_programs_own_profiler_gets_cupti_whenever_it_starts() {
    let sandbox = with_stand_ins();
    for (steps, traced) in [("profile init two", vec![]), ("init two profile two", vec![1000, 1000])] {
        let (finished, report) = run(&sandbox, &[], &format!("--gpu-trace ./app {steps}"));
        assert_eq!(finished.stdout, "the program's profiler got status 0\nfinished\n");
        assert_eq!(trace_notes(&report), ["Kernel times were not measured once the program's own profiler had CUPTI."]);
        assert_eq!(launches(&report), traced);
    }
    let (finished, _) = run(&sandbox, &[], "--gpu-trace ./app init two records");
    assert_eq!(finished.stdout, "the program's profiler got its record\nfinished\n");
}

#[test]
fn a_run_that_cannot_be_traced_succeeds_and_says_why_in_one_line() {
    let sandbox = with_stand_ins();
    let check = |variables: &[(&str, &str)], program, reason| {
        let (_, report) = run(&sandbox, variables, &format!("--gpu-trace {program}"));
        let notes = trace_notes(&report);
        assert!(notes.len() == 1 && notes[0].contains(reason) && notes[0].len() <= 100, "{notes:?}");
        assert_eq!(report["gpu"]["complete"], false);
    };
    check(&[("CUDA_INJECTION64_PATH", "/a/tool/of/the/user.so")], "./app init two", "is already set");
    check(&[], "./app init two _exit", "without its exit handlers");
    let has_gpu = std::path::Path::new("/dev/nvidiactl").exists();
    check(&[], "true", if has_gpu { "CUDA never started" } else { "no NVIDIA GPU" });
    // No CUPTI that a machine can have installed is as old as this driver.
    check(&[("STAND_IN_IS_OLD", "1")], "./app init two", "no CUPTI was found");
}

#[test]
fn records_without_times_and_of_unknown_kinds_are_a_gap() {
    let (_, report) = run(&with_stand_ins(), &[], "--gpu-trace ./app init two odd");
    assert_eq!(trace_notes(&report), ["GPU times are too low: CUPTI gave no times for 3 records."]);
    assert_eq!(report["gpu"]["complete"], false);
}

#[test]
fn only_a_managed_pool_starts_the_counters_of_unified_memory() {
    let sandbox = with_stand_ins();
    let counters =
        |pool| run(&sandbox, &[], &format!("--gpu-trace ./app init {pool} two")).1["gpu"]["unified_memory"].take();
    assert!(counters("pinned-pool").is_null() && counters("managed-pool").is_object());
}
