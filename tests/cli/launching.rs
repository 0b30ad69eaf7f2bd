//! What the program is given, and what comes back from it.

use crate::support::{DBGPROF, RECORDING, Sandbox, both_debuggers, debuggers};
use serde_json::json;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[test]
#[ignore = "needs cuda-gdb"]
fn dbgprof_exits_as_the_program_did() {
    let sandbox = Sandbox::new();
    let [gdb, cuda_gdb] = both_debuggers();
    for under in [&[][..], &["--under", &gdb], &["--under", &cuda_gdb]] {
        let run = |script| sandbox.run(&[under, &["sh", "-c", script]].concat());
        run("exit 3").exited(3).said("exited with status 3");
        assert_eq!(sandbox.report().last_run().exit, json!({"code": 3, "signal": null}));
        run("kill -SEGV $$").exited(139).said("was ended by SIGSEGV");
        assert_eq!(sandbox.report().last_run().exit, json!({"code": null, "signal": 11}));
        run("").succeeded();
    }
}

#[test]
fn a_program_too_short_for_a_sample_gets_a_plain_summary() {
    let sandbox = Sandbox::new();
    // On a busy machine even `true` may live to see a tick.
    let summary = sandbox.run(&["--rate", "1", "true"]).succeeded().stderr;
    assert!(summary.contains("No samples") || summary.contains("Too few samples"), "{summary}");
    assert!(!summary.contains("NaN") && sandbox.report().findings.is_empty());
}

#[test]
fn the_program_keeps_its_streams_and_a_file_is_rewound() {
    let sandbox = Sandbox::new();
    for debugger in debuggers() {
        let run = format!("\"$DBGPROF\" run -q --under {debugger} sh -c 'cat; echo error >&2'");
        let output =
            sandbox.shell(&format!("printf 'skipped\\ninput\\n' > file; {{ read line; {run}; }} < file")).succeeded();
        assert_eq!((&*output.stdout, &*output.stderr), ("input\ninput\n", "error\nerror\n"));
    }
}

#[test]
fn arguments_environment_and_descriptors_are_the_same_under_a_debugger() {
    let sandbox = Sandbox::new();
    let show = r#"printf '[%s]' "$@" | od -c; env | grep -E '^(SHELL|LINES|COLUMNS)='; ls /proc/$$/fd; grep SigBlk /proc/self/status"#;
    let arguments = [&b""[..], b"a b", b"'\"$HOME*;", b"\n", b"\xff", b"--quiet"].map(OsStr::from_bytes);
    for debugger in debuggers() {
        let mut command = sandbox.command(DBGPROF);
        command
            .env("SHELL", "/no/such/shell")
            .args(["run", "--under", &debugger, "sh", "-c", show, "sh"])
            .args(arguments);
        let output = sandbox.finish(&command).succeeded().stdout;
        let (alone, debugged) = output.split_at(output.len() / 2);
        assert!(alone == debugged && alone.contains("377"), "{output}");
    }
}

#[test]
fn children_and_what_a_wrapper_script_becomes_are_sampled() {
    let sandbox = Sandbox::with("phases");
    sandbox
        .shell("printf '#!/bin/sh\\n./phases 0.15 0 0\\nexec ./phases 0 0 0.15\\n' > wrapper; chmod +x wrapper")
        .succeeded();
    for under in [&[][..], &["--under", "gdb"]] {
        sandbox.run(&[under, &["./wrapper"]].concat()).succeeded();
        let folded = sandbox.folded();
        assert!(folded.seconds_in(";compute;") > 0.07 && folded.seconds_in(";churn;") > 0.07, "{folded:#?}");
    }
}

#[test]
fn the_users_init_file_applies_and_the_first_breakpoint_is_theirs() {
    let sandbox = Sandbox::with("debuggee");
    std::fs::write(sandbox.path(".gdbinit"), "echo from the init file\\n").unwrap();
    let output = sandbox.run(&["--under", "gdb", "--ex", "break milestone", "./debuggee", "3", "1"]).succeeded();
    assert_eq!(output.stdout.matches("result").count(), 2);
    assert_eq!(output.said("from the init file").stderr.matches("Breakpoint 1, milestone").count(), 3);
}

#[test]
fn a_debugger_that_gives_up_is_dbgprofs_failure() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--under", "gdb", "--ex", "quit", "true"]).exited(125).said("gdb did not run the program to its end");
}

#[test]
fn recordings_get_their_own_names() {
    let sandbox = Sandbox::new();
    let script = "echo precious > true-$$.dbgprof; echo $$; exec \"$DBGPROF\" run true";
    let output = sandbox.shell(script).succeeded();
    let pid = output.stdout.trim().to_owned();
    output.said(&format!("Saved to true-{pid}-2.dbgprof"));
    assert_eq!(std::fs::read_to_string(sandbox.path(format!("true-{pid}.dbgprof"))).unwrap(), "precious\n");
    let pid = sandbox.shell("echo $$; PMI_RANK=6 exec \"$DBGPROF\" run -o r%r-%p true").succeeded().stdout;
    assert!(sandbox.path(format!("r6-{}", pid.trim())).exists());
    sandbox.dbgprof(&["run", "-o", "/dev/null", "true"]).succeeded().said("true ran for");
    assert!(!sandbox.path(RECORDING).exists());
}

#[test]
fn an_ignored_sigpipe_stays_ignored_in_any_language_of_the_debugger() {
    const SIGPIPE: u64 = 1 << 12;
    let show = "grep SigIgn /proc/self/status";
    let script = format!("trap '' PIPE; {show}; \"$DBGPROF\" run -q --under gdb --ex 'set language pascal' {show}");
    let output = Sandbox::new().shell(&script).succeeded().stdout;
    assert_eq!(
        output.lines().filter(|line| u64::from_str_radix(&line[8..], 16).unwrap() & SIGPIPE != 0).count(),
        3,
        "{output}"
    );
}

#[test]
fn a_signal_to_the_whole_job_is_the_programs() {
    Sandbox::new().run(&["sh", "-c", "trap 'exit 3' USR1; kill -USR1 0; exit 4"]).exited(3).said("Saved to");
}
