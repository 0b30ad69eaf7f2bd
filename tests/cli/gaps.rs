//! Time that dbgprof did not see is reported as such.

use crate::support::{Job, RECORDING, Sandbox, Synthetic, wait_until};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::time::Duration;

const PAUSE: Duration = Duration::from_secs(1);

fn start_computing(sandbox: &Sandbox) -> Job {
    let job = sandbox.start_run(&["./debuggee", "1000000000", "100000"]);
    sandbox.wait_for_stack(";work");
    job
}

fn wait_for_more_samples(sandbox: &Sandbox, beyond: f64) {
    wait_until("more is recorded", || sandbox.report().last_run().wall_s > beyond);
}

#[test]
fn a_paused_dbgprof_leaves_a_gap_and_spreads_it_over_nothing() {
    let sandbox = Sandbox::with("debuggee");
    let mut job = start_computing(&sandbox);
    let worker = job.pause_worker();
    std::thread::sleep(PAUSE);
    nix::sys::signal::kill(worker, Signal::SIGCONT).unwrap();
    job.signal(Signal::SIGTERM);
    job.finish().said("dbgprof itself did not run for");
    let report = sandbox.report();
    assert!(report.last_run().cost("unsampled") >= 0.95 * PAUSE.as_secs_f64(), "{report:#?}");
}

#[test]
fn a_program_that_moves_between_cpus_is_followed() {
    let sandbox = Sandbox::with("debuggee");
    let mut job = start_computing(&sandbox);
    let allowed = nix::sched::sched_getaffinity(nix::unistd::Pid::this()).unwrap();
    let cpus = (0..nix::sched::CpuSet::count()).filter(|&cpu| allowed.is_set(cpu).unwrap());
    for cpu in cpus.cycle().take(4) {
        sandbox.shell(&format!("taskset -cp {cpu} {}", job.child())).succeeded();
        wait_for_more_samples(&sandbox, sandbox.report().last_run().wall_s);
    }
    job.signal(Signal::SIGTERM);
    job.finish();
    let report = sandbox.report();
    assert!(report.last_run().cost("unknown") < 0.05 * report.last_run().cost("own"), "{report:#?}");
}

#[test]
fn ticks_that_a_long_run_leaves_out_are_no_gap() {
    let (sandbox, mut recording) = (Sandbox::new(), Synthetic::new("app", 1));
    // Each of the three parts lasts for ten seconds.
    for (function, stride) in [("prepare", 1), ("solve", 20), ("save", 1)] {
        let stack = recording.stack(&["main", function]);
        recording.change_interval(stride);
        (0..2000 / stride).for_each(|_| recording.running(&[stack]));
    }
    recording.save(&sandbox.path(RECORDING));
    assert_eq!(sandbox.report().last_run().cost("unsampled"), 0.0);
    let summary = sandbox.dbgprof(&["report", RECORDING]).succeeded().stdout;
    assert!(summary.contains("went down to 10 samples a second"), "{summary}");
    let folded = sandbox.dbgprof(&["report", RECORDING, "--format", "folded"]).succeeded().stdout;
    let weights: Vec<f64> = folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
    assert!(weights.len() == 3 && weights.iter().all(|weight| (weight / weights[0] - 1.0).abs() < 0.02), "{folded}");
}

#[test]
fn a_short_finding_before_the_thinning_stays_a_finding() {
    let (sandbox, mut recording) = (Sandbox::new(), Synthetic::new("app", 1));
    recording.add(json!({"module": {"path": "/lib/libc.so.6", "build_id": null}}));
    let own = recording.stack(&["main"]);
    recording.add(json!({"frame": {"module": 1, "address": 16, "start": 16}}));
    recording.add(json!({"names": [1, {"functions": [{"name": "malloc"}]}]}));
    recording.add(json!({"stack": {"frames": [0, 1], "end": "complete"}}));
    // One of the first two seconds is spent in malloc. That is 200 samples, and would be 10 at the later rate.
    (0..400).for_each(|tick| recording.running(&[own + tick % 2]));
    recording.change_interval(20);
    (0..30).for_each(|_| recording.running(&[own]));
    recording.save(&sandbox.path(RECORDING));
    let report = sandbox.dbgprof(&["report", RECORDING, "--format", "json"]).succeeded().stdout;
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["findings"][0]["id"], "allocator-churn");
}
