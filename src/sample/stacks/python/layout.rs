//! The byte offsets of the fields that dbgprof reads in CPython's structures. The tables here are what `offsetof` gives for
//! the versions that do not publish their offsets, and CPython keeps them fixed from a version's first release candidate on.

use super::line_table::PythonLineTableFormat;

/// `PyThreadState.next`.
pub const NEXT_THREAD: i64 = 8;
pub const THREAD_STATE_SIZE_IN_3_10: i64 = 280;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CPythonStructLayout {
    pub threads: PythonThreadListLayout,
    pub frames: PythonFrameLayout,
    pub code: PythonCodeObjectLayout,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PythonThreadListLayout {
    /// `_PyRuntimeState.interpreters.head`.
    pub first_interpreter: i64,
    /// `PyInterpreterState.next`.
    pub next_interpreter: i64,
    /// `PyInterpreterState.threads.head`.
    pub first_thread: i64,
    /// `PyThreadState.thread_id`.
    pub pthread: i64,
    /// `PyThreadState.native_thread_id`.
    pub tid: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PythonFrameLayout {
    pub links: PythonFrameLinkLayout,
    pub previous: i64,
    pub code: i64,
    /// `f_lasti` in a frame object, and the instruction pointer in an interpreter frame.
    pub position: i64,
    pub own_bytecode: Option<ThreadLocalBytecodeLayout>,
}

/// Without the GIL, each thread runs its own copy of a code object's instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ThreadLocalBytecodeLayout {
    /// `tlbc_index` of a frame.
    pub index: i64,
    /// `co_tlbc`, which points to a length that the addresses of the copies follow.
    pub copies: i64,
}

/// The start of every object, and the fields of `bytes` and `str`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PythonObjectLayout {
    pub is_free_threaded: bool,
    /// `PyObject.ob_type`, which ends the header.
    pub kind: i64,
    /// The byte of `PyASCIIObject.state` that has the width of a character, and the bit at which that begins.
    pub string_state: (i64, u8),
}

impl PythonObjectLayout {
    /// The length of a `bytes` or a `str`, or the number of a code object's instructions.
    pub fn length(self) -> i64 {
        self.kind + 8
    }

    /// `PyBytesObject.ob_sval`.
    pub fn bytes_content(self) -> i64 {
        self.kind + 24
    }
}

/// How a thread state leads to its frames, and how those are tied to the native calls of the evaluation function. A
/// `CFrame` is a structure that each such call keeps on the native stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PythonFrameLinkLayout {
    /// Each frame object has a native call to itself. Nothing points to the native stack.
    Objects { current_frame: i64 },
    /// Each frame object has a native call to itself, and the `CFrame`s form a list of the same length.
    ObjectsAndCFrames { current_frame: i64, cframe: i64, previous_cframe: i64 },
    /// Each `CFrame` points to the innermost frame of its call, and a flag marks the outermost.
    CFrames { cframe: i64, current_frame: i64, previous_cframe: i64, is_entry: i64 },
    /// Each native call begins with an entry frame that lies on the native stack. `current_frame` is a field of the
    /// `CFrame` if there is one, and otherwise of the thread state.
    EntryFrames { cframe: Option<i64>, current_frame: i64, owner: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PythonCodeObjectLayout {
    pub objects: PythonObjectLayout,
    /// `co_version`, which no two code objects share.
    pub version: Option<i64>,
    pub first_line: i64,
    pub file: i64,
    /// `co_qualname` where it exists, and otherwise `co_name`.
    pub name: i64,
    pub line_table: i64,
    pub line_table_format: PythonLineTableFormat,
    pub position: BytecodePositionKind,
    /// The sizes of `PyASCIIObject` and `PyCompactUnicodeObject`, behind which a string's characters follow.
    pub string_headers: (i64, i64),
}

/// What a frame's position counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BytecodePositionKind {
    /// A 32-bit index into the bytecode, in units of this many bytes.
    Index { unit: i64 },
    /// A pointer into the instructions at the end of the code object.
    Pointer { instructions: i64, first_traceable: i64 },
}

const PYTHON_3_9: CPythonStructLayout = CPythonStructLayout {
    threads: PythonThreadListLayout {
        first_interpreter: 32,
        next_interpreter: 0,
        first_thread: 8,
        pthread: 176,
        tid: None,
    },
    frames: PythonFrameLayout {
        links: PythonFrameLinkLayout::Objects { current_frame: 24 },
        previous: 24,
        code: 32,
        position: 104,
        own_bytecode: None,
    },
    code: PythonCodeObjectLayout {
        objects: PythonObjectLayout { is_free_threaded: false, kind: 8, string_state: (32, 2) },
        version: None,
        first_line: 40,
        file: 104,
        name: 112,
        line_table: 120,
        line_table_format: PythonLineTableFormat::Increments,
        position: BytecodePositionKind::Index { unit: 1 },
        string_headers: (48, 72),
    },
};

const PYTHON_3_10: CPythonStructLayout = CPythonStructLayout {
    threads: PYTHON_3_9.threads,
    frames: PythonFrameLayout {
        links: PythonFrameLinkLayout::ObjectsAndCFrames { current_frame: 24, cframe: 48, previous_cframe: 8 },
        position: 96,
        ..PYTHON_3_9.frames
    },
    code: PythonCodeObjectLayout {
        line_table_format: PythonLineTableFormat::Ranges,
        position: BytecodePositionKind::Index { unit: 2 },
        ..PYTHON_3_9.code
    },
};

const PYTHON_3_11: CPythonStructLayout = CPythonStructLayout {
    threads: PythonThreadListLayout {
        first_interpreter: 40,
        next_interpreter: 0,
        first_thread: 16,
        pthread: 152,
        tid: Some(160),
    },
    frames: PythonFrameLayout {
        links: PythonFrameLinkLayout::CFrames { cframe: 56, current_frame: 8, previous_cframe: 16, is_entry: 68 },
        previous: 48,
        code: 32,
        position: 56,
        own_bytecode: None,
    },
    code: PythonCodeObjectLayout {
        objects: PYTHON_3_9.code.objects,
        version: None,
        first_line: 72,
        file: 112,
        name: 128,
        line_table: 136,
        line_table_format: PythonLineTableFormat::Locations,
        position: BytecodePositionKind::Pointer { instructions: 184, first_traceable: 168 },
        string_headers: (48, 72),
    },
};

const PYTHON_3_12: CPythonStructLayout = CPythonStructLayout {
    threads: PythonThreadListLayout { first_thread: 72, pthread: 136, tid: Some(144), ..PYTHON_3_11.threads },
    frames: PythonFrameLayout {
        links: PythonFrameLinkLayout::EntryFrames { cframe: Some(56), current_frame: 0, owner: 70 },
        previous: 8,
        code: 0,
        ..PYTHON_3_11.frames
    },
    code: PythonCodeObjectLayout {
        version: Some(92),
        first_line: 68,
        position: BytecodePositionKind::Pointer { instructions: 192, first_traceable: 176 },
        string_headers: (40, 56),
        ..PYTHON_3_11.code
    },
};

pub fn layout_of(major: u8, minor: u8) -> Option<CPythonStructLayout> {
    match (major, minor) {
        (3, 9) => Some(PYTHON_3_9),
        (3, 10) => Some(PYTHON_3_10),
        (3, 11) => Some(PYTHON_3_11),
        (3, 12) => Some(PYTHON_3_12),
        _ => None,
    }
}
