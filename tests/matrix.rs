//! Judges the kept recording of each case in testprogs/cases.toml: the expected finding must come first, and a control must
//! have none. Which finding comes first in a live run depends on the machine's load, so `scripts/matrix` makes those runs.

use std::process::Command;

const DBGPROF: &str = env!("CARGO_BIN_EXE_dbgprof");

fn assert_matrix(arguments: &[&str]) {
    assert_script("scripts/matrix", &[&["--dbgprof", DBGPROF], arguments].concat());
}

fn assert_script(script: &str, arguments: &[&str]) {
    let output = Command::new(script).args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output();
    let output = output.expect("the script needs python3; scripts/test installs it");
    let [table, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{table}{errors}");
}

#[test]
fn the_recordings_of_the_host_cases_show_their_causes() {
    assert_matrix(&["--replay", "tests/fixtures/host"]);
}

#[test]
fn the_recordings_from_a_gpu_show_their_causes() {
    assert_matrix(&["--gpu", "--replay", "tests/fixtures/causes"]);
}

/// The cases are in testprogs/sessions/cases.toml.
#[test]
fn the_recordings_of_debugging_sessions_show_their_causes_and_their_commands() {
    assert_script("scripts/session-check", &["--replay", DBGPROF, "tests/fixtures/sessions", "gpu", "host"]);
}
