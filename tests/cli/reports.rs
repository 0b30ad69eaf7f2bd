//! The formats, and the summary on a terminal.

use crate::support::{DBGPROF, Folded, Sandbox, Terminal, fixture};
use nix::pty::{Winsize, openpty};
use std::fs::File;
use std::io::Read;

fn launch_loop() -> String {
    fixture("formats/version-1.dbgprof")
}

fn on_terminal(arguments: &[&str], (ws_col, ws_row): (u16, u16), environment: &[(&str, &str)]) -> String {
    let sandbox = Sandbox::new();
    let terminal = openpty(&Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let (device, mut screen) = (nix::unistd::ttyname(&terminal.slave).unwrap(), File::from(terminal.master));
    let mut command = sandbox.command("setsid");
    // As the leader of a new session, the shell makes the terminal that it opens its own.
    command
        .args(["-w", "sh", "-c", "exec < \"$0\" > \"$0\" 2>&1; \"$@\"; printf '\\4'"])
        .arg(device)
        .arg(DBGPROF)
        .args(arguments);
    let reader = std::thread::spawn(move || {
        let bytes = std::iter::from_fn(|| {
            let mut byte = [0];
            screen.read_exact(&mut byte).ok().map(|()| byte[0])
        });
        String::from_utf8(bytes.take_while(|&byte| byte != 4).collect()).unwrap()
    });
    sandbox.finish(command.env("TERM", "xterm").envs(environment.iter().copied()));
    reader.join().unwrap()
}

#[test]
fn the_summary_fits_the_terminal() {
    for (columns, rows) in [(80, 24), (60, 30), (200, 50)] {
        let screen = on_terminal(&["report", &launch_loop()], (columns, rows), &[("NO_COLOR", "1")]);
        assert!(screen.contains("tide::flux<3>") && screen.contains("Try:") && !screen.contains('\x1b'), "{screen}");
        assert!(screen.contains("launch tide::flux<3>"), "{screen}");
        assert!(screen.lines().count() < rows.into(), "{screen}");
        assert!(screen.lines().all(|line| line.chars().count() <= columns.into()), "{screen}");
    }
}

#[test]
fn colour_and_progress_are_for_terminals() {
    assert!(on_terminal(&["report", &launch_loop()], (80, 24), &[]).contains("\x1b[1m"));
    assert!(on_terminal(&["run", "sleep", "2"], (80, 24), &[]).contains("[dbgprof: running"));
    assert_eq!(on_terminal(&["run", "--quiet", "sleep", "1"], (80, 24), &[]), "");
    assert!(!Sandbox::new().run(&["sleep", "1"]).succeeded().stderr.contains('\x1b'));
}

#[test]
fn the_progress_line_leaves_nothing_among_the_programs_lines() {
    let script = "for line in 1 2 3 4 5 6 7 8; do echo line $line; sleep 0.2; done";
    let output = on_terminal(&["run", "sh", "-c", script], (80, 6), &[]);
    let (before_summary, _) = output.split_once("sh ran for").unwrap();
    let mut terminal = vt100::Parser::new(6, 80, 0);
    let mut was_shown = false;
    for byte in before_summary.bytes() {
        terminal.process(&[byte]);
        let rows: Vec<_> = terminal.screen().rows(0, 80).collect();
        assert!(rows[..5].iter().all(|row| !row.contains("dbgprof")), "{rows:?}");
        was_shown |= rows[5].contains("[dbgprof: running");
    }
    let screen = terminal.screen().contents();
    assert!(was_shown && !screen.contains("dbgprof") && screen.contains("line 7\nline 8"), "{screen}");
}

#[test]
fn the_terminal_gets_its_last_row_back_when_the_whole_job_is_killed() {
    const WHOLE_SCREEN_SCROLLS: &str = "\x1b[r";
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox);
    let program = "until test -e go; do sleep 0.01; done; kill -KILL 0";
    terminal.ask(&format!("\"$DBGPROF\" run sh -c '{program}'\n"), &["\x1b[1;39r", "[dbgprof: running"]);
    std::fs::write(sandbox.path("go"), "").unwrap();
    terminal.expect(WHOLE_SCREEN_SCROLLS);
    terminal.close();
}

