//! `dbgprof reach` leaves the program as it is: its calls, its streams, its surroundings and its end.

use crate::reach::{WALK_EXIT, assert_printed, assert_reaches, reach, with_stand_in_driver, with_walk};
use crate::support::{DBGPROF, SHELL_PROMPT, Sandbox, Terminal, cuda_gdb, in_repository, wait_until};
use nix::sys::signal::{Signal, kill};

fn with_program(name: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.install(&format!("reach/{name}.c"), flags, name);
    sandbox
}

#[test]
fn calls_are_whole_beside_ignored_signals_and_across_a_hand_over() {
    let sandbox = Sandbox::with("whole_calls");
    reach(&sandbox, "", "./whole_calls 9 children").succeeded().said("did not crash");
    for hit in [3, 11, 23] {
        let options = format!("--at tick --hit {hit} --ex 'shell rm go-on'");
        sandbox.shell("touch go-on").succeeded();
        reach(&sandbox, &options, "./whole_calls 2 children").succeeded().said("takes over");
    }
}

#[test]
fn a_write_that_breaks_its_pipe_at_the_hand_over_raises_one_signal() {
    let reached = reach(&with_program("broken_pipes", &[]), "--at checkpoint", "./broken_pipes").succeeded();
    assert_eq!(reached.stdout, "4 writers, 4 signals\n");
}

#[test]
fn sleeping_threads_finish_their_transfers_and_keep_their_deadlines() {
    let options = "--at checkpoint --ex 'thread apply all backtrace' --ex 'shell sleep 2'";
    let reached = reach(&with_program("sleepers", &[]), options, "./sleepers").succeeded();
    assert_eq!(reached.stdout, "write 1048576\nrecv 200\nepoll_wait 0\nselect 0\nsigtimedwait -11\nread -11\n");
    assert_printed(&reached, &[" in in_write ", " in in_recv ", " in in_epoll_wait ", " in in_socket_read "]);
}

#[test]
#[ignore = "needs cuda-gdb"]
fn the_program_finds_no_tracer_handler_descriptor_or_variable() {
    let sandbox = with_program("crashes", &[]);
    for options in ["--at fault --after-output never", &format!("--under {}", cuda_gdb())] {
        assert_eq!(reach(&sandbox, options, "./crashes").succeeded().stdout, sandbox.shell("./crashes").stdout);
    }
}

#[test]
fn the_agent_stays_out_of_the_way_of_handlers_limits_and_seccomp_filters() {
    let sandbox = with_program("confined", &[]);
    let cases = [
        ("signal-stacks", "on the signal stack: 0\nflag: 1\non the signal stack: 1\n"),
        ("children", "interruptions: 0\n"),
        ("little-space", "threads: 300\n"),
        ("no-kill", "loaded\n"),
        ("no-memfd echo started", "started\n"),
    ];
    for (way, output) in cases {
        assert_eq!(reach(&sandbox, "", &format!("./confined {way}")).succeeded().stdout, output, "{way}");
    }
    for way in ["no-mount", "timer"] {
        assert_reaches(&sandbox, "--at step --hit 900 --ex 'print turns'", &format!("./confined {way}"), &["= 899\n"]);
    }
    let limited = "ulimit -f 1000; \"$DBGPROF\" reach --under gdb --batch --at step -- ./confined no-mount";
    sandbox.shell(limited).succeeded().said("takes over");
}

