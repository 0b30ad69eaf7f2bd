//! Runs that are cut short, and a dbgprof that is killed.

use crate::support::{
    DBGPROF, Job, RECORDING, Sandbox, both_debuggers, cuda_gdb, debuggers, variants, wait_until, with_samplers_in_turn,
};
use nix::sys::signal::Signal;
use std::path::PathBuf;
use std::time::Duration;

const ENDLESS: [&str; 3] = ["./debuggee", "1000000000", "100000"];

fn wait_until_sampling(sandbox: &Sandbox, job: &Job) {
    job.wait_for_output("ready");
    wait_until("the recording opens", || sandbox.dbgprof(&["report", RECORDING]).code == Some(0));
}

/// Makes the next signal arrive at a random point of dbgprof's work.
fn sleep_for_a_random_time() {
    std::thread::sleep(Duration::from_micros(fastrand::u64(..30_000)));
}

#[test]
fn a_signal_to_dbgprof_ends_the_program_and_still_gives_the_summary() {
    let sandbox = Sandbox::with("debuggee");
    for (signal, sampler) in with_samplers_in_turn(&[Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]) {
        let mut job = sandbox.start_run(&[&["--sampler", sampler, "--rate", "2000"], &ENDLESS[..]].concat());
        wait_until_sampling(&sandbox, &job);
        sleep_for_a_random_time();
        job.signal(signal);
        job.finish().exited(128 + Signal::SIGTERM as i32).said(&format!("cut short by {signal}")).said("Saved to");
        assert!(sandbox.report().last_run().cut);
        assert_eq!(sandbox.processes(), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_signal_in_the_debugged_run_ends_the_program_and_its_debugger() {
    let sandbox = Sandbox::with("debuggee");
    let second_is_endless = format!("test -e ran && exec {}; touch ran", ENDLESS.join(" "));
    for (debugger, signal) in debuggers().iter().cycle().zip([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]) {
        let mut job = sandbox.start_run(&[
            "--sampler",
            "ptrace",
            "--rate",
            "2000",
            "--no-warm-up",
            "--under",
            debugger,
            "sh",
            "-c",
            &second_is_endless,
        ]);
        wait_until_sampling(&sandbox, &job);
        sleep_for_a_random_time();
        job.signal(signal);
        job.finish().exited(128 + Signal::SIGTERM as i32).said("The debugged run was cut short");
        assert_eq!(sandbox.report().slowdown.unwrap().basis, "estimated");
        assert_eq!(sandbox.processes(), [] as [PathBuf; 0]);
        std::fs::remove_file(sandbox.path("ran")).unwrap();
    }
}

#[test]
fn a_signal_between_runs_starts_no_other() {
    let sandbox = Sandbox::new();
    // A full pipe holds dbgprof after the first run, until it can pass on the program's line.
    let runs = format!("{DBGPROF} run -o {RECORDING} --repeat 2 --progress ran sh -c 'echo $PPID >> parent; echo ran'");
    let interrupt =
        format!("until test -e code || zgrep -qs '^.\"end' {RECORDING}; do sleep 0.02; done; kill -INT $(cat parent)");
    sandbox.shell(&format!(
        "{{ head -c $((16 * $(getconf PAGESIZE))) /dev/zero; {runs}; echo $? > code; }} | {{ {interrupt}; cat > /dev/null; }}"
    ));
    assert_eq!((sandbox.read("code").trim(), sandbox.read("parent").lines().count()), ("130", 1));
    let report = sandbox.report();
    assert!(report.runs.len() == 1 && !report.last_run().cut, "{report:#?}");
}

/// Returns the command of a debugger that counts the hits of a breakpoint in the endless program.
fn counting_hits(debugger: &str) -> Vec<&str> {
    let commands =
        ["break milestone", "ignore 1 1000000000", "run", "info breakpoints"].map(|command| ["-ex", command]);
    [&[debugger, "-batch"], commands.as_flattened(), &["--args"], &ENDLESS].concat()
}

/// Starts dbgprof on a command that goes on until `assert_ends_undisturbed` is called.
fn start_until_stopped(sandbox: &Sandbox, environment: &[(&str, &str)], options: &[&str], command: &[&str]) -> Job {
    sandbox.shell(&format!("rm -f stop {RECORDING}")).succeeded();
    let mut dbgprof = sandbox.command(DBGPROF);
    dbgprof.env("STOP_FILE", "stop").envs(environment.iter().copied());
    sandbox.start(dbgprof.args(["run", "-o", RECORDING]).args(options).arg("--").args(command))
}

/// Lets the program end. Its result, and the debugger's count of hits, must fit the number of rounds that it has done.
#[track_caller]
fn assert_ends_undisturbed(sandbox: &Sandbox, job: &Job, is_debugged: bool) {
    std::fs::write(sandbox.path("stop"), "").unwrap();
    wait_until("the program and its debugger end", || sandbox.processes().is_empty());
    let output = job.stdout();
    let rounds =
        output.lines().find_map(|line| line.strip_prefix("rounds ")).expect("the program did not reach its end");
    let unsampled = sandbox.shell(&format!("./debuggee {rounds} {}", ENDLESS[2])).succeeded().stdout;
    assert!(output.contains(&unsampled.replace("ready\n", "")), "{unsampled} is not in {output}");
    // gdb prints no count for a breakpoint that was never hit.
    let hits = output.split_once("already hit ").map_or("0", |(_, rest)| rest.split(' ').next().unwrap());
    assert!(!is_debugged || hits == rounds, "{output}");
}

#[test]
#[ignore = "needs cuda-gdb"]
fn a_program_and_its_debugger_outlive_a_killed_dbgprof() {
    let (sandbox, [gdb, cuda_gdb]) = (Sandbox::with("debuggee"), both_debuggers());
    for (command, is_debugged) in
        [(ENDLESS.to_vec(), false), (counting_hits(&gdb), true), (counting_hits(&cuda_gdb), true)]
    {
        for sampler in variants(["ptrace"], ["ptrace", "ptrace", "perf"]) {
            // At this rate dbgprof is in the middle of a stop for much of its time.
            let mut job = start_until_stopped(&sandbox, &[], &["--sampler", sampler, "--rate", "10000"], &command);
            sandbox.wait_for_stack(";run;work");
            let before = sandbox.report().runs.remove(0);
            sleep_for_a_random_time();
            job.signal(Signal::SIGKILL);
            assert_eq!(job.finish().code, None);
            assert_ends_undisturbed(&sandbox, &job, is_debugged);
            // The recording keeps all that was written before the kill, and says that it is incomplete.
            let report = sandbox.report();
            let run = report.last_run();
            assert!(
                run.wall_s >= before.wall_s && run.stacks.taken >= before.stacks.taken,
                "{before:?} became {run:?}"
            );
            assert!(run.stacks.taken > 0 && run.cut && report.has_note("damaged"), "{report:?}");
        }
    }
}

#[test]
fn the_recording_opens_from_the_programs_first_moment() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["sh", "-c", "kill -KILL $PPID"]).code, None);
    assert!(sandbox.report().last_run().cut);
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn a_breakpoint_that_overtakes_a_borrows_signal_counts_once_though_dbgprof_is_killed() {
    let sandbox = Sandbox::with("debuggee");
    sandbox.install("tools/aim.c", &["-shared", "-fPIC"], "aim.so");
    let library = sandbox.path("aim.so");
    // dbgprof is killed before it sends the signal, just after, once it has read the stop's cause, and in the drain.
    for (calls, debugger) in [-1, 0, 4, 8].into_iter().zip(debuggers().iter().cycle()) {
        let environment = [("LD_PRELOAD", library.to_str().unwrap()), ("AIM", &format!("o 3 {calls}"))];
        let options = ["--sampler", "ptrace", "--rate", "2000"];
        let mut job = start_until_stopped(&sandbox, &environment, &options, &counting_hits(debugger));
        assert_eq!(job.finish().code, None);
        assert_ends_undisturbed(&sandbox, &job, true);
    }
}

#[test]
#[ignore = "needs cuda-gdb"]
fn duration_cuts_each_run_and_nothing_is_called_added() {
    let sandbox = Sandbox::with("debuggee");
    let output = sandbox.run(&[&["--duration", "1s", "--under", &cuda_gdb()], &ENDLESS[..]].concat()).succeeded();
    assert!(!output.said("The debugged run was cut short by --duration").stderr.contains("added"));
    assert!(sandbox.report().runs.iter().all(|run| run.cut));
    assert_eq!(sandbox.processes(), [] as [PathBuf; 0]);
}

#[test]
fn at_the_end_of_duration_only_a_program_that_is_cleaning_up_gets_more_time() {
    let sandbox = Sandbox::new();
    // A shell hands on an ignored signal, so the program is deaf to SIGTERM from its first instruction.
    let deaf = "trap '' TERM; exec \"$DBGPROF\" run --duration 100ms -o deaf sh -c 'sleep 8; touch survived'";
    sandbox.shell(deaf).succeeded();
    sandbox
        .run(&["--duration", "1s", "sh", "-c", "trap 'sleep 1.5; touch saved; exit' TERM; while :; do sleep 0.1; done"])
        .succeeded();
    assert_eq!(["survived", "saved"].map(|name| sandbox.path(name).exists()), [false, true]);
}

#[test]
fn a_program_that_ignores_term_is_killed() {
    let sandbox = Sandbox::new();
    let mut job = sandbox.start_run(&["sh", "-c", "trap 'echo term' TERM; echo ready; while :; do sleep 0.1; done"]);
    job.wait_for_output("ready");
    job.signal(Signal::SIGINT);
    job.wait_for_output("term");
    // After a second signal, dbgprof does not wait the usual ten seconds.
    job.signal(Signal::SIGINT);
    job.finish().exited(128 + Signal::SIGKILL as i32);
    assert_eq!(sandbox.processes(), [] as [PathBuf; 0]);
}

#[test]
fn duration_does_not_end_the_users_own_debugger() {
    let sandbox = Sandbox::new();
    let until_told = "shell until test -e go; do sleep 0.05; done";
    let arguments = [
        "run",
        "-o",
        RECORDING,
        "--duration",
        "100ms",
        "gdb",
        "-batch",
        "-ex",
        until_told,
        "-ex",
        "echo done",
        "-ex",
        "quit 3",
    ];
    let mut job = sandbox.start(sandbox.command(DBGPROF).args(arguments));
    wait_until("sampling ends", || sandbox.dbgprof(&["report", RECORDING]).stdout.contains("by --duration"));
    std::fs::write(sandbox.path("go"), "").unwrap();
    assert_eq!(job.finish().exited(3).stdout, "done");
}
