//! Finds a frame's return address where CFI cannot, and checks it against the code that made the call.

use super::rule::Rule;
use super::{Located, Target};
use crate::sys::code::{self, stub_slot};
use crate::sys::frame_size::FrameSize;
use crate::sys::registers::WORD;
use crate::sys::{Address, ElfAddress};

/// How far above its known part a frame of unknown size is searched.
const SCAN_LIMIT: i64 = 1 << 20;
/// The largest alignment that a function is expected to give its stack.
const ALIGNMENT_LIMIT: i64 = 512;
const LONGEST_STUB: usize = 16;
/// A call is followed through this many PLT entries and tail calls.
const HOP_LIMIT: u8 = 2;

/// The CFA of a frame whose CFI needs a register that was not sampled. `at` is where the frame is in its function.
pub fn find_cfa(rule: &Rule, at: &Located, sp: Address, target: &mut impl Target) -> Option<Address> {
    let size = at.code.frame_size(&rule.function, at.address);
    let lowest = sp.offset(size.least());
    // A cold part starts with the frame of its function already made, so its own code says nothing about the size.
    let is_entered_by_call = at.code.rule_at(rule.function.start).is_some_and(|first| {
        let at_entry = crate::sys::registers::Registers::at(Address(0), sp);
        first.cfa(&at_entry, target) == Ok(sp.offset(WORD))
    });
    if is_entered_by_call && matches!(size, FrameSize::Exactly(_)) && returning_call(lowest, target).is_some() {
        return Some(lowest.offset(WORD));
    }
    let function = Located { code: at.code.clone(), address: rule.function.start };
    let slot = scan(lowest, SCAN_LIMIT, &function, target)?;
    let slot =
        if rule.copies_return_address() { scan(slot.offset(WORD), ALIGNMENT_LIMIT, &function, target)? } else { slot };
    Some(slot.offset(WORD))
}

/// Whether the word at `sp` is the return address of a leaf without CFI that has not touched its stack: a PLT entry,
/// or the few instructions around `clone`.
pub fn returns_from_bare_leaf(leaf: &Located, sp: Address, target: &mut impl Target) -> bool {
    const LONGEST_BARE_LEAF: u64 = 64;
    returning_call(sp, target).is_some_and(|(caller, call)| {
        let is_just_after = |callee: &Located| {
            callee.code.id == leaf.code.id && leaf.address.0.wrapping_sub(callee.address.0) < LONGEST_BARE_LEAF
        };
        caller.destination(call, target).is_some_and(|callee| is_just_after(&callee))
    })
}

/// Old return addresses linger in a frame, so only one whose call leads to `function` is accepted.
fn scan(from: Address, length: i64, function: &Located, target: &mut impl Target) -> Option<Address> {
    for slot in (0..length).step_by(WORD as usize).map(|offset| from.offset(offset)) {
        target.stack_word(slot)?;
        if returning_call(slot, target).is_some_and(|(caller, call)| caller.leads_to(call, function, HOP_LIMIT, target))
        {
            return Some(slot);
        }
    }
    None
}

/// The module and the call to which the word in `slot` returns, if it is a return address.
fn returning_call(slot: Address, target: &mut impl Target) -> Option<(Caller, code::Target)> {
    let address = Address(target.stack_word(slot)?);
    let at = target.locate(address)?;
    let call = at.code.call_before(at.address)?;
    Some((Caller { bias: address.0.wrapping_sub(at.address.0), at }, call))
}

struct Caller {
    at: Located,
    /// What the loader added to the module's addresses.
    bias: u64,
}

impl Caller {
    fn destination(&self, call: code::Target, target: &mut impl Target) -> Option<Located> {
        self.follow(call, target).map(|callee| callee.at)
    }

    fn follow(&self, call: code::Target, target: &mut impl Target) -> Option<Self> {
        let loaded = |address: ElfAddress| Address(address.0.wrapping_add(self.bias));
        let address = match call {
            code::Target::Direct(address) => loaded(address),
            code::Target::Slot(slot) => Address(target.lasting_word(loaded(slot))?),
            code::Target::Computed => return None,
        };
        let at = target.locate(address)?;
        Some(Self { bias: address.0.wrapping_sub(at.address.0), at })
    }

    fn leads_to(&self, call: code::Target, function: &Located, hops: u8, target: &mut impl Target) -> bool {
        let Some(callee) = self.follow(call, target) else { return false };
        let Located { code, address } = &callee.at;
        if code.id == function.code.id && *address == function.address {
            return true;
        }
        match stub_slot(code.image.loaded(*address, LONGEST_STUB), *address) {
            _ if hops == 0 => false,
            Some(slot) => callee.leads_to(code::Target::Slot(slot), function, hops - 1, target),
            None => code.id == function.code.id && code.exits(*address).contains(&function.address),
        }
    }
}
