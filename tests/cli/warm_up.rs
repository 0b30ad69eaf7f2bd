//! The run alone that `--under` makes first, to fill the caches.

use crate::support::{DBGPROF, RECORDING, SHELL_PROMPT, Sandbox, Terminal, wait_until};
use nix::sys::signal::Signal;

const KEPT_OUTPUT: &str = "out.dbgprof.warm-up-output";
const KEPT_ERRORS: &str = "out.dbgprof.warm-up-errors";
/// The start of a shell command that makes a warm-up and two more runs.
const THREE_RUNS: &str = "\"$DBGPROF\" run -q --sampler passive -o out.dbgprof --under gdb";
/// Runs its arguments with a socket as their standard output, and prints what comes out of it.
const THROUGH_A_SOCKET: &str = "python3 -c 'import socket, subprocess, sys; ours, theirs = socket.socketpair(); \
    subprocess.Popen(sys.argv[1:], stdout=theirs); theirs.close(); sys.stdout.buffer.write(ours.makefile(\"rb\").read())'";

/// Prints the number of its run to both streams.
const COUNTS_ITS_RUNS: &str = "echo >> runs; echo out $(wc -l < runs); echo err $(wc -l < runs) >&2";

#[test]
fn the_warm_up_is_announced_and_prepared_but_is_no_run_and_writes_nothing_to_the_users_files() {
    let sandbox = Sandbox::new();
    let output = sandbox.run(&["--prepare", "echo >> prepared", "--under", "gdb", "sh", "-c", COUNTS_ITS_RUNS]);
    let output = output.succeeded().said("3 times: a warm-up, then alone, then under gdb");
    assert_eq!(output.stdout, "out 2\nout 3\n");
    assert_eq!([KEPT_OUTPUT, KEPT_ERRORS].map(|name| sandbox.read(name)), ["out 1\n", "err 1\n"]);
    assert_eq!(sandbox.read("prepared").lines().count(), 3);
    let ids: Vec<_> = sandbox.report().runs.into_iter().map(|run| run.id).collect();
    assert_eq!(ids, ["native-1", "debugged-1"]);
}

#[test]
fn the_warm_up_can_be_left_out() {
    let output = Sandbox::new().run(&["--no-warm-up", "--under", "gdb", "sh", "-c", COUNTS_ITS_RUNS]);
    assert_eq!(output.succeeded().said("2 times").stdout, "out 1\nout 2\n");
}

#[test]
fn a_slow_warm_up_is_told_and_stays_out_of_the_ratio_also_in_a_ticket() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--under", "gdb", "sh", "-c", "test -e cache || sleep 3; touch cache"]).succeeded();
    sandbox.dbgprof(&["ticket", "-o", "ticket", RECORDING]).succeeded();
    for report in [sandbox.report(), sandbox.report_of("ticket/recording.dbgprof")] {
        assert!(report.has_note("slow-warm-up") && report.runs.len() == 2, "{report:#?}");
    }
}

/// Returns a shell command for each kind of stream, which sends the command's standard output through it to the file `seen`.
fn through_each_kind_of_stream(command: &str) -> [(&'static str, String); 3] {
    [
        ("regular", format!("{command} > seen")),
        ("fifo", format!("{command} | cat > seen")),
        ("socket", format!("{THROUGH_A_SOCKET} {command} > seen")),
    ]
}

fn kept_files(sandbox: &Sandbox) -> String {
    sandbox.shell("ls | grep warm-up").stdout
}

#[test]
fn output_that_only_the_warm_up_had_is_kept_and_named_in_spite_of_quiet() {
    for (kind, command) in through_each_kind_of_stream(&format!("{THREE_RUNS} sh -c 'cat queue 2>&-; rm -f queue'")) {
        let sandbox = Sandbox::new();
        sandbox.shell("head -c 1000000 /dev/urandom > input; cp input queue").succeeded();
        let said = sandbox.shell(&command).succeeded().stderr;
        let expected =
            format!("dbgprof: the warm-up's standard output differs from the next run's; it is in {KEPT_OUTPUT}\n");
        assert_eq!(said, expected, "{kind}");
        sandbox.shell(&format!("cmp input {KEPT_OUTPUT} && test ! -s seen")).succeeded();
    }
}

#[test]
fn the_same_output_leaves_no_file_and_each_run_sees_the_users_kind_of_stream() {
    let program = "sh -c 'stat -L -c %F /proc/$$/fd/1 | cat >> kinds; cat input'";
    for (kind, command) in through_each_kind_of_stream(&format!("{THREE_RUNS} {program}")) {
        let sandbox = Sandbox::new();
        sandbox.shell("head -c 1000000 /dev/urandom > input").succeeded();
        assert_eq!(sandbox.shell(&command).succeeded().stderr, "");
        sandbox.shell("cat input input | cmp - seen").succeeded();
        assert_eq!(sandbox.read("kinds").matches(kind).count(), 3, "{}", sandbox.read("kinds"));
        assert_eq!(kept_files(&sandbox), "");
        let recording = sandbox.read(RECORDING);
        let (runs_alone, _) = recording.rsplit_once("\n{\"run\":").unwrap();
        assert!(!runs_alone.contains(DBGPROF), "the process that copies the output was sampled");
    }
}

#[test]
fn joined_streams_stay_joined_and_an_earlier_warm_ups_file_stays() {
    let sandbox = Sandbox::new();
    for redirection in ["> seen 2>&1", "2>&1 | cat > seen"] {
        sandbox.shell(&format!("{THREE_RUNS} sh -c '{COUNTS_ITS_RUNS}' {redirection}")).succeeded();
    }
    assert_eq!(sandbox.read(KEPT_OUTPUT), "out 1\nerr 1\n");
    assert_eq!(sandbox.read(format!("{KEPT_OUTPUT}-2")), "out 4\nerr 4\n");
    let message = format!("dbgprof: the warm-up's output differs from the next run's; it is in {KEPT_OUTPUT}-2");
    assert_eq!(sandbox.read("seen"), format!("out 5\nerr 5\n{message}\nout 6\nerr 6\n"));
}

#[test]
fn a_terminal_shows_the_warm_up_while_the_other_stream_is_kept() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox);
    let command = format!("{THREE_RUNS} sh -c '{COUNTS_ITS_RUNS}' > seen\n");
    terminal.ask(&command, &["err 1", "err 2", KEPT_OUTPUT, "err 3", SHELL_PROMPT]);
    terminal.close();
    assert_eq!([KEPT_OUTPUT, "seen"].map(|name| sandbox.read(name)), ["out 1\n", "out 2\nout 3\n"]);
}

