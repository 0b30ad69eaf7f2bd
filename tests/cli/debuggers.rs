//! A debugger behaves the same whether it is sampled or not.

use crate::support::{Sandbox, debuggers, installed, variants};

/// Runs `script` in each debugger, unsampled and sampled, and returns the lines that must not differ.
#[track_caller]
fn assert_same_session(script: &str, program: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::with("debuggee");
    std::fs::write(sandbox.path("script"), script).unwrap();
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
    let lines = assert_same_session("break milestone\nignore 1 100000\nrun\ninfo breakpoints\n", &["300", "200000"]);
    assert!(lines.contains(&"breakpoint already hit 300 times".into()), "{lines:?}");
}

#[test]
fn breakpoints_in_several_threads_are_all_counted() {
    let lines =
        assert_same_session("break milestone\nignore 1 100000\nrun\ninfo breakpoints\n", &["40", "1000000", "3"]);
    assert!(lines.contains(&"breakpoint already hit 120 times".into()), "{lines:?}");
}

#[test]
fn system_calls_are_all_caught() {
    // Some builds of cuda-gdb know system calls only by number. 110 is getppid.
    let lines = assert_same_session("catch syscall 110\nignore 1 100000\nrun\ninfo breakpoints\n", &["150", "400000"]);
    assert!(lines.contains(&"catchpoint already hit 300 times".into()), "{lines:?}");
}

#[test]
fn steps_land_where_they_should() {
    let script = "break milestone\nrun\nwhile round < 29\nstepi 30\nprintf \"seen %p\\n\", $pc\ncontinue\nend\ndelete\ncontinue\n";
    assert_eq!(assert_same_session(script, &["30", "2000000"]).len(), 30);
}

#[test]
fn functions_that_the_debugger_calls_give_their_results() {
    let script =
        "break milestone\nrun\nwhile round < 29\nprintf \"seen %f\\n\", work(x)\ncontinue\nend\ndelete\ncontinue\n";
    assert_eq!(assert_same_session(script, &["30", "2000000"]).len(), 30);
}

#[test]
fn strace_is_never_borrowed() {
    let sandbox = Sandbox::with("debuggee");
    let strace = [&installed("strace"), "-o", "calls", "-e", "trace=getppid", "./debuggee", "50", "1000000"];
    sandbox
        .run(&[&["--sampler", "ptrace", "--rate", "2000", "--"], &strace[..]].concat())
        .succeeded()
        .said("under strace");
    let calls = std::fs::read_to_string(sandbox.path("calls")).unwrap();
    assert_eq!((calls.matches("getppid()").count(), calls.matches("SIG").count()), (50, 0), "{calls}");
    assert!(sandbox.report().has_note("no-running-stacks"));
}
