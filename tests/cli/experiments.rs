//! Several runs: repeats, remedies, and runs that never finish.

use crate::support::{RECORDING, Sandbox, fixture};

const SLOW: [&str; 4] = ["--under", "gdb", "--ex", "break update_cell if cell < 0"];

#[test]
fn repeats_take_turns_and_each_is_prepared() {
    let sandbox = Sandbox::new();
    let program = "cat input; rm input; grep -q 'TracerPid:.0$' /proc/$$/status && echo alone || echo debugged";
    let options = ["--sampler", "passive", "--repeat", "3", "--prepare", "echo fresh > input", "--under", "gdb"];
    let output = sandbox.run(&[&options[..], &["sh", "-c", program]].concat()).succeeded().said("6 times");
    assert_eq!(output.stdout, "fresh\nalone\nfresh\ndebugged\n".repeat(3));
    let ids: Vec<_> = sandbox.report().runs.into_iter().map(|run| run.id).collect();
    assert_eq!(ids, ["native-1", "debugged-1", "native-2", "debugged-2", "native-3", "debugged-3"]);
}

#[test]
fn a_cold_first_run_is_not_blamed_on_the_debugger() {
    let sandbox = Sandbox::new();
    // The first debugged run, which is the second of all, fills a cache.
    let program = "echo >> runs; test $(wc -l < runs) = 2 && sleep 6; sleep 0.5";
    sandbox
        .run(&["--repeat", "3", "--under", "gdb", "sh", "-c", program])
        .succeeded()
        .said("is left out")
        .said("range");
    let report = sandbox.report();
    assert!(report.slowdown.as_ref().unwrap().ratio * report.runs[0].wall_s < 6.0, "{report:#?}");
}

#[test]
fn a_failing_prepare_command_keeps_the_runs_before_it() {
    let sandbox = Sandbox::new();
    let output = sandbox.run(&["--repeat", "2", "--prepare", "mkdir once", "true"]).exited(125);
    output.said("the --prepare command exited with status 1").said("Saved to");
    assert_eq!(sandbox.report().runs.len(), 1);
}

#[test]
fn a_run_that_cannot_start_is_not_recorded() {
    let sandbox = Sandbox::new();
    sandbox.shell("printf '#!/bin/sh\\nrm once\\n' > once; chmod +x once").succeeded();
    sandbox.run(&["--repeat", "2", "--progress", "step", "./once"]).exited(127).said("Saved to");
    let report = sandbox.report();
    assert!(report.runs.len() == 1 && !report.last_run().cut, "{report:#?}");
}

#[test]
fn a_run_that_would_take_hours_is_compared_per_unit_of_progress() {
    let sandbox = Sandbox::with_cause("timesteps");
    let options = ["--duration", "8s", "--progress", "^step [0-9]+$", "env", "CELLS=100", "./timesteps", "100000000"];
    let output =
        sandbox.run(&[&SLOW[..], &options].concat()).succeeded().said("a unit of progress takes").said("added");
    let report = sandbox.report();
    let (slowdown, units) =
        (report.slowdown.as_ref().unwrap(), report.runs.iter().map(|run| run.progress_units.unwrap()));
    assert!(
        slowdown.basis == "measured" && slowdown.ratio > 1.0 && report.finding_ids().contains(&"breakpoint"),
        "{report:#?}"
    );
    // Lines that come while the program is being ended are passed on, and not counted.
    assert!(units.clone().all(|units| units > 1) && units.sum::<usize>() <= output.stdout.lines().count());
    assert!(output.stdout.starts_with("step 0\nstep 1\n"));
}

#[test]
fn progress_changes_no_byte_and_keeps_the_streams_apart() {
    let sandbox = Sandbox::new();
    let output = sandbox
        .run(&["-q", "--progress", "tick", "sh", "-c", r"printf 'tick\r\ntock\t\ntick\rtick'; echo tick >&2"])
        .succeeded();
    assert_eq!((&*output.stdout, &*output.stderr), ("tick\r\ntock\t\ntick\rtick", "tick\n"));
}

#[test]
fn a_pattern_that_matches_nothing_is_pointed_out() {
    let sandbox = Sandbox::with_cause("timesteps");
    let options = ["--duration", "1s", "--progress", "iteration", "./timesteps", "100000000"];
    sandbox.run(&[&SLOW[..], &options].concat()).succeeded().said("Fewer than two lines matched");
    assert_eq!(sandbox.report().slowdown.unwrap().basis, "estimated");
}

#[test]
fn the_delay_is_unsampled_and_the_duration_follows_it() {
    let sandbox = Sandbox::with("phases");
    sandbox.run(&["--delay", "1s", "--duration", "1s", "./phases", "1000", "0", "0"]).succeeded();
    let report = sandbox.report();
    assert!(
        report.last_run().cost("unsampled") >= 0.99
            && report.last_run().wall_s >= 2.0
            && report.last_run().cost("own") > 0.0
    );
}

#[test]
fn a_remedy_is_tried_on_the_program_and_no_file_is_changed() {
    let sandbox = Sandbox::with_cause("trim_heap");
    let show = "echo \"[$GLIBC_TUNABLES]\"; exec ./trim_heap 1000";
    let output = sandbox.run(&["--try-remedies", "--under", "gdb", "sh", "-c", show]).succeeded().said("measured:");
    let seen: Vec<_> = output.stdout.lines().collect();
    assert!(
        seen[..2] == ["[]", "[]"] && seen[2].contains("trim_threshold") && seen[2].contains("mmap_threshold"),
        "{seen:?}"
    );
    let report = sandbox.report();
    assert!(report.findings.iter().find(|finding| finding.id == "page-faults").unwrap().remedies[0].speedup.is_some());
    assert_eq!(sandbox.shell("ls -A").stdout, format!("{RECORDING}\ntrim_heap\n"));
}

fn summary(recording: &str) -> (Option<f64>, String) {
    let (sandbox, recording) = (Sandbox::new(), fixture(recording));
    let remedies = sandbox.report_of(&recording).findings.into_iter().flat_map(|finding| finding.remedies);
    (remedies.filter_map(|remedy| remedy.speedup).next(), sandbox.dbgprof(&["report", &recording]).stdout)
}

#[test]
fn a_remedy_that_helped_ends_the_summary_as_lines_for_the_init_file() {
    let (speedup, text) = summary("remedy-api-errors.dbgprof");
    assert!(speedup.unwrap() > 10.0);
    assert!(text.ends_with("~/.cuda-gdbinit:\n  set cuda api_failures hide\n  set cuda driver_logs off\n"), "{text}");
    let (speedup, text) = summary("remedy-heap-trimming.dbgprof");
    assert!(speedup.unwrap() > 2.0 && text.contains("~/.gdbinit:\n  set environment GLIBC_TUNABLES="), "{text}");
}

#[test]
fn a_remedy_without_effect_is_called_so() {
    let (_, text) = summary("remedy-without-effect.dbgprof");
    assert!(text.contains("measured: no effect") && text.ends_with("No remedy that was tried helped.\n"), "{text}");
}

#[test]
fn a_debuggers_start_is_told_from_the_delay() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--delay", "1h", "--under", "gdb", "sleep", "0.3"]).succeeded();
    let report = sandbox.report();
    assert!(report.last_run().cost("startup") > 0.0 && report.last_run().cost("unsampled") > 0.0, "{report:#?}");
}

#[test]
fn runs_that_fail_for_want_of_preparation_are_not_the_median() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--repeat", "3", "sh", "-c", "mkdir once && sleep 0.3"]).exited(1).said("need --prepare");
    assert!(!sandbox.report().has_note("cold-first-run"));
}
