//! What holds for every recording, tried on random ones. The seed is fixed, so a failure comes back.

use crate::analysis::analyze;
use crate::analysis::diagnose::FindingShare;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{Micros, ObservedStopKind, RecordedTextKind, Recording, ThreadState, WaitKind, read_file, save};
use crate::report::{self, TerminalSizeAndColour, words};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use std::collections::BTreeMap;

const STACKS: [&str; 7] = [
    "",
    "app:main app:step@3",
    "app:main app:step@4 libc.so.6:malloc",
    "app:main app:stub=flux app:cudaLaunchKernel libcuda.so.1: libcudadebugger.so.1:",
    "app:main app:cudaDeviceSynchronize libcuda.so.1:",
    "libc.so.6:clone libcuda.so.1:",
    "ld-linux-x86-64.so.2:",
];
const STATES: [ThreadState; 9] = [
    ThreadState::Running,
    ThreadState::Asleep(WaitKind::Lock),
    ThreadState::Asleep(WaitKind::Join),
    ThreadState::Asleep(WaitKind::Fault),
    ThreadState::Held(None),
    ThreadState::Held(Some(WaitKind::Event)),
    ThreadState::Observed,
    ThreadState::Suspended,
    ThreadState::Gone,
];

/// Runs of up to three threads, whose phases have any states, stacks and gaps. `longest_phase` is in seconds.
fn recordings(longest_phase: f64) -> impl Strategy<Value = Recording> {
    let threads = prop::collection::vec((select(&STATES[..]), select(&STACKS[..])), 0..=3);
    let phase = (0.0..longest_phase, 0.0..1.0, prop_oneof![Just(0), 0..200_000u64], threads);
    let runs = prop::collection::vec(prop::collection::vec(phase, 0..6), 1..=2);
    runs.prop_map(|runs| {
        let mut builder = TestRecordingBuilder::native();
        for (index, phases) in runs.into_iter().enumerate() {
            (index > 0).then(|| builder.then_debugged());
            let ids: [_; 3] = std::array::from_fn(|_| builder.thread());
            for (seconds, queued, gap, threads) in phases {
                let threads: Vec<_> = ids.iter().zip(threads).map(|(&id, (state, stack))| (id, state, stack)).collect();
                builder.spend_queued(seconds, queued, &threads);
                builder.pause(Micros(gap));
            }
        }
        builder.finish()
    })
}

/// A run alone and a longer debugged run, each of one thread and without gaps.
fn pairs_of_runs() -> impl Strategy<Value = Recording> {
    let phases = |longest: f64| {
        prop::collection::vec((0.05..longest, 0.0..0.5, select(&STATES[..7]), select(&STACKS[..])), 1..6)
    };
    let traps =
        [None, Some(ObservedStopKind::Breakpoint), Some(ObservedStopKind::NewThread), Some(ObservedStopKind::Syscall)];
    (phases(0.2), phases(0.6), select(traps.to_vec())).prop_map(|(alone, debugged, trap)| {
        let mut builder = TestRecordingBuilder::native();
        builder.trap = trap;
        for (is_debugged, phases) in [(false, alone), (true, debugged)] {
            is_debugged.then(|| builder.then_debugged());
            let main = builder.thread();
            for (seconds, queued, state, stack) in phases {
                let state =
                    if is_debugged || !matches!(state, ThreadState::Held(_)) { state } else { ThreadState::Running };
                builder.spend_queued(seconds, queued, &[(main, state, stack)]);
            }
        }
        builder.finish()
    })
}

fn file_of(recording: &Recording) -> Vec<u8> {
    let mut file = Vec::new();
    save(recording, &mut file).unwrap();
    file
}

