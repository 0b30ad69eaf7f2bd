//! `fast-continue` at the prompt of `dbgprof reach`. The loops are so long that a debugger which tested each pass would time out.

use crate::reach::{WALK_EXIT, assert_printed, assert_reaches, reach, with_walk};
use crate::reach_conditions::{line, with_states};
use crate::support::{DBGPROF, SHELL_PROMPT, Terminal, cuda_gdb};

fn commands(given: &[&str]) -> String {
    given.iter().map(|command| format!(" --ex '{command}'")).collect()
}

#[test]
#[ignore = "needs a C++ compiler"]
fn breakpoints_keep_their_conditions_ignore_counts_numbers_and_displays() {
    let in_line = format!("break {} if turn % 2000000 == 0", line("// all variables"));
    let given = commands(&[
        &in_line,
        "break Solver::advance",
        "ignore 3 4999999",
        "print 77",
        "display total != 0",
        "fast-continue",
        "print turn",
        "fast-continue",
        "print turn",
        "fast-continue",
        "print steps",
        "delete 3",
        "print $1",
        "info breakpoints",
        "fast-continue",
        "print turn",
        "fast-continue",
    ]);
    let expected = [
        "Breakpoint 2, visit",
        "$2 = 2000000",
        "$3 = 4000000",
        "Breakpoint 3, Solver::advance",
        "$4 = 7499998",
        "$5 = 77",
        "already hit 2 times",
        "1: total != 0 = true",
        "$6 = 6000000",
        "exited normally]",
    ];
    for optimisation in ["-O0", "-O2"] {
        assert_reaches(&with_states(&[optimisation]), &format!("--at visit {given}"), "./states 6000001", &expected);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn it_works_from_an_outer_frame_and_refuses_a_count() {
    let given = commands(&["up", "break visit if turn == 900", "fast-continue 5", "fast-continue", "print turn"]);
    assert_reaches(
        &with_states(&["-O0"]),
        &format!("--at visit {given}"),
        "./states 1000",
        &["takes no count", "$1 = 900"],
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn it_continues_as_usual_in_a_function_that_the_debugger_has_called() {
    let given = commands(&["break is_late", "print is_late(3)", "delete", "fast-continue"]);
    let expected = ["because a thread is in a function that the debugger has called", "total "];
    assert_reaches(&with_states(&["-O0"]), &format!("--at visit {given}"), "./states 10", &expected);
}

#[test]
#[ignore = "needs a C++ compiler and cuda-gdb"]
fn it_works_in_a_cuda_gdb_without_python() {
    let given = commands(&["break visit if turn == 3000000", "fast-continue", "print turn"]);
    assert_reaches(
        &with_states(&["-O2"]),
        &format!("--under {} --at visit {given}", cuda_gdb()),
        "./states 3000001",
        &["$1 = 3000000"],
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn no_hit_is_missed_or_seen_twice_in_threads() {
    let given = commands(&[
        "break visit",
        "ignore 2 3000000",
        "fast-continue",
        "print *(long *) &shared_calls",
        "delete",
        "fast-continue",
    ]);
    let reached = assert_reaches(
        &with_walk("-O0"),
        &format!("--at in_threads {given}"),
        "./walk threads 1000000 4",
        &[&format!("exited with code {WALK_EXIT}]")],
    );
    let calls: u64 = regex::Regex::new(r"\$1 = (\d+)").unwrap().captures(&reached.stderr).unwrap()[1].parse().unwrap();
    // Each other thread can stand between its ignored hit and its addition.
    assert!((2_999_997..=3_000_000).contains(&calls), "{calls}");
}

/// The driver is a stand-in. With a driver, the threads wait for the detach at the breakpoints, and are not parked.
#[test]
fn with_a_driver_no_hit_is_missed_or_seen_twice_either() {
    let sandbox = crate::reach::with_stand_in_driver();
    let again = "--ex fast-continue --ex 'print turn'";
    let options = format!(
        "--at launches.c:21 --hit 5 --ex 'break launches.c:19' --ex 'break launches.c:20' {again} {again} {again} --ex 'delete 2' --ex 'condition 3 turn == 300000' {again}"
    );
    let reached =
        assert_reaches(&sandbox, &options, "./launches 300001", &["$1 = 6\n", "$2 = 6\n", "$3 = 7\n", "$4 = 300000\n"]);
    assert!(!reached.stderr.contains("as usual"), "{}", reached.stderr);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_crash_brings_the_prompt_back() {
    let options = format!("--at visit {}", commands(&["fast-continue", "print total != 0"]));
    assert_reaches(
        &with_states(&["-O0"]),
        &options,
        "./states 3000000 crash",
        &["Program received signal SIGSEGV", "// the crash", "$1 = true"],
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn what_cannot_be_carried_is_named_and_still_stops_the_program() {
    let sandbox = with_states(&["-O0"]);
    let cases = [
        ("watch grid::width", "watchpoint 2 needs the debugger", "New value"),
        ("catch syscall write", "catchpoint 2 needs the debugger", "(call to syscall write)"),
        ("break visit thread 1", "breakpoint 2 is for one thread", "visit (turn=2,"),
    ];
    for (command, reason, stop) in cases {
        assert_printed(
            &reach(&sandbox, &format!("--at visit {}", commands(&[command, "fast-continue"])), "./states 9")
                .succeeded(),
            &[reason, stop],
        );
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn on_a_terminal_ctrl_c_brings_the_prompt_back_and_the_program_can_read() {
    let sandbox = with_states(&["-O0"]);
    let mut terminal = Terminal::open(&sandbox);
    terminal.ask(
        &format!("{DBGPROF} reach --under gdb --at visit -- sh -c './states 30 wait; echo $? > code'\n"),
        &["(gdb) "],
    );
    terminal.ask("fast-continue\n", &["waiting"]);
    terminal.ask("\x03", &["#0 ", "(gdb) "]);
    terminal.ask("break visit if turn == 25\n", &["(gdb) "]);
    sandbox.shell("touch go").succeeded();
    terminal.ask("fast-continue\n", &["Breakpoint 2, ", "=25,", "(gdb) "]);
    terminal.ask("fast-continue\n", &["has ended]", "(gdb) "]);
    terminal.ask("quit\n", &[SHELL_PROMPT]);
    assert_eq!(sandbox.read("code"), "0\n");

    terminal.ask(&format!("{DBGPROF} reach --under gdb --at visit -- ./states 30 read\n"), &["(gdb) "]);
    terminal.ask("fast-continue\n", &["needs the terminal"]);
    terminal.ask("x\n", &["read x", "exited normally", "(gdb) "]);
    terminal.ask("quit\n", &[SHELL_PROMPT]);
    terminal.close();
}
