//! What dbgprof prints for the fixture recordings, compared with snapshots that can be read: the text report of every fixture,
//! and the other formats for a few.
//!
//! After an intended change, `INSTA_UPDATE=always cargo test --test snapshots` rewrites the snapshots, and `git diff`
//! shows what changed.

use std::path::{Path, PathBuf};
use std::process::Command;

/// A comparison of each format version, and a single run. They are small enough for all their output to be read.
const IN_EVERY_FORMAT: [&str; 3] = ["formats/version-1", "formats/version-2", "causes/host/heap-and-breakpoint"];

fn recordings_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { recordings_in(&path) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|end| end == "dbgprof")).collect()
}

/// Such as `causes/gpu/graph`.
fn fixture_names() -> Vec<String> {
    let name = |path: PathBuf| path.strip_prefix("tests/fixtures").unwrap().with_extension("").display().to_string();
    let names: Vec<_> = recordings_in(Path::new("tests/fixtures")).into_iter().map(name).collect();
    assert!(names.len() > 100, "{names:?}");
    names
}

fn path_of(fixture: &str) -> String {
    format!("tests/fixtures/{fixture}.dbgprof")
}

fn dbgprof(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_dbgprof")).args(arguments).env_clear().output().unwrap();
    assert!(output.status.success(), "dbgprof {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The page's style and script are the same for every recording. The browser tests cover them, and the graphs.
fn text_of_page(page: &str) -> String {
    regex::Regex::new(r"(?s)<style>.*?</style>|<script.*?</script>|<svg.*?</svg>").unwrap().replace_all(page, "").into()
}

fn assert_snapshot(folder: &str, name: &str, text: &str) {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(Path::new("snapshots").join(folder));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name.replace('/', "-"), text));
}

#[test]
fn the_text_of_every_fixture() {
    for fixture in fixture_names() {
        assert_snapshot("text", &fixture, &dbgprof(&["report", &path_of(&fixture)]));
    }
}

#[test]
fn the_other_formats() {
    for fixture in IN_EVERY_FORMAT {
        let report = |format| dbgprof(&["report", &path_of(fixture), "--format", format]);
        ["json", "markdown"].into_iter().for_each(|format| assert_snapshot(format, fixture, &report(format)));
        assert_snapshot("html", fixture, &text_of_page(&report("html")));
        assert_snapshot("anonymized", fixture, &dbgprof(&["report", &path_of(fixture), "--anonymize"]));
    }
}

#[test]
fn the_formats_of_stacks() {
    let fixture = "causes/host/heap-and-breakpoint";
    for format in ["folded", "svg"] {
        assert_snapshot(format, fixture, &dbgprof(&["report", &path_of(fixture), "--format", format]));
    }
}

/// The reports in a ticket have their own snapshots.
#[test]
fn tickets() {
    for fixture in
        ["formats/version-1", "causes/gpu/failing-free", "causes/gpu/device-breakpoint", "causes/host/raised-signals"]
    {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("ticket");
        let said = dbgprof(&["ticket", &path_of(fixture), "-o", folder.to_str().unwrap()]);
        let mut text = said.replace(parent.path().to_str().unwrap(), "");
        let reproducer = ["reproducer.cu", "reproducer.cpp", "commands.gdb", "run.sh"];
        let of_reproducer = reproducer.map(|name| format!("reproducer/{name}"));
        for name in ["ticket.md", "environment.txt"].map(String::from).into_iter().chain(of_reproducer) {
            let Ok(file) = std::fs::read_to_string(folder.join(&name)) else { continue };
            text += &format!("\n# {name}\n{file}");
        }
        assert_snapshot("ticket", fixture, &text);
    }
}

#[test]
fn filters() {
    let filters: [(&str, &[&str]); 4] = [
        ("native-run", &["--run", "native"]),
        ("focus", &["--focus", "limiter"]),
        ("window", &["--from", "2s", "--to", "4s"]),
        ("thread", &["--thread", "launch_loop"]),
    ];
    for (name, options) in filters {
        assert_snapshot("filter", name, &dbgprof(&[&["report", &path_of("formats/version-1")], options].concat()));
    }
}

#[test]
fn diffs() {
    let diff = |before, after, format| dbgprof(&["diff", &path_of(before), &path_of(after), "--format", format]);
    for (before, after) in [
        ("formats/version-1", "formats/version-1-graph"),
        ("formats/version-2", "formats/version-1"),
        ("remedies/api-errors", "libraries/pytorch-training"),
    ] {
        assert_snapshot("diff", &format!("{before}-to-{after}"), &diff(before, after, "text"));
    }
    assert_snapshot("diff", "json", &diff("formats/version-1", "formats/version-1-graph", "json"));
    assert_snapshot("diff", "html", &text_of_page(&diff("formats/version-1", "formats/version-1-graph", "html")));
}
