//! Other people's programs read the exports, and a recording needs nothing but itself.

use crate::support::{FLAMEGRAPH, FORMATS, RECORDING, Sandbox, Synthetic, fixture};
use serde_json::json;

#[test]
#[ignore = "needs Go"]
fn pprof_reads_the_same_seconds_with_lines_and_labels() {
    let (sandbox, recording) = (Sandbox::new(), fixture("formats/version-1.dbgprof"));
    sandbox.render(&recording, "pprof", &[]);
    let top = |options| {
        sandbox.shell(&format!("go tool pprof -top -unit=ms -nodefraction=0 {options} report.pprof")).succeeded().stdout
    };
    let with_callees = |table: String, function: &str| -> f64 {
        let line = table.lines().find(|line| line.ends_with(function)).unwrap_or_else(|| panic!("{function}: {table}"));
        line.split_whitespace().nth(3).unwrap().trim_end_matches("ms").parse::<f64>().unwrap() / 1e3
    };
    let folded = crate::support::Folded::parse(&sandbox.render(&recording, "folded", &[]));
    assert!((with_callees(top(""), " step") - folded.seconds_in(";step;")).abs() < 0.01);
    assert!((with_callees(top("-lines"), "launch_loop.cu:12") - folded.seconds_in(";tide::limiter;")).abs() < 0.01);
    let backend = sandbox.report_of(&recording).last_run().cost("backend");
    assert!((with_callees(top("-tagfocus=cost=backend"), " main") - backend).abs() < 0.01);
}

#[test]
#[ignore = "needs flamegraph.pl and xmllint"]
fn flamegraph_pl_reads_folded_stacks_and_xmllint_the_svg() {
    let (sandbox, recording) = (Sandbox::new(), fixture("formats/version-1.dbgprof"));
    sandbox.render(&recording, "folded", &[]);
    let theirs = sandbox.shell(&format!("{FLAMEGRAPH} report.folded")).succeeded();
    assert!(theirs.stderr.is_empty() && theirs.stdout.contains("<title>step (9,48"), "{theirs:?}");
    sandbox.render(&recording, "svg", &[]);
    let titles = sandbox.shell("xmllint --xpath '//*[local-name()=\"title\"]/text()' report.svg").succeeded().stdout;
    assert!(titles.contains("step (9.48 s, 96%)"), "{titles}");
}

#[test]
fn markdown_fits_an_issue_whatever_the_recording_holds() {
    let (sandbox, long) = (Sandbox::new(), "𝔵".repeat(70_000));
    let mut recording = Synthetic::new(&long, 1);
    ["settings", "breakpoints", "statistics"].iter().for_each(|topic| recording.add(json!({"answer": [topic, long]})));
    for index in 0..10 {
        let stack = recording.stack(&["main", &format!("{index}{long}"), "malloc"]);
        (0..10).for_each(|_| recording.running(&[stack]));
    }
    recording.save(&sandbox.path("long"));
    let post = sandbox.render("long", "markdown", &[]);
    assert!(post.len() <= 65_536 && post.contains("churns the host heap") && post.contains("Measured by dbgprof"));
}

#[test]
fn a_recording_renders_the_same_without_its_binaries() {
    let sandbox = Sandbox::with("phases");
    sandbox.run(&["--under", "gdb", "./phases", "0.2", "0.1", "0.2"]).succeeded();
    let render = || FORMATS.map(|format| sandbox.render(RECORDING, format, &[]));
    let before = render();
    std::fs::remove_file(sandbox.path("phases")).unwrap();
    assert!(render() == before && before[2..].iter().all(|report| report.contains("compute")));
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is_a_clear_one() {
    let (sandbox, recording) = (Sandbox::new(), fixture("formats/version-1.dbgprof"));
    let reports = FORMATS.map(|format| format!("report {recording} --format {format}"));
    for command in reports.iter().chain([&format!("diff {recording} {recording}")]) {
        // The reader has gone before the first byte is written.
        let closed = format!(
            "mkfifo gate; {{ read go < gate; \"$DBGPROF\" {command}; echo $? >&2; }} | {{ exec <&-; echo > gate; }}; rm gate"
        );
        assert_eq!(sandbox.shell(&closed).stderr, "0\n", "{command}");
        sandbox
            .shell(&format!("\"$DBGPROF\" {command} > /dev/full"))
            .exited(125)
            .said("cannot write the report: No space left");
        sandbox
            .shell(&format!("\"$DBGPROF\" {command} -o no/such/file"))
            .exited(125)
            .said("cannot write the report to no/such/file");
    }
}

#[test]
fn a_disk_that_fills_up_in_mid_run_spares_the_program() {
    let sandbox = Sandbox::with("phases");
    let run = "trap '' XFSZ; ulimit -f 8; \"$DBGPROF\" run --rate 2000 -o out.dbgprof ./phases 0.5 0 0.5";
    let output = sandbox.shell(run).exited(125).said("cannot write the recording to out.dbgprof");
    assert!(output.figures("allocator")[0] > 0.0 && sandbox.report().has_note("damaged"));
}