#[test]
fn the_output_is_kept_if_no_run_follows_or_if_its_file_is_deleted() {
    let sandbox = Sandbox::new();
    let failed = sandbox.shell(&format!("{THREE_RUNS} --prepare 'mkdir once' echo only")).exited(125);
    failed.said(&format!("has no later run to be compared with; it is in {KEPT_OUTPUT}"));
    assert_eq!(sandbox.read(KEPT_OUTPUT), "only\n");

    let tidied =
        sandbox.shell(&format!("{THREE_RUNS} --prepare 'rm -f out.dbgprof.*' sh -c '{COUNTS_ITS_RUNS}' 2>&1 | cat"));
    assert!(tidied.stdout.contains("it is in recovered.warm-up-output"), "{tidied:?}");
    assert_eq!(sandbox.read("recovered.warm-up-output"), "out 1\nerr 1\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn output_that_finds_no_room_is_passed_on_whole() {
    let sandbox = Sandbox::new();
    sandbox.shell("head -c 1500000 /dev/urandom > input; mkdir small").succeeded();
    let run = format!("{} cat input | cat > seen", THREE_RUNS.replace(RECORDING, "small/out"));
    let script = format!("mount -t tmpfs -o size=1m none small && {run}; ls small");
    let output = sandbox.finish(sandbox.command("unshare").args(["-Urm", "sh", "-c", &script])).succeeded();
    assert_eq!(
        output.said("so it was passed on: it would take over 256 MiB, or half of the disk's free space").stdout,
        "out\n"
    );
    sandbox.shell("cat input input input | cmp - seen").succeeded();
}

#[test]
fn a_program_that_writes_to_a_pipe_outlives_a_killed_dbgprof() {
    let program = "echo >> runs; echo before; if test $(wc -l < runs) = $0; then \
                   echo $PPID > parent; mv parent waiting; until test -e go; do sleep 0.01; done; fi; echo after";
    for (fatal_run, receiver) in [(1, KEPT_OUTPUT), (2, "seen")] {
        let sandbox = Sandbox::new();
        let script = format!("{{ {THREE_RUNS} sh -c '{program}' {fatal_run}; touch go; }} | cat > seen");
        let mut job = sandbox.start(sandbox.command("sh").args(["-c", &script]));
        wait_until("the program waits", || sandbox.path("waiting").exists());
        let dbgprof = nix::unistd::Pid::from_raw(sandbox.read("waiting").trim().parse().unwrap());
        nix::sys::signal::kill(dbgprof, Signal::SIGKILL).unwrap();
        job.finish().succeeded();
        assert_eq!(sandbox.read(receiver), "before\nafter\n");
    }
}

#[test]
fn a_reader_that_leaves_ends_the_program_as_it_would_alone() {
    let program = "test -e warm && exec yes; touch warm; echo first";
    let script = format!("{{ env --default-signal {THREE_RUNS} sh -c '{program}'; echo $? >&2; }} | head -1");
    assert_eq!(Sandbox::new().shell(&script).succeeded().said("141").stdout, "y\n");
}

#[test]
fn what_a_child_of_the_warm_up_writes_late_is_kept_too() {
    let sandbox = Sandbox::new();
    let program = "if mkdir first; then (until test -e go; do sleep 0.01; done; echo late) & fi 2> /dev/null";
    sandbox.run(&["-q", "--under", "gdb", "sh", "-c", program]).succeeded().said("out.dbgprof.warm-up-output");
    std::fs::write(sandbox.path("go"), "").unwrap();
    wait_until("the late line is kept", || sandbox.read("out.dbgprof.warm-up-output") == "late\n");
}
