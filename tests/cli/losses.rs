//! No recording is lost without a word, and no runs are compared that ran different code.

use crate::support::{RECORDING, Sandbox, turns_for_milliseconds};
use flate2::{Compression, write::GzEncoder};
use std::io::Write;

#[test]
fn an_earlier_recording_stays_if_no_run_starts() {
    let sandbox = Sandbox::new();
    sandbox.run(&["true"]).succeeded();
    let earlier = std::fs::read(sandbox.path(RECORDING)).unwrap();
    sandbox.shell("cp /bin/true gone").succeeded();
    for (options, code) in [(["--prepare", "false", "true"], 125), (["--prepare", "rm gone", "./gone"], 127)] {
        sandbox.run(&options).exited(code);
        assert_eq!(std::fs::read(sandbox.path(RECORDING)).unwrap(), earlier);
    }
    assert_eq!(sandbox.shell("ls -A").stdout, "out.dbgprof\n");
    assert_eq!(sandbox.run(&["--prepare", "kill -KILL $PPID", "true"]).code, None);
    assert_eq!(std::fs::read(sandbox.path(RECORDING)).unwrap(), earlier);
}

#[test]
fn a_recording_that_is_deleted_during_the_run_is_written_anew() {
    let sandbox = Sandbox::new();
    sandbox.run(&["rm", RECORDING]).succeeded().said("Saved to out.dbgprof");
    assert!(!sandbox.report().last_run().cut);

    sandbox.shell("mkdir out; \"$DBGPROF\" run -o out/file rm -r out").succeeded().said("Saved to recovered-");
    assert!(!sandbox.report_of(sandbox.shell("ls recovered-*").stdout.trim()).last_run().cut);
}

#[test]
fn a_limit_on_file_size_is_named_and_still_applies_to_the_program() {
    let sandbox = Sandbox::with("debuggee");
    let turns = turns_for_milliseconds(3.0);
    let program = format!("sh -c './debuggee 100 {turns}; head -c 9000 /dev/zero > large; echo status $?'");
    let output = sandbox.shell(&format!(
        "(ulimit -f 4; \"$DBGPROF\" run -o {RECORDING} --rate 5000 {program} 2>&1; echo code $?) | cat"
    ));
    assert!(
        ["File too large", "status 153", "code 125"].iter().all(|words| output.stdout.contains(words)),
        "{output:?}"
    );
    assert!(!output.stdout.contains("Saved to"), "{output:?}");
}

#[test]
fn a_program_or_library_that_changes_between_the_runs_gets_a_note() {
    let sandbox = Sandbox::new();
    sandbox.shell("printf '#!/bin/sh\\n' > app; chmod +x app").succeeded();
    let under = ["--no-warm-up", "--under", "gdb", "--prepare"];
    sandbox.run(&[&under[..], &["touch app", "./app"]].concat()).succeeded();
    assert!(!sandbox.report().has_note("rebuilt"));
    sandbox.run(&[&under[..], &["echo : >> app", "./app"]].concat()).succeeded().said("./app changed between the runs");

    for (name, id) in [("first.so", "-Wl,--build-id=0x11"), ("second.so", "-Wl,--build-id=0x22")] {
        sandbox.install("host/hot_library.c", &["-shared", "-fPIC", id], name);
    }
    sandbox.shell("cp first.so libhot.so").succeeded();
    sandbox.link_hot_library_user();
    let swap = "mv first.so libhot.so 2> /dev/null || mv second.so libhot.so";
    sandbox.run(&[&under[..], &[swap, "./app"]].concat()).succeeded().said("libhot.so changed between the runs");
}

#[test]
fn a_small_file_of_many_frames_is_refused_before_it_takes_the_memory() {
    let sandbox = Sandbox::new();
    let member = |text: &str| {
        let mut member = GzEncoder::new(Vec::new(), Compression::fast());
        member.write_all(text.as_bytes()).unwrap();
        member.finish().unwrap()
    };
    let frames = member(&"{\"frame\":{\"module\":null,\"address\":1,\"start\":null}}\n".repeat(100_000));
    std::fs::write(
        sandbox.path("frames"),
        [member(r#"{"format":"dbgprof","version":2}"#), frames.repeat(150)].concat(),
    )
    .unwrap();
    sandbox
        .shell("ulimit -v 500000; \"$DBGPROF\" report frames")
        .exited(125)
        .said("more memory than `ulimit -v` allows");
}
