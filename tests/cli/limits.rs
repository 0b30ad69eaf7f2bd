//! Recordings that are damaged or beyond a limit, read with little memory and little CPU time.

use crate::support::{Finished, RECORDING, Sandbox, Synthetic, fixture};
use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use std::io::Write;

fn capped(sandbox: &Sandbox, format: &str) -> Finished {
    sandbox.shell(&format!("ulimit -v 600000; ulimit -t 30; \"$DBGPROF\" report {RECORDING} --format {format}"))
}

fn member(text: &[u8]) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::new(), Compression::default());
    member.write_all(text).unwrap();
    member.finish().unwrap()
}

fn read(bytes: &[u8]) -> Finished {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path(RECORDING), bytes).unwrap();
    capped(&sandbox, "json")
}

#[test]
fn what_is_not_a_whole_recording_is_named_for_what_it_is() {
    let whole = std::fs::read(fixture("formats/version-1.dbgprof")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 4;
    assert!(
        read(&flipped).succeeded().said("is damaged; showing its readable part").stdout.contains("launch-overhead")
    );
    read(&[&whole[..], &member(&vec![b'x'; 70 << 20])].concat()).succeeded().said("is damaged");
    read(&member(br#"{"format": "dbgprof", "version": 99}"#)).exited(125).said("format version 99").said("upgrade");
    read(&member(br#"{"format": "dbgprof", "version": 1}"#)).exited(125).said("before its first run");
    read(b"").exited(125).said("not a dbgprof recording");
    Sandbox::new().dbgprof(&["report", "/dev/zero"]).exited(125).said("not a dbgprof recording");
}

#[test]
fn a_file_that_inflates_past_the_limit_is_refused_before_it_takes_memory() {
    let ticks = member(&b"{\"tick\":{\"at\":99999999}}\n".repeat(400_000));
    read(&[std::fs::read(fixture("formats/version-1.dbgprof")).unwrap(), ticks.repeat(220)].concat())
        .exited(125)
        .said("limit of 2 GiB");
}

#[test]
fn a_small_file_that_asks_for_endless_work_is_refused() {
    let (sandbox, mut recording) = (Sandbox::new(), Synthetic::new("app", 20_000));
    let stack = recording.stack(&["main"]);
    recording.running(&[stack; 20_000]);
    (0..20_000).for_each(|index| recording.add(json!({"tick": {"at": 5000 + index}})));
    recording.save(&sandbox.path(RECORDING));
    capped(&sandbox, "text").exited(125).said("limit of 300 million steps");
}

#[test]
fn a_stack_or_a_name_past_its_limit_is_marked_as_cut() {
    let (sandbox, mut recording) = (Sandbox::new(), Synthetic::new("app", 1));
    let stacks = [recording.stack(&["again"; 100_000]), recording.stack(&[&"x".repeat(1 << 20)])];
    stacks.iter().for_each(|&stack| recording.running(&[stack]));
    recording.save(&sandbox.path(RECORDING));
    for format in crate::support::FORMATS {
        capped(&sandbox, format).succeeded();
    }
    let folded = sandbox.folded();
    assert!(
        folded.0[0].0.starts_with(";[cut: depth limit];again;") && folded.0[0].0.matches("again").count() == 16_384
    );
    assert!(folded.0[1].0.ends_with("x…;") && folded.0[1].0.len() <= 16_386);
}

#[test]
fn a_recording_of_each_format_version_opens_whole() {
    for (version, name) in [(1, "formats/version-1.dbgprof"), (2, "formats/version-2.dbgprof")] {
        let sandbox = Sandbox::new();
        assert!(sandbox.read(fixture(name)).starts_with(&format!(r#"{{"format":"dbgprof","version":{version},"#)));
        let report = sandbox.report_of(&fixture(name));
        assert!(!report.has_note("damaged") && report.runs.len() == 2 && report.finding_ids() == ["launch-overhead"]);
    }
}
