//! Puts a marker into every string of a recording, and looks for it after `--anonymize`. The strings are found in the
//! recording's saved form, so a new field needs no change here.

use super::fixtures;
use crate::analysis::analyze;
use crate::privacy::{ArgumentValues, anonymize, redact};
use crate::recording::{MemoryBudget, PrivateUserAndHostNames, Record, Recording, read_lines};
use crate::report::{self, TerminalSizeAndColour};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};
use rustc_hash::FxHashSet;
use serde_json::Value;
use std::io::Read;

struct MarkerWriter<'a> {
    marker: &'a str,
    random: TestRng,
    /// The places and texts that the format fixes, such as the names of fields and the values of enums.
    fixed: FxHashSet<(String, String)>,
}

impl MarkerWriter<'_> {
    /// Each line gets the marker at its end, which makes every file an unknown one, and at one more place.
    fn marked(&mut self, text: &str) -> String {
        let mark_line = |line: &str| {
            let (before, after) =
                line.split_at(line.floor_char_boundary(self.random.next_u32() as usize % (line.len() + 1)));
            match self.random.next_u32() % 3 {
                0 => format!("{line}{}", self.marker),
                1 => format!("{before}{0}{after}{0}", self.marker),
                _ => format!("{before} {0} {after}{0}", self.marker),
            }
        };
        text.split('\n').map(mark_line).collect::<Vec<_>>().join("\n")
    }

    /// Marks the strings and the keys at this JSON pointer and below it.
    fn mark_below(&mut self, record: &mut Value, place: &str) {
        match record.pointer(place).unwrap().clone() {
            Value::String(text) => self.change_if_free(record, place, &text, |value, marked| *value = marked.into()),
            Value::Array(items) => {
                (0..items.len()).for_each(|index| self.mark_below(record, &format!("{place}/{index}")))
            }
            Value::Object(fields) => {
                for key in fields.keys() {
                    self.mark_below(record, &format!("{place}/{key}"));
                    self.change_if_free(record, place, key, |object, marked| {
                        let value = object.as_object_mut().unwrap().remove(key).unwrap();
                        object[marked] = value;
                    });
                }
            }
            _ => {}
        }
    }

    /// A text is free if the record can be read and saved again with the marker in its place.
    fn change_if_free(&mut self, record: &mut Value, place: &str, text: &str, change: impl FnOnce(&mut Value, String)) {
        let id = (place.to_owned(), text.to_owned());
        if self.fixed.contains(&id) {
            return;
        }
        let mut changed = record.clone();
        change(changed.pointer_mut(place).unwrap(), self.marked(text));
        let read = serde_json::from_value::<Record>(changed.clone());
        if read.is_ok_and(|read| serde_json::to_value(read).unwrap() == changed) {
            *record = changed;
        } else {
            self.fixed.insert(id);
        }
    }
}

fn with_markers(recording: &Recording, marker: &str, seed: [u8; 32]) -> Recording {
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
    let mut writer = MarkerWriter { marker, random, fixed: FxHashSet::default() };
    let mut lines = String::new();
    for record in recording.records() {
        let mut value = serde_json::to_value(record).unwrap();
        writer.mark_below(&mut value, "");
        lines += &format!("{value}\n");
    }
    let marked = read_lines(lines.as_bytes(), MemoryBudget::new(None)).unwrap();
    assert_eq!(marked.records().count(), recording.records().count());
    marked
}

/// A fixture with the kinds of text that no fixture has.
fn completed(mut recording: Recording) -> Recording {
    for run in &mut recording.runs {
        run.start.progress = Some("step".into());
        run.python.values_mut().for_each(|python| python.module = Some("train".into()));
    }
    recording
}

fn anonymized(mut recording: Recording, values: ArgumentValues) -> Recording {
    redact(&mut recording, values, PrivateUserAndHostNames::default);
    anonymize(&mut recording);
    recording
}

fn every_format(recording: &Recording) -> Vec<String> {
    let analysis = analyze(recording, None).unwrap();
    let run = analysis.subject();
    let mut profile = Vec::new();
    flate2::read::GzDecoder::new(&report::pprof(&analysis, run).unwrap()[..]).read_to_end(&mut profile).unwrap();
    vec![
        fixtures::saved_lines(recording),
        report::text(&analysis, run, TerminalSizeAndColour::PLAIN, report::TextLength::Full, None),
        report::json(&analysis).unwrap(),
        report::folded(&analysis, run),
        report::markdown(&analysis, run),
        report::html(&analysis, run).unwrap(),
        report::svg(&analysis, run).unwrap(),
        String::from_utf8_lossy(&profile).into(),
        report::environment(recording, run).into_iter().map(|section| section.text).collect(),
        report::driver_frames(&analysis, usize::MAX, usize::MAX).unwrap_or_default(),
    ]
}

fn line_with<'a>(marker: &str, text: &'a str) -> Option<&'a str> {
    text.lines().find(|line| line.contains(marker))
}

#[test]
fn no_marker_stays_in_any_fixture() {
    const MARKER: &str = "qzxvk";
    for path in fixtures::paths() {
        let mut marked = with_markers(&completed(fixtures::open(&path)), MARKER, [0; 32]);
        marked.edit_texts(&mut |kind, text| assert!(text.contains(MARKER), "{kind:?} {text} in {path:?}"));
        let saved = fixtures::saved_lines(&anonymized(marked, ArgumentValues::Hidden));
        assert_eq!(line_with(MARKER, &saved), None, "{path:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_marker_reaches_any_format(
        path in prop::sample::select(fixtures::paths()),
        marker in "[g-z]{8}|[G-Z]{8}|[G-Z][g-z]{5}[0-9]{3}|[а-я]{6}",
        seed: [u8; 32],
        values in prop::sample::select(&[ArgumentValues::Hidden, ArgumentValues::Kept][..]),
    ) {
        let marked = with_markers(&completed(fixtures::open(&path)), &marker, seed);
        prop_assert!(fixtures::saved_lines(&marked).contains(&marker));
        for output in every_format(&anonymized(marked, values)) {
            prop_assert_eq!(line_with(&marker, &output), None);
        }
    }
}
