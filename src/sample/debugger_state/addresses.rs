//! Where a running gdb has the functions and variables that dbgprof reads.

use crate::arch::code_search::{counter_raised_by, functions_called_by, variables_used_by};
use crate::arch::{Address, ElfAddress};
use crate::debugger::Debugger;
use crate::debugger::cuda_gdb::CudaGdb;
use crate::debugger::gdb_internals::{self as gdb, GdbFunction};
use crate::sample::stacks::SampledThread;
use crate::symbols::gdb_functions::{GdbFunctionAddresses, variables};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// A function that only returns a variable reads it, or calls another that does, within this many bytes.
const LONGEST_GETTER: usize = 48;

pub struct GdbAddresses {
    pub is_cuda_gdb: bool,
    pub execute_command: Vec<Range<Address>>,
    pub execute_mi_command: Vec<Range<Address>>,
    pub normal_stop: Vec<Range<Address>>,
    pub stop_counter: Option<Address>,
    /// Without symbols these are candidates. What they point to shows which one is right.
    pub breakpoint_list: Vec<Address>,
    pub selected_thread: Option<Address>,
    pub latest_event: Option<Address>,
    pub input_counters: Vec<Address>,
}

impl GdbAddresses {
    /// This takes some tens of milliseconds. `None` if the debugger's commands cannot be read.
    pub fn of(main_thread: &SampledThread) -> Option<Self> {
        let mappings = main_thread.address_space.reread_mappings(main_thread.tid);
        let file = mappings
            .files()
            .find(|file| crate::debugger::by_executable((*file.name).as_ref()).is_some() && file.image.is_program)?;
        let (functions, loaded) =
            (GdbFunctionAddresses::of(file.image), |at: ElfAddress| file.load_bias.offset(at.0 as i64));
        let ranges =
            |function| functions.code_of(function).map(|code| loaded(code.start)..loaded(code.end)).collect::<Vec<_>>();
        let code = |function: GdbFunction| {
            functions
                .code_of(function)
                .map(|code| (file.image.loaded(code.start, (code.end.0 - code.start.0) as usize), code.start))
        };
        let or_used_by = |known: Option<ElfAddress>, function| match known {
            Some(address) => vec![loaded(address)],
            None => {
                let callees = |(bytes, start)| {
                    functions_called_by(bytes, start).map(|start| (file.image.loaded(start, LONGEST_GETTER), start))
                };
                let getters = code(function).flat_map(callees).flat_map(|getter| callees(getter).chain([getter]));
                let used = code(function).chain(getters).flat_map(|(bytes, start)| variables_used_by(bytes, start));
                // Both variables start as null, so the file has no bytes for them.
                let mut seen = FxHashSet::default();
                used.filter(|&at| file.image.loaded(at, 1).is_empty() && seen.insert(at)).map(loaded).collect()
            }
        };
        let [stop_counter, breakpoint_list, selected_thread, latest_event] =
            variables(file.image, [gdb::STOP_COUNTER, gdb::BREAKPOINT_LIST, gdb::SELECTED_THREAD, gdb::LATEST_EVENT]);
        let stop_counter =
            stop_counter.or_else(|| code(gdb::NORMAL_STOP).find_map(|(bytes, start)| counter_raised_by(bytes, start)));
        Some(Self {
            is_cuda_gdb: file.name.contains(CudaGdb.name()),
            execute_command: Some(ranges(gdb::EXECUTE_COMMAND)).filter(|ranges| !ranges.is_empty())?,
            execute_mi_command: ranges(gdb::EXECUTE_MI_COMMAND),
            normal_stop: ranges(gdb::NORMAL_STOP),
            stop_counter: stop_counter.map(loaded),
            breakpoint_list: or_used_by(breakpoint_list, gdb::RESET_BREAKPOINTS),
            selected_thread: or_used_by(selected_thread, gdb::INFERIOR_THREAD).first().copied(),
            latest_event: latest_event.map(loaded),
            input_counters: variables(file.image, gdb::INPUT_COUNTERS).into_iter().flatten().map(loaded).collect(),
        })
    }
}
