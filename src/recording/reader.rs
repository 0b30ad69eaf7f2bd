//! Reads a recording, which may be cut short, damaged or a stranger's. Every id in the result is valid.

use super::limits::{INFLATED_LIMIT, LINE_LIMIT, WORK_LIMIT};
use super::record::{FORMAT, FileHeader, VERSION};
use super::{Frame, Module, ProbeKind, ProbeResult, Record, Run, Stack, StackId, ThreadId, UserIdentity};
use flate2::bufread::{GzDecoder, MultiGzDecoder};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};

const HEADER_LIMIT: u64 = 4096;

#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// `None` in version 1, and once it has been redacted.
    pub identity: Option<UserIdentity>,
    pub probes: BTreeMap<ProbeKind, ProbeResult>,
    pub modules: Vec<Module>,
    pub frames: Vec<Frame>,
    pub stacks: Vec<Stack>,
    pub runs: Vec<Run>,
    /// Why the rest of the file was not read.
    pub damage: Option<FileDamage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FileDamage {
    #[error("is cut short")]
    Cut,
    #[error("is damaged")]
    Corrupt,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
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
    #[error("it ends, or is damaged, before its first run")]
    NoRuns,
}

pub fn read_file(file: impl Read) -> Result<Recording, ReadError> {
    let mut input = BufReader::new(file);
    input.fill_buf()?;
    let mut text = Vec::new();
    GzDecoder::new(&mut input).take(HEADER_LIMIT).read_to_end(&mut text).map_err(|_| ReadError::NotARecording)?;
    match serde_json::from_slice::<FileHeader>(&text) {
        Ok(header) if header.format == FORMAT && header.version > VERSION => {
            return Err(ReadError::Newer(header.version));
        }
        Ok(header) if header.format == FORMAT => {}
        _ => return Err(ReadError::NotARecording),
    }
    let mut members = Vec::new();
    input.take(INFLATED_LIMIT).read_to_end(&mut members)?;
    let (sound, damage) = check(&members)?;
    let mut recording =
        read_lines(BufReader::with_capacity(64 << 10, MultiGzDecoder::new(sound)).take(if sound.is_empty() {
            0
        } else {
            u64::MAX
        }))?;
    // A damaged member is a better reason than the missing end that follows from it.
    recording.damage = recording.damage.filter(|&own| own == FileDamage::Corrupt).or(damage).or(recording.damage);
    Ok(recording)
}

/// Finds the members whose checksums are right, without keeping any, so that a bomb takes no memory.
fn check(members: &[u8]) -> Result<(&[u8], Option<FileDamage>), ReadError> {
    let (mut rest, mut allowance) = (members, INFLATED_LIMIT);
    while !rest.is_empty() {
        let sound = &members[..members.len() - rest.len()];
        match io::copy(&mut GzDecoder::new(&mut rest).take(allowance), &mut io::sink()) {
            Ok(size) if size == allowance => return Err(ReadError::TooLarge),
            Ok(size) => allowance -= size,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok((sound, Some(FileDamage::Cut))),
            Err(_) => return Ok((sound, Some(FileDamage::Corrupt))),
        }
    }
    Ok((members, None))
}

/// Those after the header.
pub fn read_lines(mut lines: impl BufRead) -> Result<Recording, ReadError> {
    let (mut recording, mut line) = (Recording::default(), Vec::new());
    while recording.damage.is_none() && lines.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line)? > 0 {
        recording.damage =
            serde_json::from_slice(&line).map_or(Err(FileDamage::Corrupt), |record| recording.add(record)).err();
        line.clear();
    }
    if recording.runs.last().ok_or(ReadError::NoRuns)?.end.is_none() {
        recording.damage.get_or_insert(FileDamage::Cut);
    }
    recording.cut_to_limits();
    if recording.work() > WORK_LIMIT { Err(ReadError::TooMuchWork) } else { Ok(recording) }
}

