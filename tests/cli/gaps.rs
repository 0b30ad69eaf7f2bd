//! Time that dbgprof did not see is reported as such.

use crate::support::{Job, Sandbox, wait_until};
use nix::sys::signal::Signal;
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
    job.signal(Signal::SIGSTOP);
    wait_until("dbgprof is stopped", || job.is_stopped());
    std::thread::sleep(PAUSE);
    job.signal(Signal::SIGCONT);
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