#[test]
fn folded_stacks_are_those_of_one_run_in_microseconds() {
    let (sandbox, recording) = (Sandbox::new(), launch_loop());
    for run in sandbox.report_of(&recording).runs {
        let output = sandbox.dbgprof(&["report", &recording, "--format", "folded", "--run", &run.name]).succeeded();
        let active = run.wall_s - run.cost("startup") - run.cost("unsampled");
        assert!((Folded::parse(&output.stdout).seconds_in(";") - active).abs() < 1e-3);
    }
    sandbox.dbgprof(&["report", &recording, "--run", "third"]).exited(125).said("has native-1 and debugged-1");
}

#[test]
fn a_report_goes_to_a_file_but_never_over_its_recording() {
    let sandbox = Sandbox::new();
    std::fs::copy(launch_loop(), sandbox.path("kept")).unwrap();
    assert_eq!(sandbox.dbgprof(&["report", "kept", "-o", "out"]).succeeded().stdout, "");
    assert_eq!(std::fs::read_to_string(sandbox.path("out")).unwrap(), sandbox.dbgprof(&["report", "kept"]).stdout);
    sandbox.dbgprof(&["report", "kept", "-o", "./kept"]).exited(125).said("would overwrite the recording");
}

#[test]
fn the_extension_of_the_output_gives_the_format_unless_an_option_does() {
    let sandbox = Sandbox::new();
    let recording = launch_loop();
    let written = |command: &[&str], options: &[&str]| {
        sandbox.dbgprof(&[command, options].concat()).succeeded();
        sandbox.read(options[1])
    };
    let report = ["report", &recording];
    let diff = ["diff", &recording, &recording];
    for (command, name, format) in [
        (&report[..], "r.html", "html"),
        (&report, "R.HTM", "html"),
        (&report, "r.md", "markdown"),
        (&report, "r.svg", "svg"),
        (&report, "r.json", "json"),
        (&report, "r.folded", "folded"),
        (&report, "r.pb.gz", "pprof"),
        (&report, "r.txt", "text"),
        (&diff, "d.html", "html"),
        (&diff, "d.json", "json"),
        (&diff, "d", "text"),
    ] {
        assert!(
            written(command, &["-o", name]) == written(command, &["-o", "other.svg", "--format", format]),
            "{name}"
        );
    }
    sandbox.dbgprof(&[&diff[..], &["-o", "d.md"]].concat()).exited(125).said("diff has no format for that extension");
}

#[test]
fn half_a_recording_opens_with_a_warning() {
    let (sandbox, whole) = (Sandbox::new(), std::fs::read(launch_loop()).unwrap());
    std::fs::write(sandbox.path("half"), &whole[..whole.len() / 2]).unwrap();
    sandbox.dbgprof(&["report", "half", "--format", "json"]).succeeded().said("half is cut short");
    let report = sandbox.report_of("half");
    assert!(report.last_run().cut && report.has_note("damaged"));
    assert_eq!(report.finding_ids(), ["launch-overhead"]);
}

#[test]
fn time_after_ctrl_z_is_suspended_and_no_slowdown() {
    let sandbox = Sandbox::new();
    // The script runs an interactive shell on its own terminal, and waits for the expected output before each input.
    let session = r#"
import os, pty, sys, time
pid, terminal = pty.fork()
if pid == 0: os.execvp("sh", ["sh", "-i"])
def after(words, keys, seen=b""):
    while words not in seen: seen += os.read(terminal, 1000)
    os.write(terminal, keys)
after(b"", b"\"$DBGPROF\" run -o out.dbgprof sh -c 'sleep 0.3; echo rea''dy; read line'\n")
after(b"ready", b"\x1a")
after(b"Stopped", b"")
time.sleep(1)
os.write(terminal, b"fg\nline\n")
after(b"Saved to", b"exit\n")
"#;
    sandbox.finish(sandbox.command("env").args(["--default-signal", "python3", "-c", session])).succeeded();
    assert!(sandbox.report().last_run().cost("suspended") > 0.5);
}
