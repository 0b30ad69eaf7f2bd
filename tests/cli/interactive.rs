//! A user at the debugger's prompt, or an IDE, notices nothing of dbgprof.

use crate::support::{RECORDING, SHELL_PROMPT, Sandbox, Terminal, debuggers, wait_until};
use std::fs::File;
use std::io::Write;

const PROMPT: &str = "gdb) ";
const WAIT: f64 = 0.2;

/// Returns the seconds of a cost in the last run, or zero if the recording does not open yet.
fn seconds_of(sandbox: &Sandbox, cost: &str) -> f64 {
    let opens = sandbox.dbgprof(&["report", RECORDING]).code == Some(0);
    if opens { sandbox.report().last_run().cost(cost) } else { 0.0 }
}

/// Waits until the recording has more time at the prompt, and asserts that none of that time is booked as a stop.
fn wait_at_prompt(sandbox: &Sandbox) {
    let longer_than = |seconds| wait_until("the wait is recorded", || seconds_of(sandbox, "prompt") > seconds);
    longer_than(seconds_of(sandbox, "prompt") + 2.0 * WAIT);
    let (held, waited) = (seconds_of(sandbox, "stopped"), seconds_of(sandbox, "prompt"));
    longer_than(waited + WAIT);
    assert!(seconds_of(sandbox, "stopped") < held + 0.05, "{:?}", sandbox.report());
}

/// Goes through a debugging session, and returns its last output. A different answer makes a wait time out.
fn converse(sandbox: &Sandbox, lead: &str, debugger: &str, wait: impl Fn()) -> String {
    let mut terminal = Terminal::open(sandbox);
    let command =
        format!("{lead} {debugger} -q -nx -iex 'set style enabled off' --args ./debuggee 1000000000 100000\n");
    terminal.ask(&command, &[PROMPT]);
    terminal.ask("break milestone\n", &["Breakpoint 1 at", PROMPT]);
    terminal.ask("run\n", &["ready", "Breakpoint 1, milestone (round=", PROMPT]);
    wait();
    // These lines use Ctrl-A and the up arrow.
    terminal.ask("rint 6 * 7\x01p\n", &["$1 = 42", PROMPT]);
    terminal.ask("\x1b[A\n", &["$2 = 42", PROMPT]);
    terminal.ask("half a line", &["half a line"]);
    terminal.ask("\x03", &["Quit", PROMPT]);
    terminal.ask("\x1a", &["Stopped", SHELL_PROMPT]);
    terminal.ask("fg\n", &["debuggee"]);
    terminal.ask("print round\n", &["$3 = 0", PROMPT]);
    if debugger.ends_with("/gdb") {
        terminal.ask("tui enable\n", &["double milestone(long round", PROMPT]);
        sandbox.shell(&format!("stty -F {} cols 120", terminal.device.display())).succeeded();
        wait_until("the TUI has the new width", || terminal.ask("show width\n", &["line is", PROMPT]).contains("120"));
        terminal.ask("tui disable\n", &["\x1b[?1049l", PROMPT]);
    }
    terminal.ask("continue\n", &["Breakpoint 1, milestone (round=", PROMPT]);
    terminal.ask("print round\n", &["$4 = 1", PROMPT]);
    terminal.ask("delete 1\n", &[PROMPT]);
    terminal.ask("run\n", &["(y or n)"]);
    terminal.ask("y\n", &["ready"]);
    terminal.ask("\x03", &["received signal SIGINT", PROMPT]);
    terminal.ask("quit 3\n", &["(y or n)"]);
    let ending = terminal.ask("y\n", &[SHELL_PROMPT]);
    terminal.ask("echo status $?\n", &["status 3", SHELL_PROMPT]);
    terminal.close();
    ending
}

#[test]
fn a_session_on_a_terminal_goes_as_without_dbgprof() {
    for debugger in debuggers() {
        let sandbox = Sandbox::with("debuggee");
        converse(&sandbox, "", &debugger, || {});
        let lead = format!("\"$DBGPROF\" run -o {RECORDING} --sampler ptrace --");
        let ending = converse(&sandbox, &lead, &debugger, || wait_at_prompt(&sandbox));
        assert!(ending.contains("Saved to"), "{ending}");
        let report = sandbox.report();
        assert_eq!((report.runs.len(), &*report.last_run().name), (1, "debugged"));
        assert!(report.last_run().cost("prompt") > 3.0 * WAIT, "{report:?}");
    }
}

/// Goes through a session in gdb's machine interface, and returns the kind of each record.
fn drive_mi(sandbox: &Sandbox, lead: &str, debugger: &str, wait: impl Fn()) -> Vec<String> {
    sandbox.shell("rm -f commands; mkfifo commands").succeeded();
    // An IDE reads both of the debugger's outputs from one stream, and sends the program's output elsewhere.
    let script = format!("exec {lead} {debugger} -nx --interpreter=mi --tty=/dev/null < commands 2>&1");
    let mut job = sandbox.start(sandbox.command("sh").args(["-c", &script]));
    let mut commands = File::options().write(true).open(sandbox.path("commands")).unwrap();
    let mut ask = |command: &str, answer: &str| {
        writeln!(commands, "{command}").unwrap();
        job.wait_for_output(answer);
    };
    ask("1-gdb-set mi-async on", "1^done");
    ask("2-file-exec-and-symbols debuggee", "2^done");
    ask("3-exec-arguments 1000000000 20000", "3^done");
    ask("4-break-insert -c \"round == 1000\" milestone", "4^done");
    ask("5-exec-run", "reason=\"breakpoint-hit\"");
    wait();
    ask("6-data-evaluate-expression round", "6^done,value=\"1000\"");
    ask("7-break-delete 1", "7^done");
    ask("8-exec-continue", "8^running");
    ask("9-exec-interrupt", "signal-name=\"SIGINT\"");
    ask("-gdb-exit", "^exit");
    let output = job.finish().succeeded().stdout;
    // Console text is left out, because its addresses, process ids and line breaks differ between runs.
    let records = output.lines().filter(|line| !line.starts_with(['~', '&']) && line.trim() != "(gdb)");
    records.map(|line| line.split(',').next().unwrap().into()).collect()
}

#[test]
fn an_ide_gets_the_same_records_and_nothing_else() {
    for debugger in debuggers() {
        let sandbox = Sandbox::with("debuggee");
        let lead = format!("\"$DBGPROF\" run -o {RECORDING} --sampler ptrace --");
        let sampled = drive_mi(&sandbox, &lead, &debugger, || wait_at_prompt(&sandbox));
        assert_eq!(sampled, drive_mi(&sandbox, "", &debugger, || {}));
        let report = sandbox.report();
        assert!(report.last_run().cost("prompt") > 3.0 * WAIT && report.last_run().cost("stopped") > 0.0, "{report:?}");
    }
}
