//! Threads and processes that begin, stop and end in unusual ways.

use crate::support::{RECORDING, Sandbox, Synthetic, each_way, samplers, wait_until};
use nix::sys::signal::{Signal, kill};
use serde_json::json;

/// Asserts that the program succeeds in this mode, and that its function `work` has stacks. `then` checks more.
#[track_caller]
fn assert_sampled(sandbox: &Sandbox, mode: &[&str], mut then: impl FnMut()) {
    each_way(|way| {
        sandbox.run(&[way, &["./lifecycles"], mode].concat()).succeeded();
        sandbox.assert_caught_in(";work;");
        assert!(sandbox.report().last_run().cost("own") > 0.05, "{way:?}: {:#?}", sandbox.report());
        then();
    });
}

#[test]
fn a_second_thread_may_replace_the_program() {
    let sandbox = Sandbox::with("lifecycles");
    sandbox.install("host/phases.c", &[], "phases");
    let has_new_names = || sandbox.assert_caught_in(";main;time_phase;compute;");
    assert_sampled(&sandbox, &["exec-from-thread", "./phases", "0.15", "0", "0"], has_new_names);
}

#[test]
fn a_stop_that_meets_a_second_threads_execve_leaves_no_tracer_behind() {
    Sandbox::with("exec_chain").run_with("ptrace", &["--rate", "2000", "./exec_chain", "100"]).succeeded();
}

#[test]
fn a_vfork_child_may_sleep() {
    assert_sampled(&Sandbox::with("lifecycles"), &["vfork"], || {});
}

#[test]
fn the_run_outlasts_its_main_thread_and_not_its_daemon_or_its_zombie() {
    let sandbox = Sandbox::with("lifecycles");
    assert_sampled(&sandbox, &["main-exits"], || {});
    assert_sampled(&sandbox, &["unreaped"], || {});
    for under in [&[][..], &["--under", "gdb"]] {
        sandbox.run(&[under, &["./lifecycles", "daemon"]].concat()).succeeded();
        for _run in sandbox.report().runs {
            std::fs::write(sandbox.path("release"), "").unwrap();
            wait_until("a daemon shows that it is still there", || !sandbox.path("release").exists());
        }
    }
}

/// Each count is above the limit of 128 descriptors, so a leak of one for each thread or child would use them all.
fn assert_needs_few_descriptors(count_alone: usize, count_under_gdb: usize) {
    let sandbox = Sandbox::with("lifecycles");
    each_way(|way| {
        let count = if way.contains(&"gdb") { count_under_gdb } else { count_alone };
        for mode in [format!("threads {count}"), format!("children {count}"), "idle-threads 200".into()] {
            let run = format!(
                "ulimit -n 128; \"$DBGPROF\" run -q -o {RECORDING} --rate 1000 {} ./lifecycles {mode}",
                way.join(" ")
            );
            assert_eq!(sandbox.shell(&run).succeeded().stderr, "");
            // A descriptor that leaked would leave none for these stacks.
            sandbox.assert_caught_in(";main;work;");
        }
    });
}

#[test]
fn many_threads_and_children_need_few_descriptors() {
    assert_needs_few_descriptors(400, 200);
}

#[test]
#[ignore = "starts over 40,000 threads and processes; `scripts/soak heavy` runs it"]
fn heavy_thousands_of_threads_and_children_need_few_descriptors() {
    assert_needs_few_descriptors(10_000, 1000);
}

#[test]
fn a_recording_that_left_out_threads_says_so() {
    let (sandbox, mut recording) = (Sandbox::new(), Synthetic::new("app", 1));
    let stack = recording.stack(&["main"]);
    recording.running(&[stack]);
    recording.add(json!({"obstacle": "too-many-threads"}));
    recording.save(&sandbox.path(RECORDING));
    let summary = sandbox.dbgprof(&["report", RECORDING]).succeeded().stdout;
    assert!(summary.contains("over 10,000 threads at once"), "{summary}");
}

#[test]
#[ignore = "holds 10,100 threads at once; `scripts/soak heavy` runs it"]
fn heavy_threads_past_the_limit_are_left_out_with_a_note() {
    let sandbox = Sandbox::with("lifecycles");
    sandbox.run(&["./lifecycles", "idle-threads", "10100"]).succeeded().said("over 10,000 threads at once");
}

#[test]
fn a_stopped_program_stays_still_and_then_goes_on() {
    let sandbox = Sandbox::with("debuggee");
    for sampler in samplers() {
        let mut job =
            sandbox.start_run(&["--sampler", sampler, "--rate", "1000", "./debuggee", "1000000000", "100000"]);
        job.wait_for_output("ready");
        let program = job.child();
        let read = |pid, file| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
        let cpu = |pid| read(pid, "schedstat").split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9;
        let suspended = || sandbox.report().last_run().cost("suspended");
        kill(program, Signal::SIGSTOP).unwrap();
        wait_until("the recording opens", || sandbox.dbgprof(&["report", RECORDING]).code == Some(0));
        wait_until("the stop is recorded", || suspended() > 0.2);
        let (ran, known) = (cpu(program), suspended());
        wait_until("it lasts", || suspended() > known + 0.5);
        assert!(cpu(program) == ran && read(program, "status").contains("T (stopped)"));
        kill(program, Signal::SIGCONT).unwrap();
        wait_until("the program goes on", || cpu(program) > ran + 0.1);
        job.signal(Signal::SIGTERM);
        job.finish();
        // A dbgprof that spun would keep trying for stacks.
        let run = sandbox.report().runs.remove(0);
        assert!(
            sandbox.read(RECORDING).matches("\"catch\"").count() as f64
                <= 1100.0 * (run.wall_s - run.cost("suspended")) + 50.0
        );
    }
}
