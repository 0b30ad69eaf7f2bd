//! Reads a recording, which may be cut short, damaged or from someone else. Every id in the result is valid.

use super::limits::{INFLATED_LIMIT, LINE_LIMIT, WORK_LIMIT};
use super::memory_budget::{MemoryBudget, MemoryLimitExceeded};
use super::record::{FORMAT, FileHeader, VERSION};
use super::{FileDamage, Record, Recording};
use flate2::bufread::{GzDecoder, MultiGzDecoder};
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};

const HEADER_LIMIT: u64 = 4096;

#[derive(Debug, thiserror::Error)]
pub enum RecordingReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a dbgprof recording; `dbgprof run` makes one")]
    NotARecording,
    #[error("it has format version {0}, and this dbgprof reads up to version {VERSION}; upgrade dbgprof")]
    Newer(u32),
    #[error("it inflates to more than the limit of {} GiB", INFLATED_LIMIT >> 30)]
    TooLarge,
    #[error("its stacks and busy threads come to more than the limit of {} million steps", WORK_LIMIT / 1_000_000)]
    TooMuchWork,
    #[error(transparent)]
    TooMuchMemory(#[from] MemoryLimitExceeded),
    #[error("it ends, or is damaged, before its first run")]
    NoRuns,
}

#[cfg(any(capture, test, fuzzing))]
pub fn read_file(file: impl Read) -> Result<Recording, RecordingReadError> {
    read_file_within(file, MemoryBudget::new(None))
}

pub fn read_file_within(file: impl Read, budget: MemoryBudget) -> Result<Recording, RecordingReadError> {
    let mut input = BufReader::new(file);
    input.fill_buf()?;
    let header = read_header(&mut input).ok_or(RecordingReadError::NotARecording)?;
    if header.version > VERSION {
        return Err(RecordingReadError::Newer(header.version));
    }
    let mut members = Vec::new();
    input.take(INFLATED_LIMIT).read_to_end(&mut members)?;
    let (intact, damage) = intact_members(&members)?;
    let inflated = MultiGzDecoder::new(intact).take(if intact.is_empty() { 0 } else { u64::MAX });
    let mut recording = read_lines(BufReader::with_capacity(64 << 10, inflated), budget)?;
    // A damaged member is a better reason than the missing end that follows from it.
    recording.damage = recording.damage.filter(|&own| own == FileDamage::Corrupt).or(damage).or(recording.damage);
    Ok(recording)
}

/// Whether the file begins as a recording of any version does.
pub fn has_header(file: impl Read) -> bool {
    read_header(&mut BufReader::new(file)).is_some()
}

fn read_header(input: &mut impl BufRead) -> Option<FileHeader> {
    let mut text = Vec::new();
    GzDecoder::new(input).take(HEADER_LIMIT).read_to_end(&mut text).ok()?;
    serde_json::from_slice::<FileHeader>(&text).ok().filter(|header| header.format == FORMAT)
}

/// Finds the gzip members whose checksums are right. It keeps none of their data, so that a small file which inflates
/// to gigabytes takes no memory.
fn intact_members(members: &[u8]) -> Result<(&[u8], Option<FileDamage>), RecordingReadError> {
    let (mut rest, mut allowance) = (members, INFLATED_LIMIT);
    while !rest.is_empty() {
        let intact = &members[..members.len() - rest.len()];
        match io::copy(&mut GzDecoder::new(&mut rest).take(allowance), &mut io::sink()) {
            Ok(size) if size == allowance => return Err(RecordingReadError::TooLarge),
            Ok(size) => allowance -= size,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok((intact, Some(FileDamage::Cut))),
            Err(_) => return Ok((intact, Some(FileDamage::Corrupt))),
        }
    }
    Ok((members, None))
}

/// Reads the inflated lines that follow the header.
pub fn read_lines(mut lines: impl BufRead, mut budget: MemoryBudget) -> Result<Recording, RecordingReadError> {
    let (mut recording, mut line) = (Recording::default(), Vec::new());
    while recording.damage.is_none() && lines.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line)? > 0 {
        // Checking the whole line at once is faster than checking each of its strings.
        match str::from_utf8(&line).ok().and_then(|text| serde_json::from_str(text).ok()) {
            Some(record) => {
                budget.spend(&record, line.len())?;
                recording.damage = recording.add(record).err();
            }
            None if is_of_unknown_kind(&line) => recording.unknown_records += 1,
            None => recording.damage = Some(FileDamage::Corrupt),
        }
        line.clear();
    }
    if recording.runs.last().ok_or(RecordingReadError::NoRuns)?.end.is_none() {
        recording.damage.get_or_insert(FileDamage::Cut);
    }
    recording.runs.sort_by_key(|run| run.start.is_warm_up);
    recording.cut_to_limits();
    if recording.work() > WORK_LIMIT { Err(RecordingReadError::TooMuchWork) } else { Ok(recording) }
}

