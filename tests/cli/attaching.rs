//! `attach`: a session that is already under way is sampled, and goes on.

use crate::support::{DBGPROF, Job, RECORDING, SAMPLERS, Sandbox, debuggers, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const CRAWL: &str = "break update_cell if cell < 0";
const PASS: &str = "handle SIGTERM nostop";

fn start_crawl(sandbox: &Sandbox, debugger: &str) -> Job {
    let session = ["-nx", "-batch", "-ex", CRAWL, "-ex", "run", "--args", "stdbuf", "-oL", "./timesteps", "1000000000"];
    let job = Job::start(sandbox.command(debugger).args(["-iex", "set breakpoint pending on"]).args(session));
    job.wait_for_output("step 1\n");
    job
}

/// Then the debugger must see the program end. Not by SIGKILL, after which gdb can spin for ever.
fn assert_goes_on(mut job: Job, program: Pid) {
    job.wait_for_output(&format!("step {}\n", job.stdout().matches("step ").count() + 1));
    kill(program, Signal::SIGTERM).unwrap();
    job.finish();
}

fn start_attach(sandbox: &Sandbox, pid: Pid) -> Job {
    let attach = ["--default-signal", DBGPROF, "attach", "--sampler", "ptrace", "-o", RECORDING, &pid.to_string()];
    let job = Job::start(sandbox.command("env").args(attach));
    wait_until("there are stacks", || {
        sandbox.dbgprof(&["report", RECORDING, "--format", "folded"]).stdout.contains("main")
    });
    job
}

#[test]
fn a_crawling_breakpoint_is_named_in_two_seconds_by_either_id() {
    let sandbox = Sandbox::with_cause("timesteps");
    for debugger in debuggers() {
        let job = start_crawl(&sandbox, &debugger);
        let program = job.child_of_leader();
        for (pid, sampler) in [job.pid(), program].into_iter().zip(SAMPLERS) {
            let attach = ["attach", "--duration", "2s", "--sampler", sampler, "-o", RECORDING, &pid.to_string()];
            sandbox.dbgprof(&attach).succeeded().said("A breakpoint keeps stopping the program");
            let report = sandbox.report();
            let finding = report.findings.iter().find(|finding| finding.id == "breakpoint").unwrap();
            assert!(finding.r#where.as_ref().unwrap().starts_with("update_cell at timesteps.c"), "{finding:?}");
            assert!(report.last_run().cut && !report.has_note("ending"), "{report:?}");
        }
        assert_goes_on(job, program);
    }
}

#[test]
fn ctrl_z_and_ctrl_c_stop_only_the_sampling() {
    let sandbox = Sandbox::with_cause("timesteps");
    let job = start_crawl(&sandbox, "gdb");
    let mut attach = start_attach(&sandbox, job.pid());
    for _ in 0..5 {
        attach.signal(Signal::SIGTSTP);
        wait_until("dbgprof is suspended", || attach.is_stopped());
        job.wait_for_output(&format!("step {}\n", job.stdout().matches("step ").count() + 1));
        attach.signal(Signal::SIGCONT);
    }
    attach.signal(Signal::SIGINT);
    attach.finish().succeeded().said("Saved to");
    let program = job.child_of_leader();
    assert_goes_on(job, program);
}

#[test]
fn a_debugger_that_attaches_later_is_followed_and_the_programs_end_ends_the_sampling() {
    let sandbox = Sandbox::with_cause("timesteps");
    let mut program = Job::start(sandbox.command("sh").args(["-c", "exec ./timesteps 1000000000 > /dev/null"]));
    let pid = program.pid().to_string();
    let mut attach = start_attach(&sandbox, program.pid());
    // The kernel refuses a tracer while dbgprof holds the thread.
    let script =
        format!("while kill -0 {pid}; do gdb -nx -batch -p {pid} -ex '{PASS}' -ex '{CRAWL}' -ex continue; done");
    let mut debugger = Job::start(sandbox.command("sh").args(["-c", &script]));
    wait_until("the breakpoint is found", || sandbox.report().finding_ids().contains(&"breakpoint"));
    program.signal(Signal::SIGTERM);
    attach.finish().succeeded().said("under gdb").said("after dbgprof had attached");
    assert_eq!(program.finish().code, None);
    debugger.finish();
}

#[test]
fn a_process_that_cannot_be_read_gives_its_states_and_the_way_to_more() {
    let sandbox = Sandbox::with_cause("timesteps");
    let job = start_crawl(&sandbox, "gdb");
    // Only root can start a process as another user, but process 1 is root's.
    let is_root = nix::unistd::geteuid().is_root();
    let pid = if is_root { job.pid() } else { Pid::from_raw(1) };
    let attach = sandbox.shell_as_ordinary_user(&format!("\"$DBGPROF\" attach --duration 1s -o {RECORDING} {pid}"));
    attach.succeeded().said(&format!("it is another user's process. `sudo dbgprof attach {pid}` gets them"));
    let report = sandbox.report();
    assert!(!is_root || (report.last_run().cost("stopped") > 0.0 && report.last_run().stacks.taken == 0), "{report:?}");
    let program = job.child_of_leader();
    assert_goes_on(job, program);
}

#[test]
fn what_is_no_running_program_is_refused() {
    let sandbox = Sandbox::new();
    for (pid, words) in
        [("2147483647", "there is no process"), ("app", "write one process id"), ("$$", "dbgprof itself")]
    {
        sandbox.shell(&format!("exec \"$DBGPROF\" attach {pid}")).exited(125).said(words);
    }
    assert_eq!(sandbox.shell("ls").stdout, "");
}

#[test]
fn a_stop_that_outlasts_the_sampling_gives_no_ratio_and_no_reason() {
    let sandbox = Sandbox::with("debuggee");
    let wait = "shell echo waiting; until test -e over; do sleep 0.01; done";
    let session =
        ["-nx", "-batch", "-ex", "break milestone", "-ex", "run", "-ex", wait, "--args", "./debuggee", "9", "9", "2"];
    let mut job = Job::start(sandbox.command("gdb").args(session));
    job.wait_for_output("waiting");
    let attach = ["attach", "--duration", "1s", "-o", RECORDING, &job.pid().to_string()];
    sandbox.dbgprof(&attach).succeeded().said("debuggee stood still under gdb");
    let report = sandbox.report();
    assert!(report.finding_ids().iter().all(|&id| id == "debugger-stops") && report.slowdown.unwrap().ratio == 1.0);
    sandbox.shell("touch over").succeeded();
    job.finish();
}