impl Recording {
    pub(super) fn add(&mut self, record: Record) -> Result<(), FileDamage> {
        let stacks = self.stacks.len();
        let is_known = |run: &Run, thread: ThreadId, stack: Option<StackId>| {
            thread.index() < run.threads.len() && stack.is_none_or(|stack| stack.index() < stacks)
        };
        match (record, self.runs.last_mut()) {
            (Record::Identity(identity), _) => self.identity = Some(identity),
            (Record::Probe(probe, reply), _) => drop(self.probes.insert(probe, reply)),
            (Record::Module(module), _) => self.modules.push(module),
            (Record::Frame(frame), _) if frame.module.is_none_or(|id| id.index() < self.modules.len()) => {
                self.frames.push(frame)
            }
            (Record::Names(id, naming), _) if id.index() < self.frames.len() => self.frames[id.index()].naming = naming,
            (Record::Stack(stack), _) if stack.frames.iter().all(|id| id.index() < self.frames.len()) => {
                self.stacks.push(stack)
            }
            (Record::DeviceDebug(id), _) if id.index() < self.modules.len() => {
                self.modules[id.index()].has_device_debug_code = true
            }
            (Record::Run(start), _) => self.runs.push(Run::new(start)),
            (Record::Process(id, process), Some(run)) if process.origin.is_none_or(|origin| origin < id) => {
                put(&mut run.processes, id.index(), process)?;
            }
            (Record::Thread(id, thread), Some(run)) if thread.process.index() < run.processes.len() => {
                put(&mut run.threads, id.index(), thread)?;
            }
            (Record::Tick(mut tick), Some(run))
                if run.ticks.last().is_none_or(|last| last.at <= tick.at)
                    && tick.samples.iter().all(|sample| is_known(run, sample.thread, sample.stack)) =>
            {
                // Parsing leaves room for four, and most ticks have one.
                tick.samples = tick.samples.as_slice().into();
                run.ticks.push(tick);
            }
            (Record::Catch(catch), Some(run)) if is_known(run, catch.thread, catch.stack) => {
                run.stack_captures.push(catch)
            }
            (Record::Obstacle(obstacle), Some(run)) => drop(run.obstacles.insert(obstacle)),
            (Record::DebuggerVersion(version), Some(run)) => run.debugger_version = Some(version),
            (Record::Answer(topic, text), Some(run)) => drop(run.answers.insert(topic, text)),
            (Record::Mark(mark), Some(run))
                if run.progress_marks.last().is_none_or(|last| last.at <= mark.at && last.units <= mark.units) =>
            {
                run.progress_marks.push(mark)
            }
            (Record::Gpu(gpu), Some(run)) => run.gpus.push(gpu),
            (Record::End(end), Some(run)) => run.end = Some(end),
            _ => return Err(FileDamage::Corrupt),
        }
        Ok(())
    }
}

fn put<T>(table: &mut Vec<T>, index: usize, value: T) -> Result<(), FileDamage> {
    if index == table.len() {
        table.push(value);
    } else {
        *table.get_mut(index).ok_or(FileDamage::Corrupt)? = value;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::builder::RecordingBuilder;
    use super::super::writer::append;
    use super::super::{ThreadState, WaitKind};
    use super::*;

    fn header(version: u32) -> Vec<u8> {
        let mut file = Vec::new();
        append(&mut file, [FileHeader { format: FORMAT.into(), version, writer: String::new() }]).unwrap();
        file
    }

    fn file_of_many_members() -> Vec<u8> {
        let mut builder = RecordingBuilder::native();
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
                Err(error) => assert!(matches!(error, ReadError::NoRuns) && ticks == 0, "at {length}: {error}"),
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
    fn refuses_what_it_cannot_read() {
        assert!(matches!(read_file(&b"#!/bin/sh"[..]), Err(ReadError::NotARecording)));
        assert!(matches!(read_file(&header(VERSION + 1)[..]), Err(ReadError::Newer(_))));
    }
}
