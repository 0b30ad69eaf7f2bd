//! Reads interpreters that are made by hand, whole and torn.

use super::block_cache::{BLOCK, RemoteMemory, RemoteMemoryBlockCache};
use super::code_object::PythonCodeObjectCache;
use super::debug_offsets::tests::layout_of_3;
use super::frame_chain::PythonEvalLoopCall;
use super::interleave::{PythonEvalFunctionLocation, interleave};
use super::layout::{self, BytecodePositionKind, CPythonStructLayout, PythonFrameLinkLayout, layout_of};
use super::line_table::PythonLineTableFormat;
use super::thread_state::{PythonThreadStateAddress, PythonThreadStateSearch};
use crate::linux::{Address, ElfAddress, Tid};
use crate::recording::{ModuleId, StackEndReason};
use crate::unwind::{JitFunctionNameId, UnwoundFrame, UnwoundStack};
use std::cell::Cell;
use std::ops::Range;

const MINORS: [u8; 7] = [9, 10, 11, 12, 13, 14, 15];
const HEAP: Address = Address(0x7000_0000_0000);
const CODE_TYPE: Address = Address(0x1234_5678);
const TID: Tid = Tid(77);

/// A process with one thread state. Its functions begin at line 10, and their frames are at line 11.
struct FakePython {
    layout: CPythonStructLayout,
    heap: Vec<u8>,
    used: usize,
    system_calls: Cell<usize>,
    runtime: Address,
    thread_state: Address,
    cframe: Address,
    /// The outermost comes first. Entry frames are not listed.
    frames: Vec<Address>,
    codes: Vec<Address>,
    known: Cell<Option<PythonThreadStateAddress>>,
    fingerprints: Cell<Vec<u64>>,
}

impl RemoteMemory for FakePython {
    fn read_ranges(&self, ranges: &[Range<Address>], into: &mut [u8]) -> usize {
        self.system_calls.set(self.system_calls.get() + 1);
        let index = |address: Address| address.0.wrapping_sub(HEAP.0) as usize;
        let parts = ranges.iter().map_while(|range| self.heap.get(index(range.start)..index(range.end)));
        let bytes = parts.collect::<Vec<_>>().concat();
        into[..bytes.len()].copy_from_slice(&bytes);
        bytes.len()
    }
}

impl FakePython {
    /// Each name is a function that was called from native code.
    fn new(minor: u8, names: &[&str]) -> Self {
        let mut python = Self {
            layout: layout_of(3, minor).or_else(|| layout_of_3(minor)).unwrap(),
            heap: vec![0; 256 * BLOCK],
            used: 0,
            system_calls: Cell::new(0),
            runtime: Address(0),
            thread_state: Address(0),
            cframe: Address(0),
            frames: Vec::new(),
            codes: Vec::new(),
            known: Cell::new(None),
            fingerprints: Cell::default(),
        };
        let list = python.layout.threads;
        let [runtime, interpreter, other_thread, thread_state, pthread] =
            [1024, 8192, 512, 512, 1024].map(|size| python.allocate(size));
        (python.runtime, python.thread_state, python.cframe) = (runtime, thread_state, thread_state.offset(264));
        python.point(runtime, list.first_interpreter, interpreter);
        python.point(interpreter, list.first_thread, other_thread);
        python.point(other_thread, layout::NEXT_THREAD, thread_state);
        python.point(thread_state, list.pthread, pthread);
        python.write(list.tid.map_or(pthread.offset(0x2d0), |tid| thread_state.offset(tid)), &TID.0.to_ne_bytes());
        names.iter().for_each(|name| python.call(name));
        python
    }

    fn allocate(&mut self, size: usize) -> Address {
        self.used += size;
        HEAP.offset((self.used - size) as i64)
    }

