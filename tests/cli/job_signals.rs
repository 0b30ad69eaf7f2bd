//! Signals that go to all processes of a job are the program's to handle.

use crate::support::{DBGPROF, Job, RECORDING, Sandbox, debuggers};
use nix::sys::signal::{Signal, killpg};

/// The job has a process group of its own, whose id is the first line of its output.
fn start_job(sandbox: &Sandbox, options: &[&str], script: &str) -> Job {
    let mut command = sandbox.command("setsid");
    command.args([
        "-w",
        "env",
        "--default-signal",
        "sh",
        "-c",
        "echo $$; exec \"$@\"",
        "-",
        DBGPROF,
        "run",
        "-o",
        RECORDING,
    ]);
    sandbox.start(command.args(options).args(["sh", "-c", script]))
}

#[test]
fn a_program_that_signals_its_own_group_runs_to_its_end() {
    let (sandbox, [gdb, cuda_gdb]) = (Sandbox::new(), debuggers());
    // The second signal would make dbgprof kill a program that it was already ending.
    let script = "trap 'echo got' TERM HUP; trap : XCPU 40; kill -XCPU 0; kill -40 0; kill 0; sleep 0.2; kill -HUP 0; sleep 0.2; echo finished; exit 5";
    for (options, runs) in [
        (&["--repeat", "2"][..], 2),
        (&["--no-warm-up", "--under", &gdb], 2),
        (&["--no-warm-up", "--under", &cuda_gdb], 2),
    ] {
        let output = start_job(&sandbox, options, script).finish().exited(5).stdout;
        assert_eq!(output.split_once('\n').unwrap().1, "got\ngot\nfinished\n".repeat(runs));
        assert!(sandbox.report().runs.iter().all(|run| !run.cut));
    }
    start_job(&sandbox, &["--repeat", "3"], "trap '' TERM; kill 0").finish().succeeded();
    assert_eq!(sandbox.report().runs.len(), 3);
}

#[test]
fn a_warning_signal_to_the_job_reaches_the_program_and_spares_the_debugger() {
    for debugger in debuggers() {
        let sandbox = Sandbox::new();
        let script = "test -e ran || exec touch ran; trap 'echo saved; exit 6' USR1; echo ready; while :; do :; done";
        let mut job = start_job(&sandbox, &["--no-warm-up", "--under", &debugger], script);
        job.wait_for_output("ready");
        let group = job.stdout().lines().next().unwrap().parse().unwrap();
        killpg(nix::unistd::Pid::from_raw(group), Signal::SIGUSR1).unwrap();
        assert!(job.finish().exited(6).stdout.ends_with("saved\n"));
    }
}