/// Without this, the test of claims below could pass on recordings that are too short to have findings.
#[test]
fn many_of_the_random_recordings_have_several_findings() {
    let mut runner = TestRunner::deterministic();
    let has_several = |_: &usize| {
        let recording = recordings(0.5).new_tree(&mut runner).unwrap().current();
        analyze(&recording, None).unwrap().diagnosis.findings.len() > 1
    };
    assert!((0..128).filter(has_several).count() >= 5);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_ledger_sums_to_the_wall_time_and_no_second_is_claimed_twice(recording in recordings(0.5)) {
        let analysis = analyze(&recording, None).unwrap();
        for ledger in analysis.ledgers() {
            prop_assert!((ledger.seconds(|_| true) - ledger.run.wall().seconds()).abs() < 1e-6);
            prop_assert!(ledger.entries.iter().all(|entry| entry.seconds > 0.0));
        }
        let claimed: f64 = analysis.diagnosis.findings.iter().map(|finding| finding.seconds).sum();
        prop_assert!(claimed <= analysis.subject().seconds(|_| true) + 1e-6);
        let mut owners = BTreeMap::new();
        for finding in &analysis.diagnosis.findings {
            let in_entries: f64 = finding.entries.iter().map(|entry| entry.seconds).sum();
            prop_assert!(finding.seconds <= in_entries + 1e-6, "{} claims more than its entries hold", finding.id);
            for entry in &finding.entries {
                let earlier = owners.insert((entry.key(), entry.part), finding.id);
                prop_assert_eq!(earlier, None, "{} claims {:?} too", finding.id, entry);
            }
        }
    }

    #[test]
    fn findings_minor_causes_and_the_rest_sum_to_the_added_time_in_every_format(recording in pairs_of_runs()) {
        let analysis = analyze(&recording, None).unwrap();
        prop_assume!(analysis.subject().active() > 0.0 && analysis.comparison().unlike_work().is_none());
        let json: serde_json::Value = serde_json::from_str(&report::json(&analysis).unwrap()).unwrap();
        let [alone, debugged] = [0, 1].map(|run| json["runs"][run]["wall_s"].as_f64().unwrap());
        let [in_all, rest] = ["added_s", "unexplained_s"].map(|field| json["slowdown"][field].as_f64().unwrap());
        let added_by = |list: &str| -> Vec<f64> { json[list].as_array().unwrap().iter().map(|cause| cause["added_s"].as_f64().unwrap()).collect() };
        let (findings, minor) = (added_by("findings"), added_by("minor"));
        prop_assert!((in_all - (debugged - alone)).abs() < 1e-6);
        prop_assert!((findings.iter().chain(&minor).sum::<f64>() + rest - in_all).abs() < 1e-6);
        // The causes have no more than the runs' own seconds, so the rest cannot hide a second that was counted twice.
        let [costs, saved] = [f64::max, f64::min].map(|part| findings.iter().chain(&minor).map(|&added| part(added, 0.0)).sum::<f64>());
        prop_assert!(costs <= debugged + 1e-6 && -saved <= alone + 1e-6);

        let mut figures = Vec::new();
        for part in &analysis.diagnosis.added.as_ref().unwrap().parts {
            prop_assert!((part.causes.iter().map(|(_, added)| added).sum::<f64>() + part.unexplained - part.in_all).abs() < 1e-6);
            figures.push(format!(": {}", words::added_seconds(part.in_all)));
        }
        let in_parts: f64 = json["parts"].as_array().unwrap().iter().map(|part| part["added_s"].as_f64().unwrap()).sum();
        prop_assert!((in_parts - in_all).abs() < 1e-6);
        let mut shares = std::collections::BTreeMap::<_, f64>::new();
        for finding in &analysis.diagnosis.findings {
            let FindingShare::AddedTime { part, added, share } = finding.share else { continue };
            prop_assert!(share >= 0.1 - 1e-9);
            figures.extend([words::added_seconds(added), words::percent(share)]);
            *shares.entry(part).or_default() += share;
        }
        prop_assert!(shares.values().all(|&sum| sum <= 1.0 + 1e-6));
        let run = analysis.subject();
        for text in [report::text(&analysis, run, TerminalSizeAndColour::PLAIN, report::TextLength::Full, None), report::markdown(&analysis, run), report::html(&analysis, run).unwrap()] {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            prop_assert!(figures.iter().all(|figure| text.contains(figure)), "{:?} in {}", figures, text);
        }
    }

    #[test]
    fn a_recording_survives_a_round_trip(recording in recordings(0.06)) {
        prop_assert_eq!(format!("{:?}", read_file(&file_of(&recording)[..]).unwrap()), format!("{recording:?}"));
    }

    #[test]
    fn every_prefix_opens_as_far_as_it_goes(recording in recordings(0.06), share in 0.0..1.0, records_in_a_member in 1..40usize) {
        let mut file = file_of(&Recording::default());
        let (records, mut ends): (Vec<_>, Vec<_>) = (recording.records().collect(), Vec::new());
        for member in records.chunks(records_in_a_member) {
            crate::recording::append(&mut file, member).unwrap();
            ends.push(file.len());
        }
        let length = (file.len() as f64 * share) as usize;
        let whole = &records[..records.len().min(ends.partition_point(|&end| end <= length) * records_in_a_member)];
        match read_file(&file[..length]) {
            Ok(prefix) => {
                prop_assert_eq!(prefix.records().count(), whole.len());
                prop_assert!(prefix.damage.is_some() || ends.contains(&length));
                analyze(&prefix, None).unwrap();
            }
            Err(_) => prop_assert!(whole.iter().all(|record| !matches!(record, crate::recording::Record::Run(_)))),
        }
    }

    #[test]
    fn every_format_keeps_a_name_as_text(odd in r#"(<b>|</script>|<!--|```|\\|[\x00-\x9f\u{202e}\u{ffff};&'"|]|\PC){0,12}"#) {
        let mut builder = TestRecordingBuilder::debugged();
        let main = builder.thread();
        builder.spend(0.2, &[(main, ThreadState::Running, STACKS[2])]);
        let mut recording = builder.finish();
        recording.edit_texts(&mut |kind, text| {
            if kind != RecordedTextKind::Symbol || text == "step" {
                text.push_str(&format!("{odd}<b>"));
            }
        });
        let analysis = analyze(&recording, None).unwrap();
        let run = analysis.subject();
        let (json, folded, post) = (report::json(&analysis).unwrap(), report::folded(&analysis, run), report::markdown(&analysis, run));
        let (page, picture) = (report::html(&analysis, run).unwrap(), report::svg(&analysis, run).unwrap());
        for text in [&report::text(&analysis, run, TerminalSizeAndColour::PLAIN, report::TextLength::Full, None), &json, &folded, &post, &page, &picture] {
            let steers = |c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{202e}';
            prop_assert!(text.contains("step") && !text.contains(steers), "{}", text);
        }
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        prop_assert_eq!(&json["runs"][0]["command"][0], &recording.runs[0].start.command[0]);
        prop_assert_eq!((folded.lines().count(), folded.matches(';').count()), (1, 2));
        prop_assert!(!picture.contains("<b>") && page.matches("</script>").count() == 2 && !page.contains("<b><") && !page.contains("<!--"));
        let is_markup = |event| matches!(event, pulldown_cmark::Event::InlineHtml(_) | pulldown_cmark::Event::Start(pulldown_cmark::Tag::Link { .. } | pulldown_cmark::Tag::Emphasis));
        prop_assert!(!pulldown_cmark::Parser::new(&post).any(is_markup), "{}", post);
    }
}
