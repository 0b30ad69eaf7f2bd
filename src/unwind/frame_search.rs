//! Finds a frame whose CFI needs a register that was not sampled. A peek has no RBP, and half of libcuda needs it.

use super::call_site::CallSite;
use super::rule::Rule;
use super::{AddressInModule, UnwindTarget};
use crate::sys::Address;
use crate::sys::frame_size::FrameSize;
use crate::sys::registers::{Registers, WORD};

/// How far above its known part a frame of unknown size is searched.
const SCAN_LIMIT: i64 = 1 << 20;
/// The largest alignment that a function is expected to give its stack.
const ALIGNMENT_LIMIT: i64 = 512;

/// What the frames above a guess say about it.
pub enum Judgement {
    Right,
    Wrong,
    /// They make a whole stack, but so could the remains of earlier calls.
    Doubtful,
}

/// The CFA of the frame that is at the instruction `at` with this stack pointer. `judge` is asked about a CFA whose
/// return address follows a call through a pointer.
pub fn find_cfa<T: UnwindTarget>(
    rule: &Rule,
    at: &AddressInModule,
    sp: Address,
    target: &mut T,
    mut judge: impl FnMut(Address, &mut T) -> Judgement,
) -> Option<Address> {
    let size = at.code.frame_size(&rule.function, at.address);
    let lowest = sp.offset(size.least());
    // A cold part starts with the frame of its function already made, so its own code says nothing about the size.
    let at_entry = Registers::at(Address(0), sp);
    let first = at.code.rule_at(rule.function.start);
    let is_entered_by_call =
        first.is_some_and(|first| first.cfa(&at_entry, &mut |at| target.stack_word(at)) == Ok(sp.offset(WORD)));
    if is_entered_by_call && matches!(size, FrameSize::Exactly(_)) && CallSite::in_slot(lowest, target).is_some() {
        return Some(lowest.offset(WORD));
    }

    // Old return addresses linger in a frame, so a call is accepted only if it leads here or its callers vouch for it.
    let function = AddressInModule { code: at.code.clone(), address: rule.function.start };
    let mut may_vouch = is_entered_by_call;
    for slot in slots(lowest, SCAN_LIMIT) {
        target.stack_word(slot)?;
        let Some(call) = CallSite::in_slot(slot, target) else { continue };
        let slot = if rule.copies_return_address() { original_of(slot, target) } else { Some(slot) };
        let Some(cfa) = slot.map(|slot| slot.offset(WORD)) else { continue };
        if call.leads_to(&function, target) {
            return Some(cfa);
        }
        if may_vouch && call.is_computed() {
            match judge(cfa, target) {
                Judgement::Right => return Some(cfa),
                Judgement::Doubtful => may_vouch = false,
                Judgement::Wrong => {}
            }
        }
    }
    None
}

fn slots(from: Address, length: i64) -> impl Iterator<Item = Address> {
    (0..length).step_by(WORD as usize).map(move |offset| from.offset(offset))
}

fn original_of(copy: Address, target: &mut impl UnwindTarget) -> Option<Address> {
    let value = target.stack_word(copy);
    slots(copy.offset(WORD), ALIGNMENT_LIMIT).find(|&slot| target.stack_word(slot) == value)
}
