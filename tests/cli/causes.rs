//! Live runs of programs with one cause each. The recording must hold the evidence of the cause, and the report must have
//! its finding. The finding's rank depends on the machine's load, so tests/kept_cases.rs checks that on kept recordings.

use crate::support::{Report, Sandbox, compiled, cuda_gdb, wait_until};
use serde_json::{Value, json};
use std::net::TcpListener;

/// The programs repeat their work until the test ends, so the evidence grows for as long as the test needs it to.
const ENDLESS: &str = "1000000000";

/// Starts a run, and returns its report once that has the finding.
#[track_caller]
fn sample_until_found(sandbox: &Sandbox, command: &[&str], finding: &str) -> Report {
    let _job = sandbox.start_run(&[&["--"], command].concat());
    sandbox.wait_for_stack(";");
    let mut report = sandbox.report();
    wait_until(&format!("the report has the finding {finding}"), || {
        report = sandbox.report();
        report.findings.iter().any(|found| found.id == finding)
    });
    report
}

#[track_caller]
fn debug_until_found(sandbox: &Sandbox, debugger: &str, setup: &[&str], program: &[&str], finding: &str) {
    let commands: Vec<_> = setup.iter().chain(&["run"]).flat_map(|command| ["-ex", command]).collect();
    let session = [&[debugger, "-nx", "-batch"], &commands[..], &["--args"], program].concat();
    sample_until_found(sandbox, &session, finding);
}

/// Waits until the recording has several traps of this kind with this function on their stacks.
#[track_caller]
fn wait_for_traps(sandbox: &Sandbox, kind: Value, function: &str) {
    wait_until(&format!("traps of the kind {kind} are recorded in {function}"), || {
        let traps = sandbox.recorded_runs().remove(0).traps.into_iter();
        traps.filter(|trap| trap.kind == kind && trap.functions.iter().any(|name| name == function)).count() >= 3
    });
}

/// Names are recorded later than the stacks that they belong to.
#[track_caller]
fn wait_for_place(sandbox: &Sandbox, finding: &str, place: &str) {
    wait_until(&format!("the finding {finding} is at {place}"), || {
        let mut findings = sandbox.report().findings.into_iter();
        findings.any(|found| found.id == finding && found.r#where.is_some_and(|at| at.starts_with(place)))
    });
}

#[test]
#[ignore = "needs cuda-gdb"]
fn a_conditional_breakpoint() {
    let sandbox = Sandbox::with_cause("timesteps");
    let setup = &["break update_cell if cell < 0"];
    debug_until_found(&sandbox, &cuda_gdb(), setup, &["./timesteps", ENDLESS], "breakpoint");
    wait_for_place(&sandbox, "breakpoint", "update_cell at timesteps.c:");
    wait_for_traps(&sandbox, json!("breakpoint"), "update_cell");
}

#[test]
fn a_watchpoint() {
    let sandbox = Sandbox::with_cause("tree_walk");
    debug_until_found(&sandbox, "gdb", &["watch visited if visited < 0"], &["./tree_walk", "40"], "watchpoint");
    wait_for_traps(&sandbox, json!("step"), "visit");
}

#[test]
fn a_system_call_catchpoint() {
    let sandbox = Sandbox::with_cause("copy_bytes");
    debug_until_found(&sandbox, "gdb", &["catch syscall reboot"], &["./copy_bytes", ENDLESS], "catchpoint");
    wait_for_traps(&sandbox, json!("syscall"), "work");
}

#[test]
fn raised_signals() {
    let sandbox = Sandbox::with_cause("raise_loop");
    debug_until_found(&sandbox, "gdb", &[], &["./raise_loop", ENDLESS], "signals");
    wait_for_place(&sandbox, "signals", "work at raise_loop.c:");
    wait_for_traps(&sandbox, json!({"signal": libc::SIGALRM}), "work");
}

#[test]
fn a_thread_for_each_task() {
    let sandbox = Sandbox::with_cause("thread_per_task");
    debug_until_found(
        &sandbox,
        "gdb",
        &["set print thread-events off"],
        &["./thread_per_task", ENDLESS],
        "thread-churn",
    );
    wait_for_traps(&sandbox, json!("new-thread"), "work");
}

#[test]
fn a_process_for_each_task() {
    let sandbox = Sandbox::with_cause("fork_per_task");
    debug_until_found(&sandbox, "gdb", &["set print inferior-events off"], &["./fork_per_task", ENDLESS], "fork-churn");
    wait_for_traps(&sandbox, json!("new-process"), "work");
}

#[test]
fn a_library_that_is_opened_again_and_again() {
    let sandbox = Sandbox::with_cause("reopen_plugin");
    sandbox.install("host/hot_library.c", &["-shared", "-fPIC"], "libhot.so");
    debug_until_found(&sandbox, "gdb", &[], &["./reopen_plugin", ENDLESS], "library-loads");
    wait_for_traps(&sandbox, json!("breakpoint"), "work");
}

#[test]
fn generated_code_that_is_registered_with_the_debugger() {
    let sandbox = Sandbox::with_cause("jit_replace");
    sandbox.install("host/hot_library.c", &["-shared", "-fPIC"], "libhot.so");
    debug_until_found(&sandbox, "gdb", &[], &["./jit_replace", ENDLESS], "jit-registration");
    wait_for_traps(&sandbox, json!("breakpoint"), "__jit_debug_register_code");
}

/// On a busy machine the wait for a CPU can leave these faults too small a share for a finding.
#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn faults_on_stand_in_managed_memory() {
    let sandbox = Sandbox::with_cause("managed_sweep");
    let _job = sandbox.start_run(&["./managed_sweep", ENDLESS]);
    sandbox.wait_for_stack(";main;work");
    wait_until("faults on managed memory are recorded", || {
        let run = sandbox.recorded_runs().remove(0);
        run.managed_faults >= 3 && run.page_faults > 1000
    });
}

