//! Searches the stack for a frame whose CFI needs a register that was not sampled. /proc does not give a sleeping
//! thread's frame pointer, and half of libcuda's functions need it.

use super::call_site::DecodedCallInstruction;
use super::rule::UnwindRule;
use super::{AddressInModule, ThreadMemoryForUnwind};
use crate::arch::Address;
use crate::arch::frame_size::StackFrameSize;
use crate::arch::registers::{PUSHED_BY_CALL, UnwindRegisters, WORD, without_signature};

/// A frame of unknown size is searched up to this many bytes above its known minimum size.
const SCAN_LIMIT: i64 = 1 << 20;
/// The largest alignment that a function is expected to give its stack.
const ALIGNMENT_LIMIT: i64 = 512;

/// The result of checking a guessed frame by unwinding the frames above it.
pub enum FrameGuessVerdict {
    Confirmed,
    Refuted,
    /// The frames above do not settle it. They may form a complete stack, but so could the remains of earlier calls.
    Inconclusive,
}

/// Finds the CFA of the frame that is at the instruction `at` and has the stack pointer `sp`. `check_guess` is called
/// for a candidate CFA whose return address follows a call through a pointer.
pub fn find_cfa<T: ThreadMemoryForUnwind>(
    rule: &UnwindRule,
    at: &AddressInModule,
    sp: Address,
    target: &mut T,
    mut check_guess: impl FnMut(Address, &mut T) -> FrameGuessVerdict,
) -> Option<Address> {
    let size = at.module.frame_size(&rule.function, at.address);
    let to_return_address = rule.return_address_offset()?;
    let lowest_slot = sp.offset((size.minimum() + PUSHED_BY_CALL + to_return_address).max(0));
    // The cold part of a function is entered by a jump, with the frame already set up. So its own code does not tell
    // the frame's size.
    let at_entry = UnwindRegisters::at(Address(0), sp);
    let entry_rule = at.module.rule_at(rule.function.start);
    let is_entered_by_call = entry_rule.is_some_and(|entry_rule| {
        entry_rule.cfa(&at_entry, &mut |at| target.stack_word(at)) == Ok(sp.offset(PUSHED_BY_CALL))
    });
    if is_entered_by_call && matches!(size, StackFrameSize::Exactly(_)) {
        if DecodedCallInstruction::in_slot(lowest_slot, target).is_some() || ends_signal_handler(lowest_slot, target) {
            return Some(lowest_slot.offset(-to_return_address));
        }
        // There this frame can be a guess at a leaf's caller, which a search would make fit.
        if PUSHED_BY_CALL == 0 {
            return None;
        }
    }

    // A frame can still hold the return addresses of earlier calls. So a return address is accepted only if its call
    // leads to this function, or if the frames above it confirm it.
    let function = AddressInModule { module: at.module.clone(), address: rule.function.start };
    let mut may_guess = is_entered_by_call;
    for slot in slots(lowest_slot, SCAN_LIMIT) {
        target.stack_word(slot)?;
        let Some(call) = DecodedCallInstruction::in_slot(slot, target) else { continue };
        let slot = if rule.copies_return_address() { original_return_address_slot(slot, target) } else { Some(slot) };
        let Some(cfa) = slot.map(|slot| slot.offset(-to_return_address)) else { continue };
        if call.leads_to(&function, target) {
            return Some(cfa);
        }
        if may_guess && call.is_computed() {
            match check_guess(cfa, target) {
                FrameGuessVerdict::Confirmed => return Some(cfa),
                FrameGuessVerdict::Inconclusive => may_guess = false,
                FrameGuessVerdict::Refuted => {}
            }
        }
    }
    None
}

/// No call comes before the code to which a signal handler returns.
fn ends_signal_handler(slot: Address, target: &mut impl ThreadMemoryForUnwind) -> bool {
    let code = target.stack_word(slot).and_then(|address| target.locate(without_signature(address)));
    code.is_some_and(|AddressInModule { module, address }| {
        module.is_bare_signal_return(address) || module.rule_at(address).is_some_and(|rule| rule.is_signal_frame)
    })
}

fn slots(from: Address, length: i64) -> impl Iterator<Item = Address> {
    (0..length).step_by(WORD as usize).map(move |offset| from.offset(offset))
}

/// Finds the real return address slot, which lies above the copy that a stack-aligning function has made.
fn original_return_address_slot(copy: Address, target: &mut impl ThreadMemoryForUnwind) -> Option<Address> {
    let value = target.stack_word(copy);
    slots(copy.offset(WORD), ALIGNMENT_LIMIT).find(|&slot| target.stack_word(slot) == value)
}
