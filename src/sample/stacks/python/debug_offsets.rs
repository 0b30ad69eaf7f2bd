//! Reads the offsets that CPython publishes for debuggers, from version 3.13 on, at the start of `_PyRuntime`.
//!
//! `_Py_DebugOffsets` is a list of words with a section for each structure: its size, and then the offsets of some fields. Each
//! version adds words between the old ones, so a section is found by how its words relate, and not by its position.

use super::layout::{
    BytecodePositionKind, CPythonStructLayout, NEXT_THREAD, PythonCodeObjectLayout, PythonFrameLayout,
    PythonFrameLinkLayout, PythonObjectLayout, PythonThreadListLayout, ThreadLocalBytecodeLayout,
};
use super::line_table::PythonLineTableFormat;

/// The sections that are needed lie within this many bytes.
pub const DEBUG_OFFSETS_BYTES: usize = 2048;
const COOKIE: i64 = i64::from_ne_bytes(*b"xdebugpy");
const WORD: i64 = 8;
/// No structure that is looked for by its size is larger.
const LARGEST_STRUCTURE: i64 = 4096;

/// `None` if the bytes are no such list, or if a section is not as expected.
pub fn published_layout(bytes: &[u8]) -> Option<CPythonStructLayout> {
    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(i64::from_ne_bytes).collect();
    let (&[cookie, version, free_threaded, _, _, first_interpreter, _, _, next_interpreter, first_thread], mut rest) =
        words.split_first_chunk()?;
    if cookie != COOKIE {
        return None;
    }
    let is_free_threaded = free_threaded != 0;

    let [_, _, _, _, current_frame] = find(&mut rest, |[size, previous, next, interpreter, frame]| {
        (previous, next, interpreter) == (0, NEXT_THREAD, 2 * WORD) && are_within(size, [frame])
    })?;
    // The two ids are followed by `datastack_chunk` and by `status`, which lies before them.
    let [pthread, tid, _, _] = find(&mut rest, |[pthread, tid, later, earlier]| {
        tid == pthread.wrapping_add(WORD) && later > tid && earlier < pthread
    })?;
    let [_, previous, code, position, _, owner, _, own_bytecode_index] =
        find_and_stay(&mut rest, |[size, previous, code, position, locals, owner, _, _]| {
            are_within(size, [previous, code, position, locals, owner]) && locals == size - WORD && previous != code
        })?;
    let [_, file, _, name, line_table, first_line, _, local_names, _, instructions, next_word] =
        find(&mut rest, |[size, file, name, qualified, lines, first_line, _, local_names, _, instructions, _]| {
            are_within(size, [file, first_line, local_names, instructions])
                && [name, qualified, lines] == [1, 2, 3].map(|index| file + index * WORD)
                && instructions == size - WORD
        })?;
    // `co_tlbc` is the last field before the instructions. Before it was added, the next section began here.
    let copies = (is_free_threaded && next_word == instructions - WORD).then_some(next_word);
    let [_, state, length, ascii_header] = find(&mut rest, |[size, state, length, ascii_header]| {
        are_within(size, [state, length, ascii_header]) && state == length + 2 * WORD && ascii_header == state + WORD
    })?;

    // From 3.14 on, a build without the GIL gives the first field of a string's state a byte of its own.
    let has_own_byte = is_free_threaded && version >> 16 >= 0x030e;
    let string_state = if has_own_byte { (state + 1, 0) } else { (state, 2) };
    Some(CPythonStructLayout {
        threads: PythonThreadListLayout { first_interpreter, next_interpreter, first_thread, pthread, tid: Some(tid) },
        frames: PythonFrameLayout {
            links: PythonFrameLinkLayout::EntryFrames { cframe: None, current_frame, owner },
            previous,
            code,
            position,
            own_bytecode: copies.map(|copies| ThreadLocalBytecodeLayout { index: own_bytecode_index, copies }),
        },
        code: PythonCodeObjectLayout {
            objects: PythonObjectLayout { is_free_threaded, kind: length - WORD, string_state },
            // The list lacks this field and the first traceable instruction. Each has stayed beside a listed one.
            version: Some(local_names - 4),
            first_line,
            file,
            name,
            line_table,
            line_table_format: PythonLineTableFormat::Locations,
            position: BytecodePositionKind::Pointer {
                instructions,
                first_traceable: copies.unwrap_or(instructions) - 2 * WORD,
            },
            string_headers: (ascii_header, ascii_header + 2 * WORD),
        },
    })
}

