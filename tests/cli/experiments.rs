//! Several runs: repeats, remedies, and runs that never finish.

use crate::support::{DBGPROF, Finished, RECORDING, Run, Sandbox, cuda_gdb, fixture, wait_until, with_enough_work};
use std::net::TcpListener;

/// `--duration` includes the debugger's start. cuda-gdb starts ten times faster than a gdb that finds libc's debug info.
fn run_with_slow_breakpoint(sandbox: &Sandbox, options: &[&str]) -> Finished {
    sandbox.run(&[&["--under", &cuda_gdb(), "--ex", "break update_cell if cell < 0"], options].concat())
}

#[test]
fn repeats_take_turns_and_each_is_prepared() {
    let sandbox = Sandbox::new();
    let program = "cat input; rm input; grep -q 'TracerPid:.0$' /proc/$$/status && echo alone || echo debugged";
    let options = ["--sampler", "passive", "--repeat", "3", "--prepare", "echo fresh > input", "--under", "gdb"];
    let output = sandbox.run(&[&options[..], &["sh", "-c", program]].concat()).succeeded().said("7 times");
    assert_eq!(output.stdout, "fresh\nalone\nfresh\ndebugged\n".repeat(3));
    let ids: Vec<_> = sandbox.report().runs.into_iter().map(|run| run.id).collect();
    assert_eq!(ids, ["native-1", "debugged-1", "native-2", "debugged-2", "native-3", "debugged-3"]);
}

