//! Signals that go to all processes of a job are the program's to handle.

use crate::support::{DBGPROF, Job, RECORDING, Sandbox, both_debuggers, debuggers, wait_until};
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
#[ignore = "needs cuda-gdb"]
fn a_program_that_signals_its_own_group_runs_to_its_end() {
    let (sandbox, [gdb, cuda_gdb]) = (Sandbox::new(), both_debuggers());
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

/// Returns a script in which a short process sends a signal while dbgprof is stopped, and so cannot see who that is.
fn unseen_kill(dbgprof: &str, target: &str) -> String {
    format!(
        "kill -STOP {dbgprof}; while grep -L '^State:.T' /proc/{dbgprof}/task/*/status | grep -q .; do sleep 0.01; done; \
         sh -c \"kill -TERM {target}\"; kill -CONT {dbgprof}"
    )
}

/// Waits until dbgprof has read the SIGTERM that is pending for it.
const UNTIL_TAKEN: &str = "while grep -q '^ShdPnd:.*[4-7]...$' /proc/$PPID/status; do sleep 0.01; done";

#[test]
fn a_signal_to_the_group_from_a_child_that_is_gone_is_left_to_the_program() {
    let sandbox = Sandbox::new();
    let signal = format!("{}; {UNTIL_TAKEN}", unseen_kill("$PPID", "0"));
    let script = format!("trap '' TERM; {signal}; {signal}; exit 5");
    start_job(&sandbox, &["--sampler", "passive"], &script).finish().exited(5);
    assert!(!sandbox.report().last_run().cut);

    // An outsider that wants the job to end could have sent the same signal.
    let output = start_job(&sandbox, &["--sampler", "passive", "--repeat", "2"], &script).finish();
    output.exited(128 + Signal::SIGTERM as i32).said("no more runs are made");
    assert!(!sandbox.report_of("out.dbgprof.unfinished").last_run().cut);
}

#[test]
fn a_signal_to_dbgprof_alone_from_a_process_that_is_gone_ends_the_run_even_after_one_to_the_group() {
    let sandbox = Sandbox::new();
    let script = format!("trap : TERM; kill 0; {UNTIL_TAKEN}; trap - TERM; touch ready; exec sleep 1000");
    let mut job = start_job(&sandbox, &["--sampler", "passive"], &script);
    wait_until("the program has signalled its group", || sandbox.path("ready").exists());
    let dbgprof = job.stdout().trim().to_owned();
    sandbox.shell(&unseen_kill(&dbgprof, &dbgprof)).succeeded();
    job.finish().exited(128 + Signal::SIGTERM as i32).said("cut short by SIGTERM");
}
