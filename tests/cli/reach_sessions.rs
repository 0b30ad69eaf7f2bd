//! After `dbgprof reach` has handed over, the session is an ordinary one, and no death leaves the program waiting.

use crate::reach::{WALK_EXIT, with_walk};
use crate::support::{DBGPROF, Job, SHELL_PROMPT, Terminal, debuggers, wait_until};
use nix::sys::signal::{Signal, kill};

const PROMPT: &str = "gdb) ";

#[test]
#[ignore = "needs a C++ compiler"]
fn a_session_on_a_terminal_goes_as_with_the_debugger_from_the_start() {
    for debugger in debuggers() {
        let sandbox = with_walk("-O0");
        for init_file in [".gdbinit", ".cuda-gdbinit"] {
            std::fs::write(sandbox.path(init_file), "set style enabled off\nset $from_init = 5\n").unwrap();
        }
        let mut terminal = Terminal::open(&sandbox);
        let command = format!(
            "HOME=$PWD \"$DBGPROF\" reach --under {debugger} --at step --hit 5 -- sh -c './walk wait 10; exit $?'\n"
        );
        terminal.ask(&command, &["ns::step (turn=5)", PROMPT]);
        terminal.ask("print $from_init\n", &["$1 = 5", PROMPT]);
        terminal.ask("half a line", &["half a line"]);
        terminal.ask("\x03", &["Quit", PROMPT]);
        terminal.ask("\x1a", &["Stopped", SHELL_PROMPT]);
        terminal.ask("fg\n", &["walk"]);
        terminal.ask("next\n", &["// second statement", PROMPT]);
        terminal.ask("continue\n", &["waiting"]);
        terminal.ask("\x03", &["received signal SIGINT", PROMPT]);
        terminal.ask("backtrace\n", &[" in main ", PROMPT]);
        terminal.ask("detach\n", &["detached", PROMPT]);
        std::fs::write(sandbox.path("go"), "").unwrap();
        terminal.expect("total 55");
        terminal.ask("quit\n", &[SHELL_PROMPT]);
        terminal.close();
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_debugger_gets_the_terminal_after_fg_and_beside_redirected_input() {
    let sandbox = with_walk("-O0");
    let mut terminal = Terminal::open(&sandbox);
    terminal.ask("\"$DBGPROF\" reach --under gdb --at step --hit 5 -- ./walk plain 10 &\n", &["type `fg`"]);
    terminal.ask("fg\n", &["// first statement", PROMPT]);
    terminal.ask("detach\nquit\n", &[SHELL_PROMPT]);
    terminal.ask("\"$DBGPROF\" reach --under gdb --at step --hit 6 -- ./walk plain 10 < /dev/null\n", &[PROMPT]);
    terminal.ask("print turn\n", &[" = 6", PROMPT]);
    terminal.ask("detach\nquit\n", &[SHELL_PROMPT]);
    terminal.close();
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_progress_line_shows_the_count_and_ctrl_c_says_it() {
    let sandbox = with_walk("-O0");
    let mut terminal = Terminal::open(&sandbox);
    terminal.ask("\"$DBGPROF\" reach --under gdb --at step --hit 5000 -- ./walk wait 20\n", &["10 of 5,000 calls]"]);
    terminal.ask("\x03", &["there were 10 calls of step", SHELL_PROMPT]);
    terminal.ask("echo status $?\n", &["status 130", SHELL_PROMPT]);
    terminal.close();
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_program_runs_through_its_trigger_after_dbgprof_was_killed() {
    for victim in [Job::pid, Job::worker] {
        let sandbox = with_walk("-O0");
        let arguments = "reach --under gdb --at step --hit 15 --after-output waiting -- ./walk wait 30";
        let job = sandbox.start(sandbox.command(DBGPROF).args(arguments.split(' ')));
        job.wait_for_output("waiting");
        kill(victim(&job), Signal::SIGKILL).unwrap();
        wait_until("dbgprof has ended", || sandbox.processes().len() == 1);
        std::fs::write(sandbox.path("go"), "").unwrap();
        job.wait_for_output("total 465");
    }
}

/// Returns a debugger that passes for gdb, but never attaches.
fn idle_debugger(sandbox: &crate::support::Sandbox, then: &str) -> &'static str {
    let script = format!("#!/bin/sh\n[ \"$1\" = --version ] && exec gdb --version\ntouch started\n{then}\n");
    sandbox
        .finish(sandbox.command("sh").args(["-c", "printf %s \"$0\" > idle-gdb; chmod +x idle-gdb", &script]))
        .succeeded();
    "./idle-gdb"
}

#[test]
#[ignore = "needs a C++ compiler"]
fn parked_threads_go_on_when_dbgprof_is_killed() {
    let sandbox = with_walk("-O0");
    let under = idle_debugger(&sandbox, "exec sleep 1000");
    let arguments = format!("reach --under {under} --at visit --hit 500 -- ./walk threads 1000 3");
    let job = sandbox.start(sandbox.command(DBGPROF).args(arguments.split(' ')));
    wait_until("the debugger has started", || sandbox.path("started").exists());
    assert!(!job.stdout().contains("total"));
    job.signal(Signal::SIGKILL);
    job.wait_for_output("total 3000");
    wait_until("the debugger has ended too", || sandbox.processes().is_empty());
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_stop_that_the_debugger_leaves_behind_ends_when_dbgprof_is_killed() {
    let sandbox = with_walk("-O0");
    let stop_program = "for child in $(cat /proc/$PPID/task/*/children); do [ $child = $$ ] || kill -STOP $child; done";
    let under = idle_debugger(&sandbox, &format!("{stop_program}; touch stopped; exec sleep 1000"));
    let arguments = format!("reach --under {under} --at step --hit 5 -- ./walk plain 10");
    let job = sandbox.start(sandbox.command(DBGPROF).args(arguments.split(' ')));
    wait_until("the program is stopped", || sandbox.path("stopped").exists());
    job.signal(Signal::SIGKILL);
    job.wait_for_output("total 55");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn parked_threads_go_on_when_the_debugger_dies() {
    let sandbox = with_walk("-O0");
    let under = idle_debugger(&sandbox, "kill -KILL $$");
    let finished =
        sandbox.shell(&format!("\"$DBGPROF\" reach --under {under} --at visit --hit 500 -- ./walk threads 1000 3"));
    assert_eq!(
        finished.exited(WALK_EXIT).said("ended before it had taken over, so the program runs on").figures("total"),
        [3000.0]
    );
    sandbox.shell(&format!("\"$DBGPROF\" reach --under {under} -- ./walk raise 1")).exited(139);
}