#[test]
fn a_cold_first_run_is_not_blamed_on_the_debugger() {
    let sandbox = Sandbox::new();
    // The first debugged run, which is the second of all, fills a cache.
    let program = "echo >> runs; test $(wc -l < runs) = 2 && sleep 2.5; sleep 0.2";
    sandbox
        .run(&["--no-warm-up", "--repeat", "3", "--under", "gdb", "sh", "-c", program])
        .succeeded()
        .said("is left out")
        .said("range");
    let report = sandbox.report();
    let time_of = |run: &Run| run.wall_s - run.cost("startup");
    let fastest_alone = report.runs.iter().filter(|run| run.name == "native").map(time_of).reduce(f64::min).unwrap();
    assert!(report.has_note("cold-first-run"), "{report:#?}");
    assert!(report.slowdown.as_ref().unwrap().ratio * fastest_alone < time_of(&report.runs[1]) / 2.0, "{report:#?}");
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
#[ignore = "needs cuda-gdb"]
fn a_run_that_would_take_hours_is_compared_per_unit_of_progress() {
    let sandbox = Sandbox::with_cause("timesteps");
    let options =
        ["--duration", "1500ms", "--progress", "^step [0-9]+$", "env", "CELLS=100", "./timesteps", "100000000"];
    let output =
        run_with_slow_breakpoint(&sandbox, &options).succeeded().said("a unit of progress takes").said("added");
    let report = sandbox.report();
    let (slowdown, units) =
        (report.slowdown.as_ref().unwrap(), report.runs.iter().map(|run| run.progress_units.unwrap()));
    assert_eq!(slowdown.basis, "measured");
    // Both runs last equally long, so only their progress can give this ratio. A breakpoint hit costs a hundred times
    // as much as a cell, and a busy machine slows both runs.
    assert!(slowdown.ratio > 5.0, "{report:#?}");
    let [alone, debugged] = [0, 1]
        .map(|index| &report.runs[index])
        .map(|run| (run.wall_s - run.cost("startup")) / run.progress_units.unwrap() as f64);
    assert!(
        (0.2..5.0).contains(&(slowdown.ratio / (debugged / alone))),
        "{alone} and {debugged} s a unit: {report:#?}"
    );
    assert!(
        report.finding("breakpoint").r#where.as_ref().unwrap().starts_with("update_cell at timesteps.c:"),
        "{report:#?}"
    );
    // The lines that are still in its buffer when a run is ended count too, and a buffer holds fewer than a thousand.
    assert!(units.clone().all(|units| units > 1) && units.sum::<usize>() <= output.stdout.lines().count() + 2 * 1000);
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
fn with_progress_the_program_has_the_same_kinds_of_streams_as_alone() {
    let sandbox = Sandbox::new();
    let kinds = "sh -c 'test -t 1 || test -t 2 || stat -L -c %F /proc/$$/fd/1; echo second >&2; echo third'";
    for redirection in ["> out 2>&1", "2>&1 | cat > out"] {
        sandbox.shell(&format!("{kinds} {redirection}; mv out alone")).succeeded();
        let run = format!("\"$DBGPROF\" run -q -o {RECORDING} --progress d {kinds} {redirection}");
        sandbox.shell(&run).succeeded();
        assert_eq!(sandbox.read("out"), sandbox.read("alone"));
        assert!(sandbox.read(RECORDING).contains(r#""units":2"#));
    }
}

#[test]
fn progress_is_seen_in_lines_that_the_program_holds_back() {
    let sandbox = Sandbox::with("slow_lines");
    let python = "python3 -c 'import time\nwhile True: print(\"line\"); time.sleep(0.1)'";
    for (program, redirection) in [("./slow_lines", "> out"), ("./slow_lines", "| cat > out"), (python, "| cat > out")]
    {
        let _ = std::fs::remove_file(sandbox.path(RECORDING));
        let run = format!(
            "env -u PYTHONUNBUFFERED \"$DBGPROF\" run -q -o {RECORDING} --progress '^line' {program} {redirection}"
        );
        let _job = sandbox.start(sandbox.command("sh").args(["-c", &run]));
        wait_until("lines are counted", || {
            sandbox.dbgprof(&["report", RECORDING]).code == Some(0)
                && sandbox.report().last_run().progress_units > Some(2)
        });
        // The C program's buffer takes a minute to fill.
        assert!(program == python || sandbox.read("out").is_empty());
    }
}

#[test]
fn with_progress_python_keeps_its_buffered_writer_its_path_and_its_own_customization() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir own; echo 'MARK = 7' > own/sitecustomize.py").succeeded();
    let python = "python3 -c 'import sys, sitecustomize; print(sitecustomize.MARK, type(sys.stdout.buffer), sys.path)'";
    let environment = "env -u PYTHONUNBUFFERED PYTHONPATH=own";
    let run =
        sandbox.shell(&format!("{environment} \"$DBGPROF\" run -q -o {RECORDING} --progress 7 {python}")).succeeded();
    assert_eq!(
        (run.stdout, run.stderr),
        (sandbox.shell(&format!("{environment} {python}")).succeeded().stdout, String::new())
    );
}

#[test]
fn a_reader_that_does_not_read_keeps_no_signal_from_ending_dbgprof() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkfifo unread").succeeded();
    // This is more than the pipe holds, and less than it and the copier do.
    let program = "sh -c 'head -c 100000 /dev/zero; touch written'";
    let run = format!("exec \"$DBGPROF\" run -q -o {RECORDING} --progress x {program} 1<> unread");
    let mut job = sandbox.start(sandbox.command("sh").args(["-c", &run]));
    wait_until("the program has written", || sandbox.path("written").exists());
    job.signal(nix::sys::signal::Signal::SIGTERM);
    assert!(job.finish().code.is_some());
}

#[test]
fn with_progress_the_output_still_arrives_after_dbgprof_was_killed() {
    let sandbox = Sandbox::new();
    let program = "sh -c 'echo before; kill -KILL $PPID; while test -e /proc/$PPID; do sleep 0.01; done; echo after'";
    let finished = sandbox.shell(&format!("\"$DBGPROF\" run -q -o {RECORDING} --progress e {program} | cat"));
    assert_eq!(finished.stdout, "before\nafter\n");
}

#[test]
#[ignore = "needs cuda-gdb"]
fn a_pattern_that_matches_nothing_is_pointed_out() {
    let sandbox = Sandbox::with_cause("timesteps");
    let options = ["--duration", "1s", "--progress", "iteration", "./timesteps", "100000000"];
    run_with_slow_breakpoint(&sandbox, &options).succeeded().said("Fewer than two lines matched");
    assert_eq!(sandbox.report().slowdown.unwrap().basis, "estimated");
}

#[test]
fn the_delay_is_unsampled_and_the_duration_follows_it() {
    let sandbox = Sandbox::with("phases");
    sandbox.run(&["--delay", "500ms", "--duration", "500ms", "./phases", "1000", "0", "0"]).succeeded();
    let report = sandbox.report();
    assert!(
        report.last_run().cost("unsampled") >= 0.49
            && report.last_run().wall_s >= 1.0
            && report.last_run().cost("own") > 0.0
    );
}

#[test]
fn a_setting_is_tried_on_the_debugger_and_no_init_file_is_changed() {
    const INIT_FILE: &str = "set debuginfod enabled on\n";
    // The server never answers, which holds gdb up for the same time on an idle and on a busy machine.
    let (sandbox, server) = (Sandbox::with_cause("reopen_plugin"), TcpListener::bind("127.0.0.1:0").unwrap());
    sandbox.install("host/hot_library.c", &["-shared", "-fPIC", "-s"], "libhot.so");
    std::fs::write(sandbox.path(".gdbinit"), INIT_FILE).unwrap();
    let mut command = sandbox.command(DBGPROF);
    command.env("DEBUGINFOD_URLS", format!("http://{}", server.local_addr().unwrap()));
    command.envs([("DEBUGINFOD_TIMEOUT", "1"), ("DEBUGINFOD_RETRY_LIMIT", "0"), ("no_proxy", "127.0.0.1")]);
    command.args(["run", "-o", RECORDING, "--try-remedies", "--under", "gdb", "./reopen_plugin", "1"]);
    sandbox.finish(&command).succeeded().said("to do without the servers — measured:");

    let recording = sandbox.read(RECORDING);
    let (earlier_runs, trial) = recording.rsplit_once("\n{\"run\":").unwrap();
    assert!(earlier_runs.contains(r#"currently set to \"on\""#) && trial.contains(r#"currently set to \"off\""#));
    let report = sandbox.report();
    let speedup = report.finding("debuginfod").remedies[0].speedup.unwrap();
    assert!((speedup / (report.runs[1].wall_s / report.runs[2].wall_s) - 1.0).abs() < 0.01, "{report:#?}");
    assert_eq!(sandbox.read(".gdbinit"), INIT_FILE);
}

#[test]
#[ignore = "page faults are a finding only while the program gets a CPU; `scripts/soak heavy` runs it"]
fn heavy_a_variable_is_tried_on_the_program_and_no_file_is_changed() {
    let sandbox = Sandbox::with_cause("trim_heap");
    let output = with_enough_work(500, |amount| {
        let show = format!("echo \"[$GLIBC_TUNABLES]\"; exec ./trim_heap {amount}");
        let output = sandbox.run(&["--no-warm-up", "--try-remedies", "--under", "gdb", "sh", "-c", &show]).succeeded();
        (output, sandbox.report().runs[0].wall_s)
    });
    let output = output.said("measured:");
    let seen: Vec<_> = output.stdout.lines().collect();
    assert!(
        seen[..2] == ["[]", "[]"] && seen[2].contains("trim_threshold") && seen[2].contains("mmap_threshold"),
        "{seen:?}"
    );
    let report = sandbox.report();
    // The remedy removes the cause, and the speedup is that of these two runs.
    let faults: Vec<_> = sandbox.recorded_runs().iter().map(|run| run.page_faults).collect();
    assert!(faults.len() == 3 && faults[1] > 100_000 && faults[2] < faults[1] / 10, "{faults:?}");
    let [plain, remedied] = [1, 2].map(|index| report.runs[index].wall_s - report.runs[index].cost("startup"));
    let speedup = report.finding("page-faults").remedies[0].speedup.unwrap();
    assert!((speedup / (plain / remedied) - 1.0).abs() < 0.01, "{report:#?}");
    assert_eq!(sandbox.shell("ls -A").stdout, format!("{RECORDING}\ntrim_heap\n"));
}

fn summary(recording: &str) -> (Option<f64>, String) {
    let (sandbox, recording) = (Sandbox::new(), fixture(recording));
    let remedies = sandbox.report_of(&recording).findings.into_iter().flat_map(|finding| finding.remedies);
    (remedies.filter_map(|remedy| remedy.speedup).next(), sandbox.dbgprof(&["report", &recording]).stdout)
}

#[test]
fn a_remedy_that_helped_ends_the_summary_as_lines_for_the_init_file() {
    let (speedup, text) = summary("remedies/api-errors.dbgprof");
    assert!(speedup.unwrap() > 10.0);
    assert!(text.ends_with("~/.cuda-gdbinit:\n  set cuda api_failures hide\n  set cuda driver_logs off\n"), "{text}");
    let (speedup, text) = summary("remedies/heap-trimming.dbgprof");
    assert!(speedup.unwrap() > 2.0 && text.contains("~/.gdbinit:\n  set environment GLIBC_TUNABLES="), "{text}");
}

#[test]
fn a_remedy_without_effect_is_called_so() {
    let (_, text) = summary("remedies/without-effect.dbgprof");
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

#[test]
fn the_remedies_for_loading_follow_from_what_the_program_loads() {
    const SKIP: &str = "set auto-solib-add off";
    let expected: [(&str, &str, &[&str]); 10] = [
        ("libraries/pytorch", "symbol-loading", &[SKIP]),
        ("causes/host/wide-library", "symbol-loading", &[SKIP, "gdb-add-index"]),
        ("remedies/linked-library", "symbol-loading", &[SKIP, "gdb-add-index"]),
        ("causes/host/wide-program", "symbol-loading", &["gdb-add-index"]),
        ("libraries/cupy", "library-loads", &["`cuda-gdb -p PID`", SKIP]),
        ("causes/host/many-plugins", "library-loads", &["`cuda-gdb -p PID`", SKIP]),
        ("causes/host/reopen-plugin", "library-loads", &["keep it open"]),
        ("causes/gpu/dlopen", "library-loads", &["keep it open", "`cuda-gdb -p PID`", SKIP]),
        ("causes/gpu/many-libraries", "module-loads", &["`cuda-gdb -p PID`"]),
        ("causes/gpu/reload-module", "module-loads", &["once and keep it"]),
    ];
    for (name, id, parts) in expected {
        let report = Sandbox::new().report_of(&fixture(&format!("{name}.dbgprof")));
        let actions: Vec<_> = report.finding(id).remedies.iter().map(|remedy| &remedy.action).collect();
        let fits =
            actions.len() == parts.len() && actions.iter().zip(parts).all(|(action, part)| action.contains(part));
        assert!(fits, "{name}: {actions:#?}");
    }
}
