//! Runs that are cut short, and a dbgprof that is killed.

use crate::support::{DBGPROF, Job, RECORDING, SAMPLERS, Sandbox, debuggers, wait_until};
use nix::sys::signal::Signal;
use std::time::Duration;

const ENDLESS: [&str; 3] = ["./debuggee", "1000000000", "100000"];

fn wait_until_sampling(sandbox: &Sandbox, job: &Job) {
    job.wait_for_output("ready");
    wait_until("the recording opens", || sandbox.dbgprof(&["report", RECORDING]).code == Some(0));
}

/// Not a wait for anything: it makes the next signal land at a random point of dbgprof's work.
fn pick_a_moment() {
    std::thread::sleep(Duration::from_micros(fastrand::u64(..30_000)));
}

/// The processes that still have the sandbox as their directory.
fn survivors(sandbox: &Sandbox) -> usize {
    let directory = sandbox.path("").canonicalize().unwrap();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes.filter(|process| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == directory)).count()
}

#[test]
fn a_signal_to_dbgprof_ends_the_program_and_still_gives_the_summary() {
    let sandbox = Sandbox::with("debuggee");
    for (signal, sampler) in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]
        .into_iter()
        .flat_map(|signal| SAMPLERS.map(|sampler| (signal, sampler)))
    {
        let mut job = sandbox.start_run(&[&["--sampler", sampler, "--rate", "2000"], &ENDLESS[..]].concat());
        wait_until_sampling(&sandbox, &job);
        pick_a_moment();
        job.signal(signal);
        job.finish().exited(128 + Signal::SIGTERM as i32).said(&format!("cut short by {signal}")).said("Saved to");
        assert!(sandbox.report().last_run().cut);
        assert_eq!(survivors(&sandbox), 0);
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
            "--under",
            debugger,
            "sh",
            "-c",
            &second_is_endless,
        ]);
        wait_until_sampling(&sandbox, &job);
        pick_a_moment();
        job.signal(signal);
        job.finish().exited(128 + Signal::SIGTERM as i32).said("The debugged run was cut short");
        assert_eq!(sandbox.report().slowdown.unwrap().basis, "estimated");
        assert_eq!(survivors(&sandbox), 0);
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
        "{{ head -c 65536 /dev/zero; {runs}; echo $? > code; }} | {{ {interrupt}; cat > /dev/null; }}"
    ));
    assert_eq!((sandbox.read("code").trim(), sandbox.read("parent").lines().count()), ("130", 1));
    let report = sandbox.report();
    assert!(report.runs.len() == 1 && !report.last_run().cut, "{report:#?}");
}

/// At this rate dbgprof is in the middle of a stop for much of its time.
fn assert_outlives_dbgprof(sandbox: &Sandbox, command: &[&str], expected: &[&str]) {
    for sampler in ["ptrace", "ptrace", "ptrace", "perf"] {
        let _ = std::fs::remove_file(sandbox.path(RECORDING));
        let mut job = sandbox.start_run(&[&["--sampler", sampler, "--rate", "10000", "--"], command].concat());
        wait_until_sampling(sandbox, &job);
        pick_a_moment();
        job.signal(Signal::SIGKILL);
        job.finish();
        wait_until("the program and its debugger end", || survivors(sandbox) == 0);
        assert!(expected.iter().all(|line| job.stdout().contains(line)), "{expected:?} is not in {}", job.stdout());
        assert!(sandbox.report().last_run().wall_s >= 0.0);
    }
}

#[test]
fn a_program_and_its_debugger_outlive_a_killed_dbgprof() {
    let sandbox = Sandbox::with("debuggee");
    let program = ["./debuggee", "200", "500000"];
    let result = sandbox.shell(&program.join(" ")).succeeded().stdout.replace("ready\n", "");
    assert_outlives_dbgprof(&sandbox, &program, &[&result]);
    for debugger in debuggers() {
        let commands = ["break milestone", "ignore 1 1000", "run", "info breakpoints"].map(|command| ["-ex", command]);
        let session = [&[&debugger, "-batch"], commands.as_flattened(), &["--args"], &program].concat();
        assert_outlives_dbgprof(&sandbox, &session, &[&result, "already hit 200 times"]);
    }
}

#[test]
fn the_recording_opens_from_the_programs_first_moment() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["sh", "-c", "kill -KILL $PPID"]).code, None);
    assert!(sandbox.report().last_run().cut);
}

#[test]
fn a_breakpoint_that_overtakes_a_borrows_signal_counts_once_though_dbgprof_is_killed() {
    let sandbox = Sandbox::with("debuggee");
    sandbox.compile("soak/aim.c", &["-shared", "-fPIC", "-o", "aim.so"]);
    let program = ["./debuggee", "200", "500000"];
    let result = sandbox.shell(&program.join(" ")).succeeded().stdout.replace("ready\n", "");
    let commands = ["break milestone", "ignore 1 1000", "run", "info breakpoints"].map(|command| ["-ex", command]);
    // Before the signal is sent, just after, with the stop's cause read, and in the drain.
    for (calls, debugger) in [-1, 0, 4, 8].into_iter().zip(debuggers().iter().cycle()) {
        wait_until("a borrow is overtaken", || {
            let mut command = sandbox.command(DBGPROF);
            command.env("LD_PRELOAD", sandbox.path("aim.so")).env("AIM", format!("o 3 {calls}"));
            command.args(["run", "-o", RECORDING, "--sampler", "ptrace", "--rate", "2000", "--", debugger, "-batch"]);
            let mut job = Job::start(command.args(commands.as_flattened()).arg("--args").args(program));
            let was_killed = job.finish().code.is_none();
            wait_until("the program and its debugger end", || survivors(&sandbox) == 0);
            let output = job.stdout();
            assert!(output.contains(&result) && output.contains("already hit 200 times"), "after {calls}: {output}");
            was_killed
        });
    }
}

#[test]
fn duration_cuts_each_run_and_nothing_is_called_added() {
    let sandbox = Sandbox::with("debuggee");
    let output = sandbox.run(&[&["--duration", "2s", "--under", "gdb"], &ENDLESS[..]].concat()).succeeded();
    assert!(!output.said("The debugged run was cut short by --duration").stderr.contains("added"));
    assert!(sandbox.report().runs.iter().all(|run| run.cut));
    assert_eq!(survivors(&sandbox), 0);
}

#[test]
fn a_program_that_ignores_term_is_killed() {
    let sandbox = Sandbox::new();
    let mut job = sandbox.start_run(&["sh", "-c", "trap 'echo term' TERM; echo ready; while :; do sleep 1; done"]);
    job.wait_for_output("ready");
    job.signal(Signal::SIGINT);
    job.wait_for_output("term");
    // Asked a second time, dbgprof does not wait out the ten seconds.
    job.signal(Signal::SIGINT);
    job.finish().exited(128 + Signal::SIGKILL as i32);
    assert_eq!(survivors(&sandbox), 0);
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
    let mut job = Job::start(sandbox.command(DBGPROF).args(arguments));
    wait_until("sampling ends", || sandbox.dbgprof(&["report", RECORDING]).stdout.contains("by --duration"));
    std::fs::write(sandbox.path("go"), "").unwrap();
    assert_eq!(job.finish().exited(3).stdout, "done");
}