/// Whether the line has the form of a record, with a kind that a later release added.
fn is_of_unknown_kind(line: &[u8]) -> bool {
    let kinds: Vec<String> = match serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(line) {
        Ok(object) => object.into_keys().collect(),
        // A kind of record that holds no data is written as its name alone.
        Err(_) => serde_json::from_slice(line).into_iter().collect(),
    };
    let [kind] = &kinds[..] else { return false };
    // serde checks the name of a kind before its content, so the name alone shows whether `Record` has it.
    let parsed = serde_json::from_value::<Record>(kind.as_str().into());
    parsed.is_err_and(|error| error.to_string().starts_with("unknown variant"))
}

#[cfg(test)]
mod tests {
    use super::super::builder::TestRecordingBuilder;
    use super::super::writer::append;
    use super::super::{ThreadState, WaitKind};
    use super::*;

    fn header(version: u32) -> Vec<u8> {
        let mut file = Vec::new();
        append(&mut file, [FileHeader { format: FORMAT.into(), version, writer: String::new() }]).unwrap();
        file
    }

    fn file_of_many_members() -> Vec<u8> {
        let mut builder = TestRecordingBuilder::native();
        let thread = builder.thread();
        builder.spend(0.1, &[(thread, ThreadState::Asleep(WaitKind::Event), "app:main libc.so.6:sleep")]);
        let mut file = header(VERSION);
        for records in builder.records().chunks(3) {
            append(&mut file, records).unwrap();
        }
        file
    }

    #[test]
    fn every_prefix_opens_with_no_less_than_the_one_before() {
        let file = file_of_many_members();
        let mut ticks = 0;
        for length in header(VERSION).len()..file.len() {
            match read_file(&file[..length]) {
                Ok(recording) => {
                    assert_eq!(recording.damage, Some(FileDamage::Cut), "at {length}");
                    assert!(recording.runs[0].ticks.len() >= ticks);
                    ticks = recording.runs[0].ticks.len();
                }
                Err(error) => {
                    assert!(matches!(error, RecordingReadError::NoRuns) && ticks == 0, "at {length}: {error}")
                }
            }
        }
        assert!(ticks > 10);
        assert_eq!(read_file(&file[..]).unwrap().damage, None);
    }

    #[test]
    fn a_flipped_bit_keeps_what_came_before() {
        let mut file = file_of_many_members();
        let checksum = file.len() - 6;
        file[checksum] ^= 1;
        let recording = read_file(&file[..]).unwrap();
        assert_eq!(recording.damage, Some(FileDamage::Corrupt));
        assert!(!recording.runs[0].ticks.is_empty());
    }

    #[test]
    fn an_id_that_points_nowhere_is_damage() {
        let mut file = file_of_many_members();
        append(&mut file, [serde_json::json!({"stack": {"frames": [999], "end": "complete"}})]).unwrap();
        assert_eq!(read_file(&file[..]).unwrap().damage, Some(FileDamage::Corrupt));
    }

    #[test]
    fn a_record_of_an_unknown_kind_is_skipped_and_counted() {
        let records = TestRecordingBuilder::native().records();
        let (last, earlier) = records.split_last().unwrap();
        let mut file = header(VERSION);
        append(&mut file, earlier).unwrap();
        append(&mut file, [serde_json::json!({"weather": {"rain": [1, 2]}}), "tide".into()]).unwrap();
        append(&mut file, [last]).unwrap();
        let recording = read_file(&file[..]).unwrap();
        assert_eq!((recording.damage, recording.unknown_records), (None, 2));
        assert!(recording.runs[0].end.is_some());
    }

    #[test]
    fn a_malformed_record_is_damage_and_not_an_unknown_kind() {
        let no_interval = r#"{"interval": {"after": 1, "interval": 0}}"#;
        let lines = [
            no_interval,
            r#"{"tick": "soon"}"#,
            r#"{"obstacle": "weather"}"#,
            r#"{"a": 1, "b": 2}"#,
            "{}",
            "[1]",
            "7",
            r#""tick""#,
        ];
        for line in lines {
            let mut file = file_of_many_members();
            append(&mut file, [serde_json::from_str::<serde_json::Value>(line).unwrap()]).unwrap();
            let recording = read_file(&file[..]).unwrap();
            assert_eq!((recording.damage, recording.unknown_records), (Some(FileDamage::Corrupt), 0), "{line}");
        }
    }

    #[test]
    fn refuses_what_it_cannot_read() {
        assert!(matches!(read_file(&b"#!/bin/sh"[..]), Err(RecordingReadError::NotARecording)));
        assert!(matches!(read_file(&header(VERSION + 1)[..]), Err(RecordingReadError::Newer(_))));
    }
}
