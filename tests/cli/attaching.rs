//! `attach`: a session that is already under way is sampled, and goes on.

use crate::support::{DBGPROF, Job, RECORDING, Run, Sandbox, both_debuggers, wait_until, with_samplers_in_turn};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const SLOW_BREAKPOINT: &str = "break update_cell if cell < 0";
const PASS_SIGTERM: &str = "handle SIGTERM nostop";

fn start_slow_session(sandbox: &Sandbox, debugger: &str) -> Job {
    let session =
        ["-nx", "-batch", "-ex", SLOW_BREAKPOINT, "-ex", "run", "--args", "stdbuf", "-oL", "./timesteps", "1000000000"];
    let job = sandbox.start(sandbox.command(debugger).args(["-iex", "set breakpoint pending on"]).args(session));
    job.wait_for_output("step 1\n");
    job
}

/// Asserts that the program makes progress, and that the debugger still sees its signals. After SIGKILL gdb can spin for
/// ever, so the program gets SIGTERM.
fn assert_goes_on(mut job: Job, program: Pid) {
    job.wait_for_output(&format!("step {}\n", job.stdout().matches("step ").count() + 1));
    kill(program, Signal::SIGTERM).unwrap();
    let output = job.finish().stdout;
    assert!(output.contains("received signal SIGTERM"), "{output}");
}

fn start_attach(sandbox: &Sandbox, pid: Pid) -> Job {
    let attach = ["--default-signal", DBGPROF, "attach", "--sampler", "ptrace", "-o", RECORDING, &pid.to_string()];
    let job = sandbox.start(sandbox.command("env").args(attach));
    sandbox.wait_for_stack("main");
    job
}

#[test]
#[ignore = "needs cuda-gdb"]
fn a_slow_breakpoint_is_named_in_two_seconds_by_either_id() {
    let (sandbox, [gdb, cuda_gdb]) = (Sandbox::with_cause("timesteps"), both_debuggers());
    for (debugger, sampler) in with_samplers_in_turn(&[&gdb, &cuda_gdb]) {
        let job = start_slow_session(&sandbox, debugger);
        let program = job.child();
        let pid = if sampler == "ptrace" { job.pid() } else { program };
        let attach = ["attach", "--duration", "2s", "--sampler", sampler, "-o", RECORDING, &pid.to_string()];
        sandbox.dbgprof(&attach).succeeded();
        let report = sandbox.report();
        let finding = report.finding("breakpoint");
        assert!(finding.r#where.as_ref().unwrap().starts_with("update_cell at timesteps.c"), "{finding:?}");
        assert!(report.last_run().cut && !report.has_note("ending"), "{report:?}");
        assert_goes_on(job, program);
    }
}

#[test]
fn ctrl_z_and_ctrl_c_stop_only_the_sampling() {
    let sandbox = Sandbox::with_cause("timesteps");
    let job = start_slow_session(&sandbox, "gdb");
    let mut attach = start_attach(&sandbox, job.pid());
    for _ in 0..5 {
        attach.signal(Signal::SIGTSTP);
        wait_until("dbgprof is suspended", || attach.is_stopped());
        job.wait_for_output(&format!("step {}\n", job.stdout().matches("step ").count() + 1));
        attach.signal(Signal::SIGCONT);
    }
    attach.signal(Signal::SIGINT);
    attach.finish().succeeded().said("Saved to");
    let program = job.child();
    assert_goes_on(job, program);
}

#[test]
fn a_debugger_that_attaches_later_is_followed_and_the_programs_end_ends_the_sampling() {
    let sandbox = Sandbox::with_cause("timesteps");
    let mut program = sandbox.start(sandbox.command("sh").args(["-c", "exec ./timesteps 1000000000 > /dev/null"]));
    let pid = program.pid().to_string();
    let mut attach = start_attach(&sandbox, program.pid());
    // The kernel refuses a second tracer while dbgprof has the thread stopped. A suspended dbgprof stops no thread.
    attach.signal(Signal::SIGTSTP);
    wait_until("dbgprof is suspended", || attach.is_stopped());
    let commands = [PASS_SIGTERM, SLOW_BREAKPOINT, "shell echo attached", "continue"].map(|command| ["-ex", command]);
    let mut debugger =
        sandbox.start(sandbox.command("gdb").args(["-nx", "-batch", "-p", &pid]).args(commands.as_flattened()));
    debugger.wait_for_output("attached");
    attach.signal(Signal::SIGCONT);
    wait_until("the breakpoint is found", || sandbox.report().finding_ids().contains(&"breakpoint"));
    program.signal(Signal::SIGTERM);
    attach.finish().succeeded().said("under gdb").said("after dbgprof had attached");
    assert_eq!(program.finish().code, None);
    debugger.finish();
}

/// Attaches as an ordinary user, and returns the run, which has thread states and no stacks.
#[track_caller]
fn attach_without_rights(sandbox: &Sandbox, pid: Pid, explanation: &str) -> Run {
    let attach = sandbox.shell_as_ordinary_user(&format!("\"$DBGPROF\" attach --duration 500ms -o {RECORDING} {pid}"));
    attach.succeeded().said(explanation);
    let run = sandbox.report().runs.remove(0);
    assert_eq!(run.stacks.taken, 0, "{run:?}");
    run
}

#[test]
fn a_process_that_cannot_be_read_gives_its_states_and_the_way_to_more() {
    // The kernel lets no ordinary user trace a program whose executable that user cannot read.
    let sandbox = Sandbox::with("debuggee");
    let job = sandbox.start_as_ordinary_user("cp debuggee secret; chmod 111 secret; exec ./secret 1000000000 100000");
    job.wait_for_output("ready");
    let run = attach_without_rights(&sandbox, job.pid(), "ptrace was refused");
    assert!(run.cost("unknown") > 0.0, "{run:?}");
    drop(sandbox);

    // Only root can start processes as two different users.
    if nix::unistd::geteuid().is_root() {
        let sandbox = Sandbox::with_cause("timesteps");
        let job = start_slow_session(&sandbox, "gdb");
        let explanation = format!("it is another user's process. `sudo dbgprof attach {}` gets them", job.pid());
        let run = attach_without_rights(&sandbox, job.pid(), &explanation);
        assert!(run.cost("stopped") > 0.0, "{run:?}");
        let program = job.child();
        assert_goes_on(job, program);
    }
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
fn a_stop_that_outlasts_the_sampling_gives_no_ratio_and_blames_no_breakpoint() {
    let sandbox = Sandbox::with("debuggee");
    let wait = "shell echo waiting; until test -e over; do sleep 0.01; done";
    let session =
        ["-nx", "-batch", "-ex", "break milestone", "-ex", "run", "-ex", wait, "--args", "./debuggee", "9", "9", "2"];
    let mut job = sandbox.start(sandbox.command("gdb").args(session));
    job.wait_for_output("waiting");
    let attach = ["attach", "--duration", "500ms", "-o", RECORDING, &job.pid().to_string()];
    sandbox.dbgprof(&attach).succeeded().said("debuggee stood still under gdb");
    let report = sandbox.report();
    assert!(
        report.finding_ids().iter().all(|&id| id.starts_with("debugger-")) && report.slowdown.unwrap().ratio == 1.0
    );
    sandbox.shell("touch over").succeeded();
    job.finish();
}
