//! A debugger behaves the same whether it is sampled or not.

use crate::support::{RECORDING, Sandbox, debuggers, installed, turns_for_milliseconds, variants};

/// Runs `script` in each debugger, unsampled and sampled, and returns the lines that must not differ.
#[track_caller]
fn assert_same_session(script: &str, program: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::with("debuggee");
    // gdb writes "[Thread ... exited]" in pieces while the program runs, and a piece can land in one of the program's lines.
    std::fs::write(sandbox.path("script"), format!("set print thread-events off\n{script}")).unwrap();
    let compared = |output: String| -> Vec<String> {
        let is_compared =
            |line: &&str| ["already hit", "seen ", "result ", "SIG"].iter().any(|part| line.contains(part));
        output.lines().filter(is_compared).map(|line| line.trim().into()).collect()
    };
    let mut lines = Vec::new();
    for debugger in debuggers() {
        let session = [&[&debugger, "-batch", "-x", "script", "--args", "./debuggee"], program].concat();
        lines = compared(sandbox.finish(sandbox.command(&debugger).args(&session[1..])).succeeded().stdout);
        // Only the ptrace sampler touches the debugger.
        for sampler in variants(["ptrace"], ["perf"]) {
            let sampled = sandbox.run_with(sampler, &[&["--rate", "2000", "--"], &session[..]].concat()).succeeded();
            assert_eq!(compared(sampled.stdout), lines, "under {debugger}");
            // Without running stacks nothing was borrowed, and nothing would have been tested.
            sandbox.assert_caught_in(";run;work;");
        }
    }
    lines
}

#[test]
fn breakpoints_are_all_counted() {
    let lines = assert_same_session(
        "break milestone\nignore 1 100000\nrun\ninfo breakpoints\n",
        &["300", &turns_for_milliseconds(0.6)],
    );
    assert!(lines.contains(&"breakpoint already hit 300 times".into()), "{lines:?}");
}

#[test]
fn breakpoints_in_several_threads_are_all_counted() {
    let lines = assert_same_session(
        "break milestone\nignore 1 100000\nrun\ninfo breakpoints\n",
        &["40", &turns_for_milliseconds(2.0), "3"],
    );
    assert!(lines.contains(&"breakpoint already hit 120 times".into()), "{lines:?}");
}

#[test]
fn system_calls_are_all_caught() {
    // Some builds of cuda-gdb know system calls only by number. 110 is getppid.
    let lines = assert_same_session(
        "catch syscall 110\nignore 1 100000\nrun\ninfo breakpoints\n",
        &["150", &turns_for_milliseconds(1.0)],
    );
    assert!(lines.contains(&"catchpoint already hit 300 times".into()), "{lines:?}");
}

#[test]
fn steps_land_where_they_should() {
    let script = "break milestone\nrun\nwhile round < 29\nstepi 30\nprintf \"seen %p\\n\", $pc\ncontinue\nend\ndelete\ncontinue\n";
    assert_eq!(assert_same_session(script, &["30", &turns_for_milliseconds(4.0)]).len(), 30);
}

#[test]
fn functions_that_the_debugger_calls_give_their_results() {
    let script =
        "break milestone\nrun\nwhile round < 29\nprintf \"seen %f\\n\", work(x)\ncontinue\nend\ndelete\ncontinue\n";
    assert_eq!(assert_same_session(script, &["30", &turns_for_milliseconds(4.0)]).len(), 30);
}

#[test]
fn leak_sanitizers_own_tracer_is_no_debugger() {
    let sandbox = Sandbox::new();
    sandbox.install("host/many_blocks.c", &["-fsanitize=address"], "many_blocks");
    // The check at the end must last long enough for the held thread to be seen.
    let is_held_seen = |count: &u32| {
        let output = sandbox.run(&["--sampler", "passive", "--rate", "2000", "./many_blocks", &count.to_string()]);
        let output = output.succeeded();
        assert_eq!(output.stdout, "ok\n");
        assert!(!output.stderr.contains("ran under") && !output.stderr.contains("by the debugger"), "{output:?}");
        sandbox.read(RECORDING).contains(r#"{"held":"#)
    };
    assert!([500_000, 1_000_000, 2_000_000, 4_000_000].iter().any(is_held_seen));
    let report = sandbox.report();
    assert_eq!(report.last_run().name, "native");
    assert_eq!(report.last_run().cost("stopped"), 0.0);
}

#[test]
#[ignore = "needs strace"]
fn strace_is_never_borrowed() {
    let sandbox = Sandbox::with("debuggee");
    let turns = turns_for_milliseconds(3.0);
    let strace = [&installed("strace"), "-o", "calls", "-e", "trace=getppid", "./debuggee", "50", &turns];
    sandbox
        .run(&[&["--sampler", "ptrace", "--rate", "2000", "--"], &strace[..]].concat())
        .succeeded()
        .said("under strace");
    let calls = std::fs::read_to_string(sandbox.path("calls")).unwrap();
    assert_eq!((calls.matches("getppid()").count(), calls.matches("SIG").count()), (50, 0), "{calls}");
    assert!(sandbox.report().has_note("no-running-stacks"));
}
