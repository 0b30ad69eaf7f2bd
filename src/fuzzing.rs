//! The parsers that this project wrote, for `scripts/fuzz`. None may panic, hang or allocate without bound.

use crate::privacy::{anonymize, redact};
use crate::recording::{Identity, read_lines};
use crate::report::{self, Diff, Screen, View};
use crate::ticket::Reproducer;

/// Takes the lines as they are inside the file, since no mutation gets past a checksum. Then makes all that can be made.
pub fn recording(lines: &[u8]) {
    let Ok(mut recording) = read_lines(lines) else { return };
    for _ in 0..2 {
        let view = View::of(&recording).expect("a recording that opens has a run");
        let subject = view.comparison().subject;
        report::text(&view, subject, Screen::PLAIN, None);
        report::json(&view);
        report::folded(&view, subject);
        report::markdown(&view, subject, &[]);
        report::html(&view, subject).expect("it only writes to memory");
        report::svg(&view, subject).expect("it only writes to memory");
        report::pprof(&view, subject).expect("it only writes to memory");
        report::diff_text(&Diff::of((&view, &view.profiles()[0]), (&view, subject)), Screen::PLAIN);
        let _ = Reproducer::of(&view);
        redact(&mut recording, Identity::default);
        anonymize(&mut recording);
    }
}

pub fn proc_files(text: &[u8]) {
    crate::sample::parse_proc_files(text);
}

pub fn debugger_output(text: &[u8]) {
    let text = String::from_utf8_lossy(text);
    crate::host::version_in(&text);
    let mut run = crate::recording::builder::Builder::debugged();
    for (topic, answer) in crate::launch::answers_in(&text) {
        run.add(crate::recording::Record::Answer(topic, answer));
    }
    let mut recording = run.finish();
    anonymize(&mut recording.clone());
    redact(&mut recording, Identity::default);
    let view = View::of(&recording).expect("it has a run");
    let options = crate::analysis::diagnose::Options::of(view.comparison().subject);
    let _ = (options.offers("set cuda driver_logs off"), options.is_set("kernel_events"), options.listed("breakpoint"));
    report::environment(&recording, view.comparison().subject).iter().for_each(|section| _ = section.facts().count());
}

pub fn cuda_names(bytes: &[u8]) {
    let function = crate::symbols::parse_names(bytes);
    crate::analysis::ledger::zone_of("", Some(&function.name));
    function.kernel.as_deref().map(crate::analysis::stacks::without_arguments);
}
