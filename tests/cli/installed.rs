//! What a new user meets first: `doctor`, the help, the man page and the completions.

use crate::support::{Sandbox, cuda_gdb};

const SUBCOMMANDS: [&str; 6] = ["run", "attach", "report", "diff", "ticket", "demo"];

fn line_on<'a>(subject: &str, output: &'a str) -> &'a str {
    output.lines().find(|line| line.get(5..).is_some_and(|rest| rest.starts_with(subject))).unwrap()
}

#[test]
#[ignore = "needs cuda-gdb"]
fn doctor_finds_what_works() {
    let script = format!("PATH=$(dirname {}):$PATH \"$DBGPROF\" doctor", cuda_gdb());
    let output = Sandbox::new().shell(&script).succeeded().stdout;
    for subject in ["cuda-gdb", "gdb", "ptrace", "libc's symbols"] {
        assert!(line_on(subject, &output).starts_with("ok"), "{output}");
    }
}

#[test]
fn doctor_tries_things_and_says_how_to_mend_them() {
    let sandbox = Sandbox::new();
    sandbox.install("tools/without_perf_event.c", &[], "without_perf_event");
    // This gdb prints a good version, so only running a program shows that it is broken.
    let broken =
        r#"printf '#!/bin/sh\n[ $1 = --version ] && echo GNU gdb 9.1 || { echo no libpython; exit 1; }' > gdb"#;
    sandbox.shell(&format!("{broken}; cp gdb cuda-gdb; chmod +x gdb cuda-gdb")).succeeded();
    let output = sandbox.shell("PATH=$PWD:$PATH without_perf_event \"$DBGPROF\" doctor").exited(1).stdout;
    assert!(
        line_on("gdb", &output).starts_with("FAIL") && output.contains("cannot run a program: no libpython"),
        "{output}"
    );
    let after_perf = output.split_once(line_on("perf_event", &output)).unwrap().1;
    assert!(
        line_on("perf_event", &output).starts_with("no") && after_perf.trim_start().starts_with("Try:"),
        "{output}"
    );
}

#[test]
#[ignore = "needs groff"]
fn each_subcommand_has_examples_in_its_help_and_in_the_man_page() {
    let sandbox = Sandbox::new();
    let page = sandbox.shell("\"$DBGPROF\" man | groff -man -ww -Tascii -P-cbou -rLL=200n").succeeded();
    assert_eq!(page.stderr, "");
    for subcommand in SUBCOMMANDS {
        let help = sandbox.dbgprof(&[subcommand, "--help"]).succeeded().stdout;
        let example = help.split_once("Examples:\n").unwrap().1.lines().next().unwrap().trim();
        assert!(
            example.starts_with(&format!("dbgprof {subcommand}")) && page.stdout.contains(example),
            "{}",
            page.stdout
        );
    }
}

#[test]
fn bash_completes_an_option() {
    let script = "source <(\"$DBGPROF\" completions bash); COMP_WORDS=(dbgprof attach --dur) COMP_CWORD=2; \
                  _dbgprof dbgprof --dur attach; echo ${COMPREPLY[@]}";
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.finish(sandbox.command("bash").args(["-c", script])).succeeded().stdout, "--duration\n");
}