    fn write(&mut self, at: Address, bytes: &[u8]) {
        self.heap[(at.0 - HEAP.0) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn point(&mut self, object: Address, field: i64, to: Address) {
        self.write(object.offset(field), &to.0.to_ne_bytes());
    }

    fn string(&mut self, text: &str) -> Address {
        let string = self.allocate(128);
        let wide: Vec<_> = text.chars().flat_map(|character| u32::from(character).to_ne_bytes()).collect();
        let (state, header, bytes) = match text.is_ascii() {
            true => (0b1_1001, self.layout.code.string_headers.0, text.as_bytes()),
            false => (0b0_1100, self.layout.code.string_headers.1, &wide[..]),
        };
        self.write(string.offset(self.layout.code.objects.length()), &text.chars().count().to_ne_bytes());
        let (state_offset, first_bit) = self.layout.code.objects.string_state;
        self.write(string.offset(state_offset), &[state << first_bit]);
        self.write(string.offset(header), bytes);
        string
    }

    fn code(&mut self, name: &str) -> Address {
        let fields = self.layout.code;
        let (code, table, name, file) = (self.allocate(256), self.allocate(64), self.string(name), self.string("a.py"));
        let lines: &[u8] = match fields.line_table_format {
            PythonLineTableFormat::Increments => &[0, 1],
            PythonLineTableFormat::Ranges => &[8, 1],
            PythonLineTableFormat::Locations => &[0x80 | 11 << 3 | 3, 0, 0],
        };
        self.write(table.offset(self.layout.code.objects.length()), &lines.len().to_ne_bytes());
        self.write(table.offset(fields.objects.bytes_content()), lines);
        self.write(code.offset(if fields.objects.is_free_threaded { 12 } else { 0 }), &[1]);
        self.write(code.offset(self.layout.code.objects.length()), &[4]);
        self.write(code.offset(fields.first_line), &[10]);
        for (field, to) in
            [(fields.objects.kind, CODE_TYPE), (fields.name, name), (fields.file, file), (fields.line_table, table)]
        {
            self.point(code, field, to);
        }
        code
    }

    fn set_offset(&mut self, index: usize, offset: i64) {
        let at = self.frames[index].offset(self.layout.frames.position);
        match self.layout.code.position {
            BytecodePositionKind::Index { unit } => self.write(at, &((offset / unit) as i32).to_ne_bytes()),
            BytecodePositionKind::Pointer { instructions, .. } => {
                self.point(at, 0, self.codes[index].offset(instructions + offset))
            }
        }
    }

    fn push_cframe(&mut self, field: i64, previous: i64) {
        let cframe = self.allocate(32);
        self.point(cframe, previous, self.cframe);
        self.point(self.thread_state, field, cframe);
        self.cframe = cframe;
    }

    fn call(&mut self, name: &str) {
        let (fields, frame, code) = (self.layout.frames, self.allocate(128), self.code(name));
        let mut previous = self.frames.last().copied().unwrap_or_default();
        match fields.links {
            PythonFrameLinkLayout::Objects { current_frame } => self.point(self.thread_state, current_frame, frame),
            PythonFrameLinkLayout::ObjectsAndCFrames { current_frame, cframe, previous_cframe } => {
                self.push_cframe(cframe, previous_cframe);
                self.point(self.thread_state, current_frame, frame);
            }
            PythonFrameLinkLayout::CFrames { cframe, current_frame, previous_cframe, is_entry } => {
                self.push_cframe(cframe, previous_cframe);
                self.point(self.cframe, current_frame, frame);
                self.write(frame.offset(is_entry), &[1]);
            }
            PythonFrameLinkLayout::EntryFrames { cframe, current_frame, owner } => {
                let entry = self.allocate(128);
                self.write(entry.offset(owner), &[3]);
                self.point(entry, fields.previous, std::mem::replace(&mut previous, entry));
                cframe.into_iter().for_each(|cframe| self.push_cframe(cframe, 8));
                self.point(if cframe.is_some() { self.cframe } else { self.thread_state }, current_frame, frame);
            }
        }
        self.point(frame, fields.previous, previous);
        self.point(frame, fields.code, code);
        self.frames.push(frame);
        self.codes.push(code);
        self.set_offset(self.frames.len() - 1, 4);
    }

    /// Returns `NAME:LINE` for each frame, the innermost first.
    fn read_as(&self, tid: Tid) -> Option<String> {
        let (mut memory, mut known) = (RemoteMemoryBlockCache::new(self), self.known.get());
        let search = PythonThreadStateSearch { layout: &self.layout, runtime: self.runtime, tid };
        let chain = search.frames(&mut memory, &mut known)?;
        self.known.set(known);
        let mut code = PythonCodeObjectCache::new(self.layout.code, CODE_TYPE);
        let addresses: Vec<_> = chain.iter().flat_map(|call| &call.frames).map(|frame| frame.code).collect();
        code.read(&mut memory, &addresses)?;
        self.fingerprints.set(addresses.iter().map(|&address| code.fingerprint(address)).collect());
        let frames = chain.iter().flat_map(|call| &call.frames).map(|frame| code.describe(frame.code, frame.position));
        let frames = frames.collect::<Result<Vec<_>, _>>().ok()?.into_iter().flatten();
        Some(frames.map(|frame| format!("{}:{}", frame.name, frame.line)).collect::<Vec<_>>().join(" "))
    }

    fn read(&self) -> Option<String> {
        self.read_as(TID)
    }
}

fn assert_torn(minors: &[u8], tear: impl Fn(&mut FakePython)) {
    for &minor in minors {
        let mut python = FakePython::new(minor, &["main", "train", "step"]);
        assert!(python.read().is_some());
        tear(&mut python);
        assert_eq!(python.read(), None, "in 3.{minor}");
    }
}

#[test]
fn reads_the_frames_of_the_thread_that_is_asked_for() {
    for minor in MINORS {
        let python = FakePython::new(minor, &["main", "größe🐍"]);
        assert_eq!(python.read_as(Tid(78)), None);
        assert_eq!(python.read().as_deref(), Some("größe🐍:11 main:11"), "in 3.{minor}");
    }
}

#[test]
fn a_new_function_at_the_addresses_of_an_old_one_has_its_own_name_and_fingerprint() {
    for minor in MINORS {
        let mut python = FakePython::new(minor, &["old"]);
        assert_eq!(python.read().as_deref(), Some("old:11"));
        let old = python.fingerprints.take();
        python.heap = FakePython::new(minor, &["new"]).heap;
        assert_eq!(python.read().as_deref(), Some("new:11"));
        assert_ne!(python.fingerprints.take(), old);
    }
}

#[test]
fn a_frame_that_has_not_begun_is_as_traceback_shows_it() {
    for (minor, expected) in [(9, "step:10 main:11"), (10, "step:10 main:11"), (11, "main:11"), (13, "main:11")] {
        let mut python = FakePython::new(minor, &["main", "step"]);
        python.set_offset(1, if minor == 9 { -1 } else { -2 });
        assert_eq!(python.read().as_deref(), Some(expected), "in 3.{minor}");
    }
}

#[test]
fn a_freed_code_object_gives_no_frames() {
    assert_torn(&MINORS, |python| python.write(python.codes[1], &[0; 16]));
    assert_torn(&[9, 12, 13, 15], |python| python.point(python.codes[1], 0, HEAP));
    assert_torn(&MINORS, |python| python.point(python.codes[1], python.layout.code.objects.kind, HEAP));
}

#[test]
fn a_position_outside_the_code_gives_no_frames() {
    assert_torn(&MINORS, |python| python.set_offset(1, -40));
    assert_torn(&[11, 12, 13], |python| python.set_offset(1, 8));
}

#[test]
fn a_broken_or_circular_list_gives_no_frames() {
    assert_torn(&MINORS, |python| python.point(python.frames[1], python.layout.frames.previous, Address(8)));
    assert_torn(&MINORS, |python| python.point(python.frames[0], python.layout.frames.previous, python.frames[2]));
    // In 3.9 only the native stack shows that a list ends too early.
    assert_torn(&MINORS[1..], |python| python.point(python.frames[1], python.layout.frames.previous, Address(0)));
}

#[test]
fn a_call_that_has_linked_its_cframe_and_not_yet_its_frame_gives_no_frames() {
    assert_torn(&[10], |python| python.push_cframe(48, 8));
    assert_torn(&[11], |python| {
        python.push_cframe(56, 16);
        python.point(python.cframe, 8, python.frames[1]);
    });
}

#[test]
fn a_circular_list_of_threads_ends() {
    let mut python = FakePython::new(12, &["main"]);
    python.point(python.thread_state, layout::NEXT_THREAD, python.thread_state);
    assert_eq!(python.read_as(Tid(78)), None);
}

#[test]
fn blocks_are_read_together_and_only_once() {
    let python = FakePython::new(12, &[]);
    let (mut memory, blocks) =
        (RemoteMemoryBlockCache::new(&python), [0, 1, 5, 9].map(|block| HEAP.offset(block * BLOCK as i64)));
    memory.prefetch(blocks);
    assert!(blocks.iter().all(|&block| memory.word(block.offset(8)).is_some()));
    assert!(memory.word(blocks[1].offset(-4)).is_some());
    assert_eq!((python.system_calls.get(), memory.used_blocks().len()), (1, 4));
    // An unmapped block ends a prefetch, and must not hide those behind it.
    memory.prefetch([Address(8), HEAP.offset(20 * BLOCK as i64)]);
    assert_eq!((memory.word(Address(8)), memory.word(HEAP.offset(20 * BLOCK as i64))), (None, Some(0)));
    assert_eq!(memory.word(Address(u64::MAX - 3)), None);
}

proptest::proptest! {
    #[test]
    fn any_damage_is_survived(minor in 9..16u8, damage in proptest::collection::vec((0..300usize, 0..4u64, 0..3000u64), 1..20)) {
        let mut python = FakePython::new(minor, &["main", "train", "step"]);
        for (word, kind, value) in damage {
            let value = [value, HEAP.0 + python.used as u64 - value, u64::MAX - value, 1 << (value % 64)][kind as usize];
            python.point(HEAP, (python.used - 8 * word) as i64, Address(value));
        }
        python.read();
    }
}

/// Both stacks have their innermost frame first. In `native`, `E` is the evaluation function, `C` its cold part, `T` a
/// trampoline and `x` another module's function. Each call has its frames' digits and the index of its native frame.
fn merged(native: &str, end: StackEndReason, calls: &[(&str, Option<u64>)]) -> Option<String> {
    let named = |name: char| UnwoundFrame { name: Some(JitFunctionNameId(name as usize)), ..UnwoundFrame::default() };
    let frame = |name: char| UnwoundFrame {
        module: Some(ModuleId::from_index(usize::from(name == 'x'))),
        start: Some(ElfAddress(name as u64)),
        ..UnwoundFrame::default()
    };
    let stack_pointers: Vec<_> = (0..native.len() as u64).map(|index| Address(1000 + 100 * index)).collect();
    let frames = native.chars().map(|name| if name == 'T' { named(name) } else { frame(name) }).collect();
    let native = UnwoundStack { frames, outermost_sp: *stack_pointers.last().unwrap(), stack_pointers, end };
    let calls = calls.iter().map(|&(names, index)| PythonEvalLoopCall {
        native_address: index.map(|index| Address(1040 + 100 * index)),
        frames: names.chars().map(named).collect(),
    });
    let eval = PythonEvalFunctionLocation {
        module: ModuleId::from_index(0),
        parts: [b'E', b'C'].map(|at| ElfAddress(at.into())).into(),
    };
    let letter = |frame: &UnwoundFrame| frame.name.map_or_else(|| frame.start.unwrap().0 as u8, |name| name.0 as u8);
    Some(interleave(&native, &calls.collect::<Vec<_>>(), &eval)?.frames.iter().map(letter).map(char::from).collect())
}

#[test]
fn frames_go_on_the_callee_side_of_the_call_that_runs_them() {
    let whole = |native, calls| merged(native, StackEndReason::Complete, calls).unwrap();
    assert_eq!(whole("xExCx", &[("12", Some(1)), ("3", Some(3))]), "x12Ex3Cx");
    assert_eq!(whole("xExCx", &[("1", None), ("2", None)]), "x1Ex2Cx");
    assert_eq!(whole("TETxETx", &[("1", Some(1)), ("2", Some(4))]), "T1Ex2Ex");
    // The sampled call has not linked its frame yet.
    assert_eq!(whole("ExEx", &[("1", Some(2))]), "Ex1Ex");
    assert_eq!(whole("ExEx", &[("1", None)]), "Ex1Ex");
}

#[test]
fn frames_beyond_a_cut_go_at_the_root() {
    let cut = |native, calls| merged(native, StackEndReason::NoUnwindInfo, calls);
    assert_eq!(cut("xExT", &[("1", Some(1)), ("23", Some(9))]).unwrap(), "x1ExT23");
    assert_eq!(cut("T", &[("1", None), ("2", None)]).unwrap(), "T12");
    assert_eq!(cut("xxxT", &[("1", Some(1))]), None);
}

#[test]
fn stacks_that_do_not_match_give_no_frames() {
    for calls in [
        &[("1", Some(3))][..],
        &[("1", Some(2)), ("2", Some(3))],
        &[("1", Some(1)), ("2", Some(3)), ("3", Some(9))],
        &[("1", Some(3)), ("2", Some(1))],
        &[("1", None)],
        &[("1", None), ("2", None), ("3", None)],
    ] {
        assert_eq!(merged("xExEx", StackEndReason::Complete, calls), None, "{calls:?}");
    }
}
