//! What hiding does to the recordings of real programs in `tests/fixtures`.

use crate::analysis::analyze;
use crate::privacy::{ArgumentValues, anonymize, redact};
use crate::recording::{DebuggerQuery, PrivateUserAndHostNames, RecordedTextKind, Recording, read_file};
use crate::report;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The programs of the fixtures were built and run in these folders.
const USERS_FOLDERS: [&str; 5] = ["/tmp/demo/", "/tmp/work/", "/tmp/check/", "/tmp/fx/", "/tmp/dbgprof-demo-"];

pub fn paths() -> Vec<PathBuf> {
    let mut folders = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")];
    let mut recordings = Vec::new();
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "dbgprof") {
                recordings.push(path);
            }
        }
    }
    recordings.sort();
    assert!(recordings.len() > 100, "{recordings:?}");
    recordings
}

pub fn open(path: &Path) -> Recording {
    read_file(std::fs::File::open(path).unwrap()).unwrap()
}

pub fn saved_lines(recording: &Recording) -> String {
    recording.records().map(|record| serde_json::to_string(&record).unwrap() + "\n").collect()
}

fn redacted(recording: &Recording) -> Recording {
    let mut redacted = recording.clone();
    redact(&mut redacted, ArgumentValues::Hidden, PrivateUserAndHostNames::default);
    redacted
}

fn anonymized(recording: &Recording) -> Recording {
    let mut anonymized = redacted(recording);
    anonymize(&mut anonymized);
    anonymized
}

fn words_in(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.len() > 3).map(String::from)
}

fn is_users(path: &str) -> bool {
    let is_a_tools = ["/dbgprof", "/libcuda.so.1"].iter().any(|name| path.ends_with(name));
    let is_in_users_folder = USERS_FOLDERS.iter().any(|folder| path.starts_with(folder));
    let is_in_working_folder = path.strip_prefix("./").is_some_and(|name| !name.contains('/'));
    (is_in_users_folder || is_in_working_folder) && !is_a_tools
}

/// The words in the user's files, functions and kernels that no other code and no tool of the recording uses. This goes
/// by the folders above, and so shares no rule with the code that it judges.
fn users_words(recording: &Recording) -> BTreeSet<String> {
    let mut users = BTreeSet::new();
    // The user's code has these names because a language or the debugger prescribes them.
    let mut others: BTreeSet<_> = words_in("main module __jit_debug_register_code cudbgReportDriverApiError").collect();
    for frame in &recording.frames {
        let is_in_users_module = frame.module.is_none_or(|id| is_users(&recording.modules[id.index()].path));
        for function in frame.naming.functions.iter().chain(&frame.naming.callee) {
            let has_users_source = function.source.as_ref().is_some_and(|source| is_users(&source.file));
            match &function.kernel {
                Some(kernel) if is_in_users_module => users.extend(words_in(kernel)),
                // The stand-in for the runtime is compiled into its programs, and has NVIDIA's names.
                None if function.name.trim_start_matches('_').starts_with("cuda") => {
                    others.extend(words_in(&function.name));
                }
                _ if is_in_users_module && has_users_source => users.extend(words_in(&function.name)),
                // Without debug info, nothing here shows whose the function is.
                _ if is_in_users_module && function.source.is_none() => {}
                // The arguments of a library's template may be the user's types.
                _ if is_in_users_module => others.extend(words_in(function.name.split('<').next().unwrap())),
                _ => others.extend(words_in(&function.name)),
            }
        }
    }
    recording.clone().edit_texts(&mut |kind, text| match kind {
        RecordedTextKind::Path if is_users(text) => users.extend(words_in(text.rsplit('/').next().unwrap())),
        RecordedTextKind::Location | RecordedTextKind::Condition => users.extend(words_in(text)),
        RecordedTextKind::Answer(DebuggerQuery::Breakpoints) => {}
        RecordedTextKind::Path if !text.contains('/') => {}
        RecordedTextKind::Path | RecordedTextKind::Answer(_) | RecordedTextKind::ToolOutput => {
            others.extend(words_in(text));
        }
        _ => {}
    });
    &users - &others
}

#[test]
fn no_fixture_keeps_a_name_of_its_users() {
    let mut all_sought = BTreeSet::new();
    for path in paths() {
        let recording = open(&path);
        let sought = users_words(&recording);
        anonymized(&recording).edit_texts(&mut |kind, text| {
            assert_eq!(words_in(text).find(|word| sought.contains(word)), None, "{kind:?} {text} in {path:?}");
        });
        all_sought.extend(sought);
    }
    let expected = ["heat", "relax", "limiter", "launch_loop", "milestone", "saxpy", "train"];
    assert_eq!(expected.iter().find(|word| !all_sought.contains(**word)), None);
}

#[test]
fn no_fixture_keeps_a_folder_of_its_users() {
    for path in paths() {
        let saved = saved_lines(&redacted(&open(&path)));
        for folder in USERS_FOLDERS.iter().chain(&["testprogs", ".venv", "/home/"]) {
            assert_eq!(saved.lines().find(|line| line.contains(folder)), None, "{path:?}");
        }
    }
}

#[test]
fn what_the_tools_said_stays_whole() {
    let tool_output = |mut recording: Recording| {
        let mut texts = Vec::new();
        recording.edit_texts(&mut |kind, text| match kind {
            RecordedTextKind::Answer(DebuggerQuery::Breakpoints) => {}
            RecordedTextKind::Answer(_)
            | RecordedTextKind::ToolOutput
            | RecordedTextKind::VariableName
            | RecordedTextKind::VariableValue => texts.push(text.clone()),
            _ => {}
        });
        texts
    };
    for path in paths() {
        let recording = open(&path);
        assert_eq!(tool_output(anonymized(&recording)), tool_output(recording), "{path:?}");
    }
}

/// Each finding with its milliseconds, and the lines of its places in order.
fn diagnosis(recording: &Recording) -> Vec<(Value, i64, Vec<Option<u64>>)> {
    let json: Value = serde_json::from_str(&report::json(&analyze(recording, None).unwrap()).unwrap()).unwrap();
    let summary = |finding: &Value| {
        let mut lines: Vec<_> =
            finding["places"].as_array().unwrap().iter().map(|place| place["line"].as_u64()).collect();
        lines.sort();
        (finding["id"].clone(), (finding["seconds"].as_f64().unwrap() * 1e3).round() as i64, lines)
    };
    json["findings"].as_array().unwrap().iter().map(summary).collect()
}

#[test]
fn hiding_changes_no_diagnosis() {
    for path in paths() {
        let recording = open(&path);
        let plain = diagnosis(&recording);
        assert_eq!(diagnosis(&redacted(&recording)), plain, "{path:?}");
        let causes = |findings: Vec<_>| findings.into_iter().map(|(id, time, _)| (id, time)).collect::<Vec<_>>();
        assert_eq!(causes(diagnosis(&anonymized(&recording))), causes(plain), "{path:?}");
    }
}
