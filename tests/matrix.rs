//! Each case of testprogs/cases.toml once: live where it needs no GPU, and else by its recording.

use std::process::Command;

fn assert_matrix(arguments: &[&str]) {
    let mut matrix = Command::new("scripts/matrix");
    matrix.args(["--dbgprof", env!("CARGO_BIN_EXE_dbgprof")]).args(arguments).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = matrix.output().expect("scripts/matrix needs python3; scripts/test installs it");
    let [table, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{table}{errors}");
}

#[test]
fn the_host_cases_find_their_causes() {
    assert_matrix(&["--runs", "1", "--busy", "--build", concat!(env!("CARGO_TARGET_TMPDIR"), "/testprogs")]);
}

#[test]
fn the_recordings_from_a_gpu_show_their_causes() {
    assert_matrix(&["--gpu", "--replay", "tests/fixtures/causes"]);
}