#[test]
fn a_tracer_of_an_unknown_kind() {
    let sandbox = Sandbox::with_cause("hold_child");
    sandbox.install("host/debuggee.c", &[], "debuggee");
    let report =
        sample_until_found(&sandbox, &["./hold_child", ENDLESS, "./debuggee", ENDLESS, "100000"], "debugger-stops");
    assert!(report.last_run().cost("stopped") > 0.0, "{report:#?}");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_library_with_much_debug_info() {
    // Linking one object many times gives a lot of debug info without a long compilation.
    let object = compiled("causes/wide.cpp", &["-c", "-fPIC", "-O0", "-fno-eliminate-unused-debug-types"]);
    let flags = ["-shared", "-fPIC", "-Wl,--allow-multiple-definition"];
    let library =
        compiled("host/hot_library.c", &[&flags[..], &[object.to_str().unwrap(); 90], &["-lstdc++"]].concat());
    let (sandbox, plugin) = (Sandbox::with_cause("reopen_plugin"), format!("set env PLUGIN {}", library.display()));
    debug_until_found(&sandbox, "gdb", &[&plugin], &["./reopen_plugin", ENDLESS], "symbol-loading");
}

#[test]
fn a_debuginfod_server_that_never_answers() {
    let (sandbox, server) = (Sandbox::with_cause("reopen_plugin"), TcpListener::bind("127.0.0.1:0").unwrap());
    sandbox.install("host/hot_library.c", &["-shared", "-fPIC", "-s"], "libhot.so");
    let urls = format!("DEBUGINFOD_URLS=http://{}", server.local_addr().unwrap());
    let commands = ["start", "set debuginfod enabled on", "continue"].map(|command| ["-ex", command]);
    let gdb = ["env", "no_proxy=127.0.0.1", &urls, "gdb", "-nx", "-batch"];
    let session = [&gdb[..], commands.as_flattened(), &["--args", "./reopen_plugin", "1"]].concat();
    sample_until_found(&sandbox, &session, "debuginfod");
}

#[test]
fn more_busy_threads_than_cpus() {
    let sandbox = Sandbox::with_cause("crowd");
    sample_until_found(&sandbox, &["sh", "-c", "while ./crowd 3; do :; done"], "cpu-contention");
}
