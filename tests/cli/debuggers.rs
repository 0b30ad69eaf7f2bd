//! A debugger behaves the same whether it is sampled or not.

use crate::support::{SAMPLERS, Sandbox, debuggers, installed};

/// Runs `script` in each debugger, unsampled and sampled, and returns the lines that must not differ.
#[track_caller]
fn assert_same_session(script: &str, program: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::with("debuggee");
    std::fs::write(sandbox.path("script"), script).unwrap();
    let telling = |output: String| -> Vec<String> {
        let is_telling =
            |line: &&str| ["already hit", "seen ", "result ", "SIG"].iter().any(|part| line.contains(part));
        output.lines().filter(is_telling).map(|line| line.trim().into()).collect()
    };
    let mut lines = Vec::new();
    for debugger in debuggers() {
        let session = [&[&debugger, "-batch", "-x", "script", "--args", "./debuggee"], program].concat();
        lines = telling(sandbox.finish(sandbox.command(&debugger).args(&session[1..])).succeeded().stdout);
        for sampler in SAMPLERS.iter().filter(|&&sampler| sampler == "ptrace" || debugger.ends_with("/gdb")) {
            let sampled = sandbox.run_with(sampler, &[&["--rate", "2000", "--"], &session[..]].concat()).succeeded();
            assert_eq!(telling(sampled.stdout), lines, "under {debugger}");
            // Without running stacks nothing was borrowed, and nothing would have been tested.
            assert!(sandbox.folded().seconds_in(";run;work;") > 0.0, "no running stack under {debugger}");
        }
    }
    lines
}

#[test]
fn breakpoints_are_all_counted() {
    let lines = assert_same_session("break milestone\nignore 1 100000\nrun\ninfo breakpoints\n", &["1500", "200000"]);
    assert!(lines.contains(&"breakpoint already hit 1500 times".into()), "{lines:?}");
}

#[test]
fn breakpoints_in_several_threads_are_all_counted() {
    let lines =
        assert_same_session("break milestone\nignore 1 100000\nrun\ninfo breakpoints\n", &["200", "1000000", "3"]);
    assert!(lines.contains(&"breakpoint already hit 600 times".into()), "{lines:?}");
}

#[test]
fn system_calls_are_all_caught() {
    // By number, which is all that some builds of cuda-gdb know: 110 is getppid.
    let lines = assert_same_session("catch syscall 110\nignore 1 100000\nrun\ninfo breakpoints\n", &["600", "400000"]);
    assert!(lines.contains(&"catchpoint already hit 1200 times".into()), "{lines:?}");
}

#[test]
fn steps_land_where_they_should() {
    let script = "break milestone\nrun\nwhile round < 99\nstepi 30\nprintf \"seen %p\\n\", $pc\ncontinue\nend\ndelete\ncontinue\n";
    assert_eq!(assert_same_session(script, &["100", "2000000"]).len(), 100);
}

#[test]
fn functions_that_the_debugger_calls_give_their_results() {
    let script =
        "break milestone\nrun\nwhile round < 99\nprintf \"seen %f\\n\", work(x)\ncontinue\nend\ndelete\ncontinue\n";
    assert_eq!(assert_same_session(script, &["100", "2000000"]).len(), 100);
}

#[test]
fn strace_is_never_borrowed() {
    let sandbox = Sandbox::with("debuggee");
    let strace = [&installed("strace"), "-o", "calls", "-e", "trace=getppid", "./debuggee", "200", "1000000"];
    sandbox
        .run(&[&["--sampler", "ptrace", "--rate", "2000", "--"], &strace[..]].concat())
        .succeeded()
        .said("under strace");
    let calls = std::fs::read_to_string(sandbox.path("calls")).unwrap();
    assert_eq!((calls.matches("getppid()").count(), calls.matches("SIG").count()), (200, 0), "{calls}");
    assert!(sandbox.report().has_note("no-running-stacks"));
}
