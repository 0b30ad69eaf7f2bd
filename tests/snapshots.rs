//! Every format of every fixture recording, compared with a snapshot. A change in what dbgprof prints shows up here.
//!
//! After an intended change, `INSTA_UPDATE=always cargo test --test snapshots` rewrites the snapshots, and `git diff`
//! shows what changed.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A longer output is kept as its first lines, its length and its checksum, so that the repository stays small.
const WHOLE_LIMIT: usize = 24 << 10;
const KEPT_OF_LONG: usize = 4 << 10;

fn fixtures() -> Vec<PathBuf> {
    let folders = ["tests/fixtures", "tests/fixtures/causes"].map(|folder| std::fs::read_dir(folder).unwrap());
    let files = folders.into_iter().flatten().map(|file| file.unwrap().path());
    let mut recordings: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "dbgprof")).collect();
    recordings.sort();
    assert!(recordings.len() > 30, "{recordings:?}");
    recordings
}

fn dbgprof(arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(env!("CARGO_BIN_EXE_dbgprof")).args(arguments).env_clear().output().unwrap();
    assert!(output.status.success(), "dbgprof {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn checksum(bytes: &[u8]) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    format!("{} bytes, CRC-32 {:08x}", bytes.len(), crc.sum())
}

/// The page's style and script are the same for every recording, and the browser tests cover them.
fn without_style_and_script(page: &str) -> String {
    let fixed = regex::Regex::new(r"(?s)<style>.*?</style>|<script>.*?</script>").unwrap();
    fixed.replace_all(page, "").into()
}

fn readable(format: &str, output: Vec<u8>) -> String {
    let text = match format {
        "pprof" => {
            let mut message = Vec::new();
            flate2::read::GzDecoder::new(&output[..]).read_to_end(&mut message).unwrap();
            return checksum(&message);
        }
        "html" => without_style_and_script(&String::from_utf8(output).unwrap()),
        _ => String::from_utf8(output).unwrap(),
    };
    if text.len() <= WHOLE_LIMIT {
        return text;
    }
    format!("{}\n[in all {}]", &text[..text.floor_char_boundary(KEPT_OF_LONG)], checksum(text.as_bytes()))
}

fn assert_snapshot(folder: &str, name: &str, text: &str) {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(Path::new("snapshots").join(folder));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Such as `causes-graph`.
fn name_of(fixture: &Path) -> String {
    fixture.strip_prefix("tests/fixtures").unwrap().with_extension("").to_str().unwrap().replace('/', "-")
}

fn assert_format(format: &str) {
    for fixture in fixtures() {
        let output = dbgprof(&["report", fixture.to_str().unwrap(), "--format", format]);
        assert_snapshot(format, &name_of(&fixture), &readable(format, output));
    }
}

macro_rules! formats {
    ($($format:ident),*) => {$(
        #[test]
        fn $format() {
            assert_format(stringify!($format));
        }
    )*};
}
formats!(text, json, folded, markdown, html, svg, pprof);

#[test]
fn anonymized() {
    for fixture in fixtures() {
        let output = dbgprof(&["report", fixture.to_str().unwrap(), "--anonymize"]);
        assert_snapshot("anonymized", &name_of(&fixture), &readable("text", output));
    }
}

/// The reports in a ticket have their own snapshots.
#[test]
fn tickets() {
    for fixture in fixtures() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("ticket");
        let said = dbgprof(&["ticket", fixture.to_str().unwrap(), "-o", folder.to_str().unwrap()]);
        let mut text = String::from_utf8(said).unwrap().replace(parent.path().to_str().unwrap(), "");
        for name in ["ticket.md", "environment.txt", "driver-frames.txt"] {
            let Ok(file) = std::fs::read(folder.join(name)) else { continue };
            text += &format!("\n# {name}: {}\n", checksum(&file));
        }
        for name in ["reproducer.cu", "reproducer.cpp", "commands.gdb", "run.sh"] {
            let Ok(file) = std::fs::read_to_string(folder.join("reproducer").join(name)) else { continue };
            text += &format!("\n# {name}\n{file}");
        }
        assert_snapshot("ticket", &name_of(&fixture), &text);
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
        for format in ["text", "json", "html"] {
            let output =
                dbgprof(&[&["report", "tests/fixtures/launch-loop.dbgprof", "--format", format], options].concat());
            assert_snapshot("filter", &format!("{name}-{format}"), &readable(format, output));
        }
    }
}

#[test]
fn diffs() {
    let pairs = [("launch-loop", "graph"), ("version-2", "launch-loop"), ("remedy-api-errors", "pytorch")];
    for (before, after) in pairs {
        let [old, new] = [before, after].map(|name| format!("tests/fixtures/{name}.dbgprof"));
        for format in ["text", "json", "html"] {
            let output = dbgprof(&["diff", &old, &new, "--format", format]);
            assert_snapshot("diff", &format!("{before}-to-{after}-{format}"), &readable(format, output));
        }
    }
}
