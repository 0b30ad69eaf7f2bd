//! What dbgprof reads from a live debugger: its commands, its breakpoints and its complaints.

use crate::support::{RECORDING, SHELL_PROMPT, Sandbox, Terminal, debuggers, wait_until};

const PROMPT: &str = "gdb) ";

fn with_squares() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.install("host/squares.c", &["-O0"], "squares");
    sandbox
}

/// Waits until the summary of the recording that is being written has all these parts.
fn wait_for_summary(sandbox: &Sandbox, parts: &[&str]) {
    wait_until(&format!("the summary has {parts:?}"), || {
        let summary = sandbox.dbgprof(&["report", RECORDING]).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        parts.iter().all(|part| summary.contains(part))
    });
}

fn at_prompt(sandbox: &Sandbox, debugger: &str, arguments: &str) -> Terminal {
    let mut terminal = Terminal::open(sandbox);
    let options = "-q -nx -iex 'set style enabled off' -iex 'set confirm off'";
    terminal.ask(
        &format!("\"$DBGPROF\" run -o {RECORDING} -- {debugger} {options} --args ./squares {arguments}\n"),
        &[PROMPT],
    );
    terminal
}

#[test]
fn commands_at_a_terminal_are_listed_with_their_counts_and_their_lines() {
    for debugger in debuggers() {
        let sandbox = with_squares();
        let mut terminal = at_prompt(&sandbox, &debugger, "4000000");
        terminal.ask("tbreak fill\n", &[PROMPT]);
        terminal.ask("run\n", &["Temporary breakpoint 1, fill", PROMPT]);
        let slow = "shell until rm go 2>&-; do sleep 0.05; done";
        for count in 1..=2 {
            terminal.ask(&format!("{slow}\n"), &[]);
            wait_for_summary(&sandbox, &[&format!(" {count}× shell until rm go")]);
            std::fs::write(sandbox.path("go"), "").unwrap();
            terminal.expect(PROMPT);
            // Two equal commands count as one unless dbgprof samples the prompt between them.
            let at_prompt = || sandbox.report().last_run().cost("prompt");
            let before = at_prompt();
            wait_until("the prompt is sampled", || at_prompt() > before);
        }
        terminal.ask("n\n", &[]);
        wait_for_summary(&sandbox, &["steps through the code", "fill at squares.c:7", " 1× next"]);
        terminal.ask("\x03", &[PROMPT]);
        terminal.ask("quit\n", &[SHELL_PROMPT]);
        terminal.close();
        assert!(!sandbox.report().finding_ids().contains(&"watchpoint"));
    }
}

#[test]
fn each_breakpoint_gets_its_number_and_its_condition() {
    for debugger in debuggers() {
        let sandbox = with_squares();
        let mut terminal = at_prompt(&sandbox, &debugger, "0 2000000000");
        terminal.ask("break rarely if call < 0\n", &[PROMPT]);
        terminal.ask("break often if call < -1\n", &[PROMPT]);
        terminal.ask("run\n", &[]);
        let both = [
            "Breakpoint 2 (often at squares.c:11, if call < -1) with",
            "Breakpoint 1 (rarely at squares.c:13, if call < 0) with",
        ];
        wait_for_summary(&sandbox, &both);
        terminal.ask("\x03", &[PROMPT]);
        terminal.ask("quit\n", &[SHELL_PROMPT]);
        terminal.close();
    }
}

#[test]
fn the_transcript_the_hit_counts_and_the_history_are_those_of_a_session_without_dbgprof() {
    let commands = "break often\nignore 1 299\nrun\nnext\n\nprint call\ninfo breakpoints\nquit\n";
    for debugger in debuggers() {
        let sandbox = with_squares();
        std::fs::write(sandbox.path("commands"), commands).unwrap();
        let [alone, sampled] = [String::new(), format!("\"$DBGPROF\" run -q --rate 1000 -o {RECORDING} --")].map(|lead| {
            let settings = "-iex 'set confirm off' -iex 'set interactive-mode on' -iex 'set editing on' -iex 'set history save on'";
            let session = format!("{lead} {debugger} -q -nx {settings} --args ./squares 0 1000 < commands 2>&1");
            sandbox.shell(&format!("rm -f history; GDBHISTFILE=$PWD/history {session}; cat history")).succeeded().stdout
        });
        assert!(alone.contains("already hit 300 times") && alone.ends_with("info breakpoints\nquit\n"), "{alone}");
        assert_eq!(alone, sampled);
    }
}

#[test]
fn a_refused_command_is_reported_first_and_a_breakpoint_that_stayed_pending_is_named() {
    for debugger in debuggers() {
        let sandbox = with_squares();
        let commands =
            ["watch no_such_variable", "break often if call < 0", "break rarely if no_such_name", "break misspelled"];
        let options: Vec<_> = commands.iter().flat_map(|command| ["--ex", command]).collect();
        sandbox.run(&[&["--under", &debugger], &options[..], &["./squares", "0", "3000"]].concat()).succeeded();
        let summary = sandbox.render(RECORDING, "text", &[]).replace('\n', " ");
        assert!(summary.starts_with("The debugger refused `watch no_such_variable`"), "{summary}");
        assert!(!summary.contains("refused `break often"), "{summary}");
        // From version 16 on, gdb takes a condition that it cannot evaluate, and disables the breakpoint.
        assert!(
            summary.contains("No symbol \"no_such_name\"") || summary.contains("condition of Breakpoint 2"),
            "{summary}"
        );
        assert!(
            summary.contains("never found the place of Breakpoint") && summary.contains("(misspelled)"),
            "{summary}"
        );
    }
}

#[test]
fn the_text_of_commands_is_redacted_and_anonymized() {
    let sandbox = with_squares();
    let slow = "shell PASSWORD=hunter2 private_tool 2>&-; until test -e go; do sleep 0.05; done";
    let mut job = sandbox.start_run(&[
        "gdb",
        "-batch",
        "-ex",
        "break often if call == 4242",
        "-ex",
        "starti",
        "-ex",
        slow,
        "./squares",
    ]);
    wait_for_summary(&sandbox, &["1× shell PASSWORD=hunter2"]);
    wait_until("the breakpoint is recorded", || {
        sandbox.shell(&format!("zcat {RECORDING}")).stdout.contains("\"condition\":\"call")
    });
    std::fs::write(sandbox.path("go"), "").unwrap();
    job.finish().succeeded();
    let shared = sandbox.render(RECORDING, "markdown", &[]);
    assert!(shared.contains("1×  shell") && !shared.contains("hunter2"), "{shared}");
    sandbox.dbgprof(&["ticket", "--anonymize", "-o", "ticket", RECORDING]).succeeded();
    let anonymized = sandbox.read("ticket/recording.dbgprof");
    assert!(
        anonymized.contains("\"shell\"")
            && ["hunter2", "private_tool", "== 4242", "often"].iter().all(|word| !anonymized.contains(word))
    );
}
