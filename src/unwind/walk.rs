//! The walk from a thread's registers to its entry point.

use super::call_site::{find_cfa, returns_from_bare_leaf};
use super::{Located, Mapped, Target};
use crate::recording::{ModuleId, StackEnd};
use crate::sys::registers::{PROGRAM_COUNTER, Registers, STACK_POINTER, WORD};
use crate::sys::{Address, ElfAddress};

/// A deeper stack is marked as cut.
pub const DEPTH_LIMIT: usize = 16_384;
/// How far an entry point without CFI, such as the dynamic loader's, may reach.
const LONGEST_ENTRY: u64 = 96;

/// A frame before it has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub module: Option<ModuleId>,
    pub address: ElfAddress,
    pub start: Option<ElfAddress>,
}

#[derive(Debug)]
pub struct Trace {
    /// Leaf first.
    pub places: Vec<Place>,
    pub end: StackEnd,
    /// The stack pointer of the last frame.
    pub top: Address,
}

/// What a frame's program counter points at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Counter {
    /// The next instruction of a thread that was interrupted.
    Exact,
    /// The instruction after a call, which may belong to another line or function.
    ReturnAddress,
}

pub fn unwind(mut registers: Registers, target: &mut impl Target) -> Trace {
    let mut places = Vec::new();
    let mut counter = Counter::Exact;
    let end = loop {
        if places.len() == DEPTH_LIMIT {
            break StackEnd::DepthLimit;
        }
        match step(&registers, counter, &mut places, target) {
            Ok(caller) => (registers, counter) = caller,
            Err(end) => break end,
        }
    };
    Trace { places, end, top: registers.sp() }
}

/// Adds the frame that has these registers, and finds its caller's.
fn step(
    registers: &Registers,
    counter: Counter,
    places: &mut Vec<Place>,
    target: &mut impl Target,
) -> Result<(Registers, Counter), StackEnd> {
    let back = if counter == Counter::ReturnAddress { 1 } else { 0 };
    let Mapped::File(at) = target.mapped_at(registers.pc().offset(-back)).ok_or(StackEnd::BadFrame)? else {
        places.push(Place { module: None, address: ElfAddress::default(), start: None });
        return Err(StackEnd::NoUnwindInfo);
    };
    let rule = at.code.rule_at(at.address);
    places.push(Place {
        module: Some(at.code.id),
        address: at.address,
        start: rule.as_ref().map(|rule| rule.function.start),
    });
    let Some(rule) = rule else { return without_rule(&at, registers, counter, target) };
    if rule.is_outermost() {
        return Err(StackEnd::Complete);
    }
    let cfa = match rule.cfa(registers, target) {
        Err(StackEnd::MissingRegister) => {
            let instruction = Located { address: at.address.offset(back), ..at };
            find_cfa(&rule, &instruction, registers.sp(), target).ok_or(StackEnd::MissingRegister)
        }
        cfa => cfa,
    }?;
    let caller = rule.caller(cfa, registers, target)?;
    if rule.is_signal_frame {
        // The interrupted code may be on another stack.
        return Ok((caller, Counter::Exact));
    }
    // Only a leaf can have its return address in a register, and so no frame at all (`vfork`).
    let rises = caller.sp() > registers.sp() || (caller.sp() == registers.sp() && counter == Counter::Exact);
    if rises { Ok((caller, Counter::ReturnAddress)) } else { Err(StackEnd::BadFrame) }
}

fn without_rule(
    at: &Located,
    registers: &Registers,
    counter: Counter,
    target: &mut impl Target,
) -> Result<(Registers, Counter), StackEnd> {
    let entry = at.code.image.entry;
    if entry != ElfAddress(0) && at.address.0.wrapping_sub(entry.0) < LONGEST_ENTRY {
        return Err(StackEnd::Complete);
    }
    if counter == Counter::Exact && returns_from_bare_leaf(at, registers.sp(), target) {
        let mut caller = *registers;
        caller.set(PROGRAM_COUNTER, target.stack_word(registers.sp()));
        caller.set(STACK_POINTER, Some(registers.sp().offset(WORD).0));
        return Ok((caller, Counter::ReturnAddress));
    }
    Err(StackEnd::NoUnwindInfo)
}
