//! pprof's format: a gzipped protocol buffer. The messages have the fields of its profile.proto that dbgprof fills.

use super::headline::headline;
use super::phrases::{NO_STACK, cut_mark};
use crate::analysis::Analysis;
use crate::analysis::ledger::RunLedger;
use crate::recording::{ElfAddress, Frame, ModuleId, SourceLocation};
use crate::text::printable;
use flate2::{Compression, write::GzEncoder};
use indexmap::IndexSet;
use prost::Message;
use std::io::{self, Write};

/// An index into the table of strings.
type PprofStringIndex = i64;

#[derive(Message)]
struct PprofProfile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<PprofValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<PprofSample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<PprofMapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<PprofLocation>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<PprofFunction>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(int64, repeated, tag = "13")]
    comments: Vec<PprofStringIndex>,
}

#[derive(Message)]
struct PprofValueType {
    #[prost(int64, tag = "1")]
    kind: PprofStringIndex,
    #[prost(int64, tag = "2")]
    unit: PprofStringIndex,
}

#[derive(Message)]
struct PprofSample {
    /// Leaf first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<PprofLabel>,
}

#[derive(Clone, Message)]
struct PprofLabel {
    #[prost(int64, tag = "1")]
    key: PprofStringIndex,
    #[prost(int64, tag = "2")]
    value: PprofStringIndex,
}

#[derive(Message)]
struct PprofMapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "5")]
    file: PprofStringIndex,
    #[prost(int64, tag = "6")]
    build_id: PprofStringIndex,
    /// Keeps a reader from looking for the binary.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct PprofLocation {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<PprofLine>,
}

#[derive(Message)]
struct PprofLine {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct PprofFunction {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: PprofStringIndex,
    #[prost(int64, tag = "4")]
    file: PprofStringIndex,
}

#[derive(Default)]
struct PprofBuilder {
    file: PprofProfile,
    strings: IndexSet<String>,
    /// Each has a name and a file.
    functions: IndexSet<[PprofStringIndex; 2]>,
    /// Each has a module, an address, the id of a function and a line.
    locations: IndexSet<(Option<ModuleId>, ElfAddress, u64, u32)>,
}

pub fn pprof(analysis: &Analysis, ledger: &RunLedger) -> io::Result<Vec<u8>> {
    let (mut tables, recording) = (PprofBuilder::default(), analysis.recording());
    let [_, kind, unit, headline] = ["", "wall", "microseconds", &headline(analysis)].map(|text| tables.text(text));
    for (module, id) in recording.modules.iter().zip(1..) {
        let [file, build_id] =
            [&module.path, module.build_id.as_deref().unwrap_or_default()].map(|text| tables.text(text));
        tables.file.mappings.push(PprofMapping { id, file, build_id, has_functions: true });
    }
    // Readers take the first mapping for the program.
    tables
        .file
        .mappings
        .sort_by_key(|mapping| recording.modules[mapping.id as usize - 1].file_name() != ledger.program);
    for entry in ledger.sampled_entries() {
        let calls = entry.stack.map(|stack| analysis.stacks.calls(stack)).unwrap_or_default();
        let mut of_stack: Vec<_> =
            calls.iter().rev().map(|call| tables.location(&call.name(), call.source(), Some(call.frame))).collect();
        let mark = entry.stack.map_or(Some(NO_STACK), |stack| cut_mark(analysis.stacks.get(stack).end));
        of_stack.extend(mark.map(|mark| tables.location(mark, None, None)));
        let labels = [("path", format!("{:?}", entry.path)), ("cost", format!("{:?}", entry.cost))];
        let labels =
            labels.map(|(key, value)| PprofLabel { key: tables.text(key), value: tables.text(&value.to_lowercase()) });
        for (gpu_frame, share) in analysis.gpu_frames.divide(&entry.key()) {
            let on_gpu = gpu_frame.map(|frame| tables.location(&frame.name(), frame.source.as_ref(), None));
            tables.file.samples.push(PprofSample {
                locations: on_gpu.into_iter().chain(of_stack.iter().copied()).collect(),
                values: vec![(entry.seconds * share * 1e6).round() as i64],
                labels: labels.to_vec(),
            });
        }
    }
    let function = |([name, file], id): ([_; 2], _)| PprofFunction { id, name, file };
    let location = |((module, ElfAddress(address), function, line), id): ((Option<ModuleId>, _, _, u32), u64)| {
        let mapping = module.map_or(0, |module| u64::from(module.0) + 1);
        PprofLocation { id, mapping, address, lines: vec![PprofLine { function, line: line.into() }] }
    };
    let file = PprofProfile {
        strings: tables.strings.iter().map(|text| printable(text)).collect(),
        functions: tables.functions.into_iter().zip(1..).map(function).collect(),
        locations: tables.locations.into_iter().zip(1..).map(location).collect(),
        sample_types: vec![PprofValueType { kind, unit }],
        duration_nanos: (ledger.run.wall().seconds() * 1e9) as i64,
        comments: vec![headline],
        ..tables.file
    };
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&file.encode_to_vec())?;
    gzip.finish()
}

impl PprofBuilder {
    fn text(&mut self, text: &str) -> PprofStringIndex {
        self.strings.insert_full(text.into()).0 as PprofStringIndex
    }

    /// Returns its id. pprof counts ids from one.
    fn location(&mut self, name: &str, source: Option<&SourceLocation>, frame: Option<&Frame>) -> u64 {
        let line = source.map_or(0, |source| source.line);
        let function = [self.text(name), self.text(source.map_or("", |source| &source.file))];
        let function = self.functions.insert_full(function).0 as u64 + 1;
        let (module, address) = frame.map(|frame| (frame.module, frame.address)).unwrap_or_default();
        self.locations.insert_full((module, address, function, line)).0 as u64 + 1
    }
}
