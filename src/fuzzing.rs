//! Entry points to the parsers that this project wrote, for `scripts/fuzz`. None may panic, hang or allocate without
//! bound, whatever its input.

use crate::analysis::analyze;
use crate::analysis::diff::{DiffFiles, DiffSide, RecordingDiff};
use crate::analysis::stacks::owner_of;
use crate::cpp_names::{identifier, shorten_distinctly};
use crate::cuda::extended_lambdas;
use crate::debugger;
use crate::debugger::gdb_output::ParsedGdbOutput;
use crate::privacy::ArgumentValues;
use crate::privacy::{anonymize, redact};
use crate::recording::MemoryBudget;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{PrivateUserAndHostNames, Record, read_lines};
use crate::report::{self, TerminalSizeAndColour};
use crate::ticket::ReproducerParameters;

/// Reads a recording and makes every format of it. The input is the inflated lines, since a mutated file would only
/// fail its checksums.
pub fn recording(lines: &[u8]) {
    let Ok(mut recording) = read_lines(lines, MemoryBudget::new(None)) else { return };
    for _ in 0..2 {
        let analysis = analyze(&recording, None).expect("a recording that opens has a run");
        let subject = analysis.subject();
        for length in [report::TextLength::OneScreen, report::TextLength::Full] {
            report::text(&analysis, subject, TerminalSizeAndColour::PLAIN, length, None);
        }
        report::json(&analysis).expect("it only writes to memory");
        report::folded(&analysis, subject);
        report::markdown(&analysis, subject);
        report::html(&analysis, subject).expect("it only writes to memory");
        report::svg(&analysis, subject).expect("it only writes to memory");
        report::pprof(&analysis, subject).expect("it only writes to memory");
        let [before, after] = [&analysis.ledgers()[0], subject].map(|ledger| DiffSide { analysis: &analysis, ledger });
        report::diff_text(
            &RecordingDiff::of(before, after, DiffFiles { names: Default::default(), commands_differ: false }),
            TerminalSizeAndColour::PLAIN,
        );
        let _ = ReproducerParameters::of(&analysis);
        redact(&mut recording, ArgumentValues::Hidden, PrivateUserAndHostNames::default);
        anonymize(&mut recording);
    }
}

pub fn proc_files(text: &[u8]) {
    crate::linux::procfs::parse_all(text);
}

pub fn debugger_output(text: &[u8]) {
    let (text, mut output) = (String::from_utf8_lossy(text), ParsedGdbOutput::default());
    debugger::by_banner(&text);
    text.lines().for_each(|line| _ = output.parse_line(line));
    let mut builder = TestRecordingBuilder::debugged();
    output.answers.into_iter().for_each(|(query, answer)| builder.add(Record::Answer(query, answer)));
    let mut recording = builder.finish();
    anonymize(&mut recording.clone());
    redact(&mut recording, ArgumentValues::Hidden, PrivateUserAndHostNames::default);
    let analysis = analyze(&recording, None).expect("it has a run");
    report::environment(&recording, analysis.subject()).iter().for_each(|section| _ = section.facts().count());
}

pub fn cuda_names(bytes: &[u8]) {
    let function = crate::symbols::parse_names(bytes);
    owner_of("", Some(&function.name));
    function.kernel.as_deref().map(identifier);
    function.kernel.as_deref().map(extended_lambdas::demangle);
    shorten_distinctly(&[&function.name, &String::from_utf8_lossy(bytes)]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_entry_point_panics_on_a_cut_input() {
        let records = TestRecordingBuilder::debugged().records();
        let lines: String = records.iter().map(|record| serde_json::to_string(record).unwrap() + "\n").collect();
        assert!(read_lines(lines.as_bytes(), MemoryBudget::new(None)).is_ok());
        for length in (0..=lines.len()).rev().step_by(50) {
            [recording, proc_files, debugger_output, cuda_names]
                .iter()
                .for_each(|parse| parse(&lines.as_bytes()[..length]));
        }
    }
}
