//! Reads gdb's list of breakpoints.
//!
//! The order of a breakpoint's fields is the same from gdb 12 to 18, but their offsets are not. They are counted from
//! two fields that can be recognized: the type, and the pointer with which a breakpoint points to itself.

use super::memory::{GdbMemory, HalfOfWord, halves};
use crate::arch::Address;
use crate::recording::{BreakpointNumber, FunctionAndLine, Micros, ObservedBreakpoint, ObservedBreakpointKind};

const BREAKPOINT_WORDS: usize = 64;
const LOCATION_WORDS: usize = 72;
const LOCATION_SPEC_WORDS: usize = 10;
/// A longer list is read only this far.
const ENTRY_LIMIT: usize = 2000;

/// The values of gdb's `enum bptype` that dbgprof tells apart.
const BREAKPOINT_TYPE: i32 = 1;
const HARDWARE_BREAKPOINT_TYPE: i32 = 2;
const SOFTWARE_WATCHPOINT_TYPE: i32 = 6;

/// Indexes of words in a breakpoint's object.
#[derive(Clone, Copy)]
pub struct GdbBreakpointLayout {
    /// The variable that points to the first breakpoint.
    list: Address,
    next: usize,
    type_and_state: usize,
    related_breakpoint: usize,
    /// Up to gdb 13, a pointer to the first location follows the number.
    is_old: bool,
    is_cuda_gdb: bool,
}

impl GdbBreakpointLayout {
    /// `None` while the list is empty. gdb has breakpoints of its own as soon as the program runs.
    pub fn find(memory: GdbMemory, candidates: &[Address], is_cuda_gdb: bool) -> Option<Self> {
        candidates.iter().find_map(|&list| {
            let first = memory.word(list)?;
            let (class, words) = (memory.class_of(first)?, memory.words(Address(first), BREAKPOINT_WORDS));
            let is_type = |index: &usize| matches!(words.get(*index).copied().map(halves), Some([1..=255, 0..=2]));
            let type_and_state = [2, 3].into_iter().find(is_type).filter(|_| class.ends_with("point"))?;
            // gdb 12 has a table of functions before the link, and gdb 14 has a link backwards after it.
            let next = if type_and_state == 3 && words[1] != 0 && memory.class_of(words[1]).is_none() { 2 } else { 1 };
            let related_breakpoint = words.iter().position(|&word| word == first).filter(|&index| index > 8)?;
            Some(Self {
                list,
                next,
                type_and_state,
                related_breakpoint,
                is_old: type_and_state == next + 1,
                is_cuda_gdb,
            })
        })
    }

    /// The user's breakpoints that are enabled. `None` if gdb changed the list while it was read.
    pub fn read(self, memory: GdbMemory, now: Micros) -> Option<Vec<ObservedBreakpoint>> {
        let (mut object, mut enabled) = (memory.word(self.list)?, Vec::new());
        for _ in 0..ENTRY_LIMIT {
            if object == 0 {
                break;
            }
            let words: [u64; BREAKPOINT_WORDS] = memory.words(Address(object), BREAKPOINT_WORDS).try_into().ok()?;
            let ([kind, state], [_, number]) =
                (halves(words[self.type_and_state]), halves(words[self.type_and_state + 1]));
            if number > 0 && state != 0 {
                enabled.push(self.entry(
                    memory,
                    &words,
                    (BreakpointNumber(number as u32), kind, &memory.class_of(object)?),
                    now,
                )?);
            }
            object = words[self.next];
        }
        Some(enabled)
    }

    fn entry(
        self,
        memory: GdbMemory,
        words: &[u64],
        (number, kind, class): (BreakpointNumber, i32, &str),
        now: Micros,
    ) -> Option<ObservedBreakpoint> {
        let (before, after) = words.split_at(self.related_breakpoint);
        let [.., location_spec, _, _, _, _, condition, _] = before else { return None };
        let ([low, high], [_, later_high]) = (halves(*after.get(2)?), halves(*after.get(3)?));
        // cuda-gdb has two fields for `autostep` before the count of hits.
        let (autostep_length, hits) = match (self.is_cuda_gdb, self.is_old) {
            (true, _) => (high, later_high),
            (false, true) => (0, low),
            (false, false) => (0, high),
        };
        let kind = match class {
            _ if class.ends_with("watchpoint") && kind == SOFTWARE_WATCHPOINT_TYPE => {
                ObservedBreakpointKind::SoftwareWatchpoint
            }
            _ if class.ends_with("watchpoint") => ObservedBreakpointKind::HardwareWatchpoint,
            _ if class.ends_with("catchpoint") => ObservedBreakpointKind::Catchpoint,
            _ if autostep_length > 0 => ObservedBreakpointKind::Autostep,
            _ if kind == HARDWARE_BREAKPOINT_TYPE => ObservedBreakpointKind::HardwareBreakpoint,
            _ if kind == BREAKPOINT_TYPE || class.ends_with("breakpoint") => ObservedBreakpointKind::Breakpoint,
            _ => return None,
        };
        let target = match kind {
            ObservedBreakpointKind::HardwareWatchpoint | ObservedBreakpointKind::SoftwareWatchpoint => {
                after[1..].iter().find_map(|&word| memory.text(word))
            }
            ObservedBreakpointKind::Catchpoint => None,
            _ => memory.text_in(*location_spec, LOCATION_SPEC_WORDS, |_| true),
        };
        let counts = self.type_and_state + 2 + usize::from(self.is_old);
        let locations = if self.is_old { &words[self.type_and_state + 2..][..1] } else { after.get(3..10)? };
        let has_places = matches!(
            kind,
            ObservedBreakpointKind::Breakpoint
                | ObservedBreakpointKind::HardwareBreakpoint
                | ObservedBreakpointKind::Autostep
        );
        let mut places: Vec<_> =
            locations.iter().filter(|_| has_places).filter_map(|&location| place_of(memory, location)).collect();
        places.dedup();
        let ignored = halves(words[counts])[1];
        Some(ObservedBreakpoint {
            number,
            kind,
            target,
            condition: memory.text(*condition),
            had_ignore_count: ignored > 0,
            first_hit_after_ignoring: u64::try_from(i64::from(hits) + i64::from(ignored) + 1)
                .ok()
                .filter(|_| ignored > 0),
            hits: u64::try_from(hits).ok()?,
            places,
            enabled_from: now,
            enabled_until: None,
        })
    }
}

/// A location has its line, its source file and its function's symbol in a row. Without debug info it has none of them.
fn place_of(memory: GdbMemory, location: u64) -> Option<FunctionAndLine> {
    memory.class_of(location).filter(|class| class.ends_with("location"))?;
    let words = memory.words(Address(location), LOCATION_WORDS);
    let Some((index, source)) = memory.find_source_line(&words, HalfOfWord::Second) else {
        return Some(FunctionAndLine::default());
    };
    let function = words.get(index + 2).and_then(|&symbol| memory.function_name_of(symbol));
    Some(FunctionAndLine { function, source: Some(source) })
}
