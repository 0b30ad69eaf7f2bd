//! `dbgprof diff`.

use crate::support::{Sandbox, fixture};
use serde_json::{Value, json};

fn diff(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    let diff =
        serde_json::from_str(&sandbox.dbgprof(&[&["diff", "--format", "json"], arguments].concat()).succeeded().stdout)
            .unwrap();
    jsonschema::validate(&serde_json::from_str(include_str!("../../docs/diff.schema.json")).unwrap(), &diff).unwrap();
    diff
}

#[test]
fn each_function_shows_its_own_change_across_builds_and_load_addresses() {
    let sandbox = Sandbox::new();
    let stopwatches = [("old", "-UAFTER"), ("new", "-DAFTER")].map(|(name, flag)| {
        sandbox.install("host/versions.c", &["-pie", "-fPIE", flag], name);
        sandbox.dbgprof(&["run", "-o", &format!("{name}.dbgprof"), &format!("./{name}")]).succeeded()
    });
    let diff = diff(&sandbox, &["old.dbgprof", "new.dbgprof"]);
    let functions = diff["functions"].as_array().unwrap();
    for (side, (column, recording)) in [("before_s", "old.dbgprof"), ("after_s", "new.dbgprof")].into_iter().enumerate()
    {
        let tolerance = 0.1 + sandbox.report_of(recording).last_run().cost("unsampled");
        for name in ["unchanged", "doubled", "added", "removed"] {
            let rows: Vec<_> = functions.iter().filter(|function| function["name"] == name).collect();
            let timed = if stopwatches[side].stdout.contains(name) { stopwatches[side].figures(name)[0] } else { 0.0 };
            assert!(
                rows.len() == 1 && (rows[0][column].as_f64().unwrap() - timed).abs() < tolerance,
                "{timed}: {rows:?}"
            );
        }
    }
    let change = |row: &Value| (row["after_s"].as_f64().unwrap() - row["before_s"].as_f64().unwrap()).abs();
    assert!(functions.is_sorted_by(|a, b| change(a) >= change(b) - 1e-9));
    assert!(
        sandbox.dbgprof(&["diff", "old.dbgprof", "new.dbgprof"]).succeeded().stdout.contains("doubled (old → new)")
    );
}

#[test]
fn a_changed_setting_and_the_finding_that_it_brings_are_named() {
    let [before, after] = ["causes/gpu/launch-loop.dbgprof", "causes/gpu/break-on-launch.dbgprof"].map(fixture);
    let diff = diff(&Sandbox::new(), &[&before, &after]);
    let setting = diff["environment"].as_array().unwrap().iter().find(|change| change["name"] == "break_on_launch");
    assert!(setting.unwrap()["after"] == "application", "{diff:#}");
    assert!(
        diff["findings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|finding| finding["id"] == "launch-events" && finding["before_s"] == 0.0)
    );
}

#[test]
fn a_recording_does_not_differ_from_itself_and_half_of_it_is_other_work() {
    let (sandbox, whole) = (Sandbox::new(), fixture("formats/version-1.dbgprof"));
    let same = diff(&sandbox, &[&whole, &whole, "--run", "native"]);
    assert_eq!(
        (&same["environment"], &same["notes"], &same["after"]["name"]),
        (&json!([]), &json!([]), &json!("native"))
    );
    assert!(same["functions"].as_array().unwrap().iter().all(|row| row["before_s"] == row["after_s"]));
    sandbox.shell(&format!("head -c 50000 {whole} > half")).succeeded();
    let text = sandbox.dbgprof(&["diff", &whole, "half"]).succeeded().stdout;
    assert!(text.contains("were cut short") && !text.contains("faster"), "{text}");
}