#[test]
fn no_thread_is_left_waiting_in_a_process_that_cannot_be_traced() {
    let sandbox = with_program("confined", &[]);
    let without_privileges = if nix::unistd::geteuid().is_root() { "setpriv --bounding-set -all" } else { "" };
    let script = format!(
        "{without_privileges} \"$DBGPROF\" reach --under gdb --at step --hit 2000000 -- ./confined untraceable"
    );
    assert_eq!(sandbox.shell(&script).succeeded().said("cannot follow").stdout, "joined\n");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_thread_that_is_cancelled_while_it_writes_runs_its_destructors() {
    let sandbox = Sandbox::new();
    sandbox.install("host/cancelled_writers.cpp", &[], "writers");
    reach(&sandbox, "--after-output never", "./writers lines").succeeded().said("skipped destructors: 0 ");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_leak_checker_and_another_debugger_can_trace_the_program() {
    let sandbox = with_program("entries", &["-fsanitize=address"]);
    assert_printed(&reach(&sandbox, "--at next --hit 99", "./entries 3").succeeded(), &["total 3"]);

    let sandbox = with_walk("-O0");
    let mut job = sandbox
        .start(sandbox.command(DBGPROF).args("reach --under gdb --at step --hit 99 -- ./walk wait 10".split(' ')));
    job.wait_for_output("waiting");
    let status = std::fs::read_to_string(format!("/proc/{}/status", job.child())).unwrap();
    assert!(status.contains("Name:\twalk\n") && status.contains("TracerPid:\t0\n"), "{status}");
    std::fs::write(sandbox.path("go"), "").unwrap();
    job.finish().exited(WALK_EXIT);
}

#[test]
fn crashes_are_caught_in_threads_in_forks_and_after_the_programs_own_handler() {
    let sandbox = with_program("crashes", &[]);
    let cases = [
        ("thread-overflow", "descend (depth="),
        ("stack-restored", "descend (depth="),
        ("together", "in fault ("),
        ("one-shot", "in fault ("),
        ("raised-again", "in fault ("),
        ("handled-abort", "abort ()"),
        ("in-fork", "in fault ("),
    ];
    for (way, place) in cases {
        assert_reaches(&sandbox, "--ex 'backtrace 9'", &format!("./crashes {way}"), &[place])
            .said("the program received");
    }
    reach(&sandbox, "", "./crashes blocked")
        .exited(139)
        .said("SIGSEGV ended the program where no signal handler could run");
}

#[test]
fn each_call_counts_once_whatever_the_function_begins_with() {
    for flags in [&["-O2"][..], &["-Os"], &["-Os", "-static-pie"]] {
        let sandbox = with_program("entries", flags);
        for function in ["count_down", "next", "empty"] {
            reach(&sandbox, &format!("--at {function} --hit 999"), "./entries 100").said("there were 100 calls");
        }
        assert_reaches(&sandbox, "--at next --hit 40", "./entries 100", &["next (number=number@entry=39)"]);
    }
}

#[test]
#[ignore = "needs a C++ compiler and musl"]
fn static_and_musl_programs_are_watched_too() {
    let sandbox = with_walk("-O0");
    let source = in_repository("testprogs/reach");
    let build = "for name in entries crashes; do musl-gcc -g -static $0/$name.c -o musl-$name && \
                 cc -g -static $0/$name.c -o glibc-$name && musl-gcc -g $0/$name.c -o dynamic-$name || exit; done";
    sandbox.finish(sandbox.command("sh").args(["-c", build]).arg(source)).succeeded();
    for libc in ["musl", "glibc"] {
        let options = "--after-output '^turn 5$' --at next --hit 2";
        assert_reaches(&sandbox, options, &format!("./{libc}-entries 9"), &["next (number=5)"]);
    }
    for libc in ["musl", "glibc", "dynamic"] {
        assert_reaches(&sandbox, "", &format!("./{libc}-crashes one-shot"), &["in fault ("]);
    }
}

#[test]
#[ignore = "needs a C++ compiler and Go"]
fn a_go_program_is_counted_read_and_followed() {
    let sandbox = with_walk("-O0");
    let mut build = sandbox.command("go");
    build.args(["build", "-o", "descend"]).arg(in_repository("testprogs/languages/descend.go"));
    sandbox.finish(build.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go"))).succeeded();
    assert_reaches(&sandbox, "--at main.descend --hit 4000", "./descend", &["(depth=4000"]);
    reach(&sandbox, "--after-output '^sum'", "./descend").succeeded().said("reached the line of output");
    assert_reaches(&sandbox, "--at ns::step --hit 3", "./descend ./walk plain 5", &["step (turn=3)"]);
}

#[test]
fn the_debugger_neither_writes_to_the_programs_output_nor_reads_its_input() {
    let sandbox = Sandbox::new();
    let script = "seq 200000 > in; cat in | setsid -w \"$DBGPROF\" reach --under gdb --at write --hit 3 -- \
                  sh -c 'exec tr 0 0' > out && cmp in out";
    sandbox.shell(script).succeeded().said("there is no terminal").said("Temporary breakpoint 1, ");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn on_a_terminal_the_debugger_talks_to_the_terminal_and_not_to_a_redirected_stream() {
    let sandbox = with_walk("-O0");
    let mut terminal = Terminal::open(&sandbox);
    terminal.ask("\"$DBGPROF\" reach --under gdb --at step --hit 5 -- ./walk plain 10 > out 2> err\n", &["gdb) "]);
    terminal.ask("print missing\n", &["No symbol", "gdb) "]);
    terminal.ask("detach\nquit\n", &[SHELL_PROMPT]);
    terminal.close();
    assert_eq!(sandbox.read("out"), "total 55\n");
    let errors = sandbox.read("err");
    assert!(errors.contains("reached call 5") && !errors.contains("No symbol") && !errors.contains("gdb)"), "{errors}");
}

#[test]
#[ignore = "needs Python 3.13"]
fn python_is_stopped_at_its_line_and_sees_no_terminal() {
    let sandbox = Sandbox::new();
    let script = "import sys\nfor turn in range(9):\n    print('turn', turn, sys.stdout.isatty(), type(sys.stdout.buffer))\n    \
                  open('last', 'w').write(str(turn))\n";
    std::fs::write(sandbox.path("turns.py"), script).unwrap();
    let options = "--after-output '^turn 5' --ex 'shell echo last: $(cat last)'";
    for python in [
        "/usr/bin/python3".into(),
        crate::support::installed(&std::env::var("DBGPROF_PYTHON_3_13").unwrap_or("python3.13".into())),
    ] {
        assert_reaches(&sandbox, options, &format!("env -u PYTHONUNBUFFERED {python} turns.py"), &["last: 4"]);
    }
}

#[test]
#[ignore = "needs cuda-gdb"]
fn a_stand_in_drivers_device_exception_never_leaves_the_job_waiting() {
    let sandbox = with_stand_in_driver();
    let under = format!("--under {}", cuda_gdb());
    let after_trigger = reach(&sandbox, &format!("{under} --at scale --hit 2"), "./launches 5 fault").exited(137);
    assert_eq!(after_trigger.said("was killed, because the driver").stdout, "launched\n");
    // A rank that is not watched gets the error, as it does alone.
    reach(&sandbox, &format!("{under} --rank 1"), "env PMIX_RANK=0 ./launches 5 fault").exited(3);

    let arguments = format!("reach {under} -- ./launches 5 fault wait");
    let job = sandbox.start(sandbox.command(DBGPROF).args(arguments.split(' ')));
    job.wait_for_output("launched");
    kill(job.worker(), Signal::SIGKILL).unwrap();
    wait_until("dbgprof has ended", || sandbox.processes().len() == 1);
    std::fs::write(sandbox.path("go"), "").unwrap();
    wait_until("the program has ended", || sandbox.processes().is_empty());
}
