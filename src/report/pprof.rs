//! pprof's format: a gzipped protocol buffer. The messages have the fields of its profile.proto that dbgprof fills.

use super::phrases::{NO_STACK, cut_mark};
use super::{View, printable};
use crate::analysis::ledger::RunLedger;
use crate::analysis::stacks::FunctionCall;
use crate::recording::ElfAddress;
use crate::recording::ModuleId;
use flate2::{Compression, write::GzEncoder};
use prost::Message;
use rustc_hash::FxHashMap;
use std::io::{self, Write};

/// An index into the table of strings.
type StringIndex = i64;

#[derive(Message)]
struct ProfileMessage {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(int64, repeated, tag = "13")]
    comments: Vec<StringIndex>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    kind: StringIndex,
    #[prost(int64, tag = "2")]
    unit: StringIndex,
}

#[derive(Message)]
struct Sample {
    /// Leaf first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(int64, tag = "1")]
    key: StringIndex,
    #[prost(int64, tag = "2")]
    value: StringIndex,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "5")]
    file: StringIndex,
    #[prost(int64, tag = "6")]
    build_id: StringIndex,
    /// Keeps a reader from looking for the binary.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: StringIndex,
    #[prost(int64, tag = "4")]
    file: StringIndex,
}

#[derive(Default)]
struct ProfileBuilder {
    file: ProfileMessage,
    strings: FxHashMap<String, StringIndex>,
    functions: FxHashMap<(StringIndex, StringIndex), u64>,
    locations: FxHashMap<(Option<ModuleId>, ElfAddress, u64), u64>,
}

pub fn pprof(view: &View, profile: &RunLedger) -> io::Result<Vec<u8>> {
    let (mut tables, recording) = (ProfileBuilder::default(), view.readings.recording);
    let [_, kind, unit, headline] = ["", "wall", "microseconds", &view.headline].map(|text| tables.text(text));
    for (module, id) in recording.modules.iter().zip(1..) {
        let [file, build_id] =
            [&module.path, module.build_id.as_deref().unwrap_or_default()].map(|text| tables.text(text));
        tables.file.mappings.push(Mapping { id, file, build_id, has_functions: true });
    }
    // Readers take the first for the program.
    tables
        .file
        .mappings
        .sort_by_key(|mapping| recording.modules[mapping.id as usize - 1].file_name() != profile.program);
    for entry in profile.watched_entries() {
        let calls = entry.stack.map(|stack| view.readings.calls(stack)).unwrap_or_default();
        let mut locations: Vec<_> = calls.iter().rev().map(|call| tables.location(&call.name(), Some(call))).collect();
        let mark = entry.stack.map_or(Some(NO_STACK), |stack| cut_mark(recording.stacks[stack.index()].end));
        locations.extend(mark.map(|mark| tables.location(mark, None)));
        let labels = [("path", format!("{:?}", entry.path)), ("cost", format!("{:?}", entry.cost))];
        let labels =
            labels.map(|(key, value)| Label { key: tables.text(key), value: tables.text(&value.to_lowercase()) });
        tables.file.samples.push(Sample {
            locations,
            values: vec![(entry.seconds * 1e6).round() as i64],
            labels: labels.into(),
        });
    }
    let file = ProfileMessage {
        sample_types: vec![ValueType { kind, unit }],
        duration_nanos: (profile.run.wall().seconds() * 1e9) as i64,
        comments: vec![headline],
        ..tables.file
    };
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&file.encode_to_vec())?;
    gzip.finish()
}

impl ProfileBuilder {
    fn text(&mut self, text: &str) -> StringIndex {
        self.strings.get(text).copied().unwrap_or_else(|| {
            self.file.strings.push(printable(text));
            *self.strings.entry(text.into()).or_insert(self.file.strings.len() as StringIndex - 1)
        })
    }

    fn location(&mut self, name: &str, call: Option<&FunctionCall>) -> u64 {
        let source = call.and_then(FunctionCall::source);
        let (name, file) = (self.text(name), self.text(source.map_or("", |source| &source.file)));
        let function = *self.functions.entry((name, file)).or_insert_with(|| {
            let id = self.file.functions.len() as u64 + 1;
            self.file.functions.push(Function { id, name, file });
            id
        });
        let (module, address) = call.map(|call| (call.frame.module, call.frame.address)).unwrap_or_default();
        *self.locations.entry((module, address, function)).or_insert_with(|| {
            let (id, mapping) = (self.file.locations.len() as u64 + 1, module.map_or(0, |id| u64::from(id.0) + 1));
            let lines = vec![Line { function, line: source.map_or(0, |source| source.line.into()) }];
            self.file.locations.push(Location { id, mapping, address: address.0, lines });
            id
        })
    }
}
