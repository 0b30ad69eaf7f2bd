//! What cannot work gets one clear message before anything runs.

use crate::support::Sandbox;

#[track_caller]
fn assert_refused(command: &str, code: i32, words: &str) {
    let sandbox = Sandbox::new();
    sandbox
        .shell(
            "printf '#!/bin/sh\\ntouch ran\\n' > app; cp app plain; echo '#!/no/python' > orphan; chmod +x app orphan",
        )
        .succeeded();
    let output = sandbox.shell(&command.replace("dbgprof", "\"$DBGPROF\"")).exited(code).said(words);
    let messages = output
        .stderr
        .lines()
        .filter(|line| line.starts_with("dbgprof:") || line.starts_with("error: ") && !line.contains("unclosed"));
    assert_eq!((messages.count(), &*output.stdout), (1, ""), "{}", output.stderr);
    assert_eq!(sandbox.shell("ls").stdout, "app\norphan\nplain\n", "something ran, or was left behind");
}

#[test]
fn a_program_that_cannot_be_started() {
    assert_refused("dbgprof run ./missing", 127, "cannot run ./missing: there is no such file");
    assert_refused("dbgprof run --under gdb app", 127, "write ./app");
    assert_refused("dbgprof run ./orphan", 127, "its interpreter \"/no/python\" is missing");
    assert_refused("dbgprof run ./plain", 126, "chmod +x");
    assert_refused("dbgprof run /", 126, "not a regular file");
}

#[test]
fn a_debugger_that_is_missing_or_is_none() {
    assert_refused("dbgprof run --under no-such-gdb ./app", 125, "cannot find the debugger no-such-gdb on PATH");
    assert_refused("dbgprof run --under ./plain ./app", 125, "not an executable file");
    assert_refused("dbgprof run --under cat ./app", 125, "is no working gdb, cuda-gdb or compute-sanitizer");
}

#[test]
fn a_bad_option() {
    assert_refused("dbgprof run --rate 0 ./app", 125, "from 1 to 10000");
    assert_refused("dbgprof run --duration soon ./app", 125, "such as 10, 10s, 500ms");
    assert_refused("dbgprof run --sampler magic ./app", 125, "auto, perf, ptrace, passive");
    assert_refused("dbgprof run --ex 'break main' ./app", 125, "--under");
    assert_refused("dbgprof run --udner gdb ./app", 125, "--under");
    assert_refused("dbgprof run --debug-dir nowhere ./app", 125, "nowhere is not a directory");
    assert_refused("dbgprof run --repeat 0 ./app", 125, "from 1 to 1000");
    assert_refused("dbgprof run --progress 'step (' ./app", 125, "--progress");
    assert_refused("dbgprof run --prepare false ./app", 125, "--prepare command exited with status 1");
    assert_refused("dbgprof run", 125, "PROGRAM");
}

#[test]
fn an_output_that_cannot_be_written() {
    assert_refused("dbgprof run -o no/such/file ./app", 125, "cannot write the recording to no/such/file");
    assert_refused("dbgprof run -o . ./app", 125, "cannot write the recording to .");
    assert_refused("dbgprof run -o /dev/full ./app", 125, "No space left");
    assert_refused("dbgprof run -o app ./app", 125, "would overwrite app");
}

#[test]
fn a_program_that_cannot_run_twice() {
    assert_refused("echo input | dbgprof run --under gdb ./app", 125, "redirect it from a file");
    assert_refused("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 dbgprof run --under gdb ./app", 125, "SLURM_PROCID is set");
    assert_refused("RANK=0 WORLD_SIZE=2 dbgprof run --repeat 2 ./app", 125, "(RANK is set");
}

#[test]
fn a_file_that_is_no_recording() {
    assert_refused("dbgprof report app", 125, "it is not a");
    assert_refused("dbgprof report missing", 125, "cannot read missing");
}
