//! The perf_event sampler, and the ways back from it.

use crate::support::{RECORDING, Sandbox, installed, turns_for_milliseconds, wait_until};
use nix::sys::signal::Signal;

/// Asserts that dbgprof falls back to ptrace, still gets the stacks of running threads, and says why in one line.
#[track_caller]
fn assert_falls_back(sandbox: &Sandbox, prefix: &str, sampler: &str, why: &str) {
    let run = format!("{prefix} \"$DBGPROF\" run -o {RECORDING} --sampler {sampler} --under gdb ./phases 0 0 0.2");
    let output = sandbox.shell_as_ordinary_user(&run).succeeded().said(why);
    assert_eq!(output.stderr.matches("perf_event ").count(), 1, "{}", output.stderr);
    assert!(sandbox.report().runs.iter().all(|run| run.sampler == "ptrace" && run.cost("allocator") > 0.1));
}

#[test]
fn seccomp_may_refuse_it_or_kill_for_it() {
    let sandbox = Sandbox::with("phases");
    sandbox.install("tools/without_perf_event.c", &[], "without_perf_event");
    assert_falls_back(&sandbox, "./without_perf_event", "auto", "perf_event is refused");
    assert_falls_back(&sandbox, "FATAL=1 ./without_perf_event", "perf", "perf_event is refused");
}

/// These checks are one test because they share one user's allowance of locked memory.
#[test]
fn an_ordinary_user_gets_what_the_machine_allows_and_is_told_what_it_does_not() {
    let sandbox = Sandbox::with("phases");
    let paranoia: i32 =
        std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim().parse().unwrap();
    let run = |sampler| {
        sandbox.shell_as_ordinary_user(&format!("\"$DBGPROF\" run -o {RECORDING} --sampler {sampler} ./phases 0.2 0 0"))
    };
    match paranoia {
        ..2 => drop(run("auto").succeeded().said("no thread stopped")),
        2 => {
            assert_falls_back(&sandbox, "", "auto", "perf_event would miss kernel time");
            run("perf").succeeded().said("may not see the kernel").said("no thread stopped");
        }
        _ => return assert_falls_back(&sandbox, "", "auto", "perf_event is refused"),
    }
    // At -1 the kernel sets no limit.
    if paranoia >= 0 {
        sandbox.install("tools/use_up_rings.c", &[], "use_up_rings");
        assert_falls_back(&sandbox, "ulimit -l 0; ./use_up_rings", "perf", "perf_event gets no locked memory");
    }
}

#[test]
#[ignore = "needs strace"]
fn it_stops_nothing_and_sees_what_a_borrow_cannot() {
    let sandbox = Sandbox::with("debuggee");
    let turns = turns_for_milliseconds(3.0);
    sandbox.run_with("perf", &[&installed("strace"), "-o", "calls", "./debuggee", "50", &turns]).succeeded();
    assert!(sandbox.folded().seconds_in(";run;work;") > 0.0 && sandbox.report().last_run().overhead == 0.0);
}

#[test]
fn samples_that_find_the_ring_full_are_counted() {
    let sandbox = Sandbox::with("debuggee");
    let mut job = sandbox.start_run(&["--sampler", "perf", "./debuggee", "1000000000", "100000"]);
    sandbox.wait_for_stack(";work");
    let cpu_ms = |pid| {
        let statistics = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap();
        statistics.split(' ').next().unwrap().parse::<u64>().unwrap() / 1_000_000
    };
    let program = job.child();
    let worker = job.pause_worker();
    let (paused_at, known) = (cpu_ms(program), sandbox.report().last_run().wall_s);
    wait_until("the program has run for longer than an idle event lasts", || cpu_ms(program) > paused_at + 2100);
    nix::sys::signal::kill(worker, Signal::SIGCONT).unwrap();
    // The kernel reports the loss with the next sample.
    wait_until("sampling goes on", || {
        sandbox.report().last_run().wall_s > known + sandbox.report().last_run().cost("unsampled") + 1.0
    });
    job.signal(Signal::SIGTERM);
    job.finish().said(" lost)");
    // A virtual machine's timer skips some.
    assert!(sandbox.report().last_run().lost_samples >= 50);
}
