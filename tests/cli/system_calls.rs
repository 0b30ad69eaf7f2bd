//! A program's system calls end as they do unsampled. `scripts/soak calls` is the long form.

use crate::support::{DBGPROF, IS_ARM, Job, RECORDING, Sandbox, variants, wait_until};
use nix::sys::signal::Signal;

/// The program has handlers for these signals, at which gdb would stop.
const GDB: [&str; 7] = ["gdb", "-batch", "-ex", "handle SIGUSR2 SIGPIPE nostop noprint", "-ex", "run", "--args"];
/// Without the repair, about one stop in twenty cuts one of the program's calls short.
const ENOUGH_STOPS: usize = 300;

/// The program goes on until the file `go-on` is removed.
fn with_checking_program() -> Sandbox {
    let sandbox = Sandbox::with("whole_calls");
    std::fs::write(sandbox.path("go-on"), "").unwrap();
    sandbox
}

fn start_sampled(sandbox: &Sandbox, sampler: &str, debugger: &[&str]) -> Job {
    sandbox.start_run(&[&["--sampler", sampler, "--rate", "5000", "--"], debugger, &["./whole_calls", "9"]].concat())
}

/// Also returns once the program has found a difference.
fn wait_for_stacks(sandbox: &Sandbox, program: &Job, count: usize) {
    wait_until("enough stacks of running threads are recorded", || {
        let is_recording = sandbox.dbgprof(&["report", RECORDING]).code == Some(0);
        let stacks = || sandbox.recorded_runs().pop().map_or(0, |run| run.running_stacks.len());
        program.stdout().contains(" gave ") || (is_recording && stacks() >= count)
    });
}

#[track_caller]
fn assert_ends_whole(sandbox: &Sandbox, program: &Job) {
    std::fs::remove_file(sandbox.path("go-on")).unwrap();
    wait_until("the program has ended", || ["all whole", " gave "].iter().any(|end| program.stdout().contains(end)));
    assert!(program.stdout().contains("all whole"), "{}", program.stdout());
}

#[test]
fn transfers_and_waits_are_whole_with_each_sampler() {
    for (sampler, debugger) in variants([("ptrace", &[][..]), ("ptrace", &GDB), ("perf", &[])], [("perf", &GDB[..])]) {
        let sampler = if IS_ARM && !debugger.is_empty() { "perf" } else { sampler };
        let sandbox = with_checking_program();
        let mut job = start_sampled(&sandbox, sampler, debugger);
        // On a busy machine few borrows succeed.
        wait_for_stacks(&sandbox, &job, if debugger.is_empty() { ENOUGH_STOPS } else { ENOUGH_STOPS / 5 });
        assert_ends_whole(&sandbox, &job);
        job.finish().succeeded();
        assert_eq!(sandbox.report().last_run().sampler, sampler);
    }
}

#[test]
fn a_call_that_a_handler_ends_is_not_made_again() {
    let sandbox = Sandbox::with("handled_waits");
    std::fs::write(sandbox.path("go-on"), "").unwrap();
    let job = sandbox.start_run(&["--sampler", "ptrace", "--rate", "5000", "./handled_waits"]);
    wait_for_stacks(&sandbox, &job, ENOUGH_STOPS);
    assert_ends_whole(&sandbox, &job);
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn they_are_whole_while_the_debugger_catches_system_calls() {
    let sandbox = with_checking_program();
    let catching = ["-ex", "catch syscall 39", "-ex", "ignore 1 1000000000"];
    let job = start_sampled(&sandbox, "ptrace", &[&GDB[..4], &catching, &GDB[4..]].concat());
    wait_for_stacks(&sandbox, &job, 10);
    assert_ends_whole(&sandbox, &job);
}

#[test]
fn they_are_whole_when_one_dbgprof_after_the_other_attaches_and_is_killed() {
    let sandbox = with_checking_program();
    let program = sandbox.start(sandbox.command("./whole_calls").args(["9", "traceable"]));
    program.wait_for_output("ready");
    for _ in 0..5 {
        let _ = std::fs::remove_file(sandbox.path(RECORDING));
        let mut attach = sandbox.command(DBGPROF);
        attach
            .args(["attach", "--sampler", "ptrace", "--rate", "5000", "-o", RECORDING])
            .arg(program.pid().to_string());
        let mut sampling = sandbox.start(&attach);
        wait_for_stacks(&sandbox, &program, ENOUGH_STOPS / 5);
        sampling.signal(Signal::SIGKILL);
        sampling.finish();
        wait_until("dbgprof has let go", || sandbox.processes().len() <= 1);
    }
    assert_ends_whole(&sandbox, &program);
}

#[test]
fn a_thread_that_is_finishing_a_call_has_the_stack_of_that_call() {
    let sandbox = with_checking_program();
    let mut job = start_sampled(&sandbox, "ptrace", &[]);
    wait_for_stacks(&sandbox, &job, ENOUGH_STOPS);
    assert_ends_whole(&sandbox, &job);
    job.finish().succeeded();
    let folded = sandbox.dbgprof(&["report", RECORDING, "--format", "folded"]).succeeded().stdout;
    let lost: Vec<_> = folded.lines().filter(|line| line.contains("vdso") && line.contains("[cut")).collect();
    assert_eq!(lost, Vec::<&str>::new());
}

#[test]
fn a_program_with_a_leak_checker_is_not_stopped() {
    let sandbox = Sandbox::new();
    sandbox.install("host/duty_cycle.c", &["-fsanitize=address"], "checked");
    let options = ["--sampler", "ptrace", "--rate", "5000", "./checked"];
    sandbox.run(&options).succeeded().said("a stop can make LeakSanitizer's check fail");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_thread_that_may_be_cancelled_runs_its_destructors() {
    let sandbox = Sandbox::new();
    sandbox.install("host/cancelled_writers.cpp", &[], "writers");
    let options = ["--sampler", "ptrace", "--rate", "5000", "./writers", "pipe"];
    sandbox.run(&options).succeeded().said("skipped destructors: 0 ");
}

#[test]
fn a_program_with_a_seccomp_filter_of_its_own_is_not_stopped() {
    let sandbox = Sandbox::with("duty_cycle");
    sandbox.install("reach/confined.c", &[], "confined");
    let options = ["--sampler", "ptrace", "--rate", "5000", "./confined", "no-ppoll", "./duty_cycle"];
    sandbox.run(&options).succeeded().said("its seccomp filter could end it");
}

/// Only root can make a program that is set-user-id for another user.
#[test]
fn a_set_user_id_program_gets_its_privileges_if_the_tests_run_as_root() {
    if !nix::unistd::geteuid().is_root() {
        return;
    }
    let sandbox = Sandbox::with("regain");
    sandbox.shell("cp regain privileged; chown 1 privileged; chmod u+s privileged").succeeded();
    for command in ["run -q -o out.dbgprof --sampler ptrace --rate 10000", "reach --under gdb"] {
        let finished = sandbox.shell_as_ordinary_user(&format!("\"$DBGPROF\" {command} -- ./regain 300"));
        assert_eq!(finished.succeeded().figures("unprivileged"), [0.0], "{command}");
    }
}
