//! Judges the kept recording of each case in testprogs/cases: the expected finding must come first, and a healthy program must
//! have none. Which finding comes first in a live run depends on the machine's load, so `scripts/measure` makes those runs.

use std::process::Command;

fn assert_suite(suite: &str) {
    let mut measure = Command::new("scripts/measure");
    measure.args([suite, "--fixtures", "judge", "--dbgprof", env!("CARGO_BIN_EXE_dbgprof")]);
    let output =
        measure.current_dir(env!("CARGO_MANIFEST_DIR")).output().expect("this test needs Python 3.11 or later");
    let [table, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{table}{errors}");
}

#[test]
fn the_recordings_of_programs_show_their_causes() {
    assert_suite("causes");
}

#[test]
fn the_recordings_of_debugging_sessions_show_their_causes_and_their_commands() {
    assert_suite("sessions");
}
