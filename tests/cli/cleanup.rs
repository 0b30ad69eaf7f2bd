//! The tests cannot harm the machine: no process outlives the test that started it, however the test ends.

use crate::support::{Job, Sandbox, Terminal, wait_until};
use nix::sys::signal::Signal;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Set for the copy of the test binary that is killed.
const IS_KILLED_COPY: &str = "DBGPROF_TEST_KILLED_COPY";

/// Starts processes that a signal to the job's process group would miss, and waits until all of them run. They are a
/// daemon in its own session with an empty environment, a program under gdb, and a job of an interactive shell.
fn start_processes_in_other_groups(sandbox: &Sandbox) -> (Job, Terminal) {
    sandbox.shell("setsid -f env -i /bin/sh -c 'trap \"\" HUP TERM; : > daemon; exec /bin/sleep 300'").succeeded();
    let session = ["-nx", "-batch", "-ex", "run", "--args", "sh", "-c", ": > debugged; exec sleep 300"];
    let debugger = sandbox.start(sandbox.command("gdb").args(session));
    let mut terminal = Terminal::open(sandbox);
    terminal.ask("sh -c 'trap \"\" HUP; : > background; exec sleep 300' &\n", &[]);
    wait_until("all have started", || {
        ["daemon", "debugged", "background"].iter().all(|file| sandbox.path(file).exists())
    });
    assert!(sandbox.processes().len() >= 5);
    (debugger, terminal)
}

#[test]
fn a_test_that_passes_or_panics_leaves_no_process() {
    for panics in [false, true] {
        let mut processes = Vec::new();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let sandbox = Sandbox::new();
            let _running = start_processes_in_other_groups(&sandbox);
            processes = sandbox.processes();
            assert!(!panics, "this panic is part of the test");
        }));
        assert_eq!(outcome.is_err(), panics);
        assert!(processes.len() >= 5 && !processes.iter().any(|process| process.exists()), "{processes:?}");
    }
}

#[test]
fn a_test_binary_that_is_killed_leaves_no_process() {
    let sandbox = Sandbox::new();
    if std::env::var_os(IS_KILLED_COPY).is_some() {
        let _running = start_processes_in_other_groups(&sandbox);
        println!("all have started");
        return wait_until("this process is killed", || false);
    }
    let mut copy = sandbox.command(std::env::current_exe().unwrap());
    copy.args(["--exact", "--nocapture", "cleanup::a_test_binary_that_is_killed_leaves_no_process"]);
    // The copy's sandbox is inside this one, so this one counts the copy's processes.
    let mut job = sandbox.start(copy.env(IS_KILLED_COPY, "1").env("TMPDIR", sandbox.path("")));
    job.wait_for_output("all have started");
    assert!(sandbox.processes().len() >= 6);
    job.signal(Signal::SIGKILL);
    assert_eq!(job.finish().code, None);
    wait_until("the copy's processes have ended", || sandbox.processes().is_empty());
}