fn are_within<const N: usize>(size: i64, offsets: [i64; N]) -> bool {
    size <= LARGEST_STRUCTURE && offsets.iter().all(|offset| (0..size).contains(offset))
}

/// Returns the first run of words that fits, and leaves the words after it.
fn find<const N: usize>(words: &mut &[i64], fits: impl Fn([i64; N]) -> bool) -> Option<[i64; N]> {
    let found = find_and_stay(words, fits)?;
    *words = &words[N..];
    Some(found)
}

/// The same for a run whose last words belong to the next section in some versions.
fn find_and_stay<const N: usize>(words: &mut &[i64], fits: impl Fn([i64; N]) -> bool) -> Option<[i64; N]> {
    *words = &words[words.array_windows().position(|&run| fits(run))?..];
    words.first_chunk().copied()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// The words after the cookie, as the interpreters of conda-forge have them.
    const PYTHON_3_13: &str = "51187952 0 283408 608 632 194984 7272 7264 7344 7400 7656 7640 7648 16 7752 0 7768 7760 312 0 8 \
        16 72 152 160 232 32 80 8 0 56 72 70 208 112 120 128 136 68 52 96 104 200 16 8 416 24 88 168 32 24 16 40 24 16 48 32 40 \
        24 16 32 16 24 40 16 32 64 32 16 40 240 200";
    const FREE_THREADED_3_14: &str = "51251184 1 362368 784 808 246720 7280 7272 7344 7360 7408 7712 7696 7704 16 7808 0 7832 \
        7824 8024 17628 832 0 8 16 72 152 160 232 32 88 8 0 56 80 78 64 72 240 128 136 144 152 84 68 112 120 232 224 32 24 432 \
        40 104 184 56 48 32 56 40 32 216 40 56 48 64 48 56 40 32 48 32 40 56 32 48 80 48 32 56 288 192";
    const PYTHON_3_15: &str = "51315184 0 346568 912 936 226240 7272 7264 7336 7352 7400 7592 7576 7584 16 7736 0 7752 7744 \
        7944 0 888 0 8 16 72 80 88 96 176 184 256 32 36 40 136 288 0 88 8 0 56 80 74 64 0 216 112 120 128 136 68 52 96 104 208 0 \
        16 8 424 24 88 168 32 288 944 888 40 32 16 40 24 16 200 24 40 32 48 32 40 24 16 32 16 24 40 16 32 64 32 16 40 56 176";

    fn layout(words: &str) -> Option<CPythonStructLayout> {
        let words = [COOKIE].into_iter().chain(words.split_whitespace().map(|word| word.parse().unwrap()));
        published_layout(&words.flat_map(i64::to_ne_bytes).collect::<Vec<_>>())
    }

    pub fn layout_of_3(minor: u8) -> Option<CPythonStructLayout> {
        layout([PYTHON_3_13, FREE_THREADED_3_14, PYTHON_3_15][usize::from(minor) - 13])
    }

    #[test]
    fn finds_each_section_wherever_a_version_has_it() {
        let [old, free, new] = [13, 14, 15].map(|minor| layout_of_3(minor).unwrap());
        assert_eq!([old, free, new].map(|it| (it.threads.pthread, it.code.name)), [(152, 128), (152, 144), (176, 128)]);
        assert_eq!([old, free, new].map(|it| it.code.objects.string_state), [(32, 2), (49, 0), (32, 2)]);
        assert_eq!(old.code.position, BytecodePositionKind::Pointer { instructions: 200, first_traceable: 184 });
        assert_eq!(free.frames.own_bytecode, Some(ThreadLocalBytecodeLayout { index: 72, copies: 224 }));
        assert_eq!([old, new].map(|it| it.frames.own_bytecode), [None, None]);
    }

    #[test]
    fn a_later_version_may_add_fields_and_sections() {
        let later = PYTHON_3_15.replace(" 7944 0 ", " 7944 0 8000 8008 ").replace(" 288 0 88 ", " 288 296 0 48 16 88 ");
        assert_eq!(layout(&later), layout(PYTHON_3_15));
    }

    #[test]
    fn a_list_that_lacks_a_section_gives_no_layout() {
        assert_eq!(layout(&PYTHON_3_15.replace(" 112 120 128 136 ", " 112 120 136 144 ")), None);
        assert_eq!(published_layout(&[0; DEBUG_OFFSETS_BYTES]), None);
    }
}
