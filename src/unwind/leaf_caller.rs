//! Finds the caller of a function whose return address is in a register that was not sampled. That happens on Arm, where a
//! function that calls no other never puts it on the stack, and /proc does not give it.
//!
//! The stack suggests functions that could be the caller. Each of their calls that leads to the leaf is a candidate, and is taken
//! only if it is the one candidate that the frames above confirm.

use super::call_site::DecodedCallInstruction;
use super::{AddressInModule, ThreadMemoryForUnwind};
use crate::arch::Address;
use crate::arch::registers::{WORD, without_signature};
use std::collections::BTreeSet;

/// The caller's own return address is looked for among this many words, and among this many return addresses.
const SEARCHED_WORDS: i64 = 8192;
const SEARCHED_RETURN_ADDRESSES: usize = 8;
const MOST_DIRECT_CALLS: usize = 64;

/// `leaf` is the start of the function, and `cfa` the caller's stack pointer. `fits_stack` says whether a frame with this
/// program counter has the return address of a call, and `is_confirmed` whether that call is the right one.
pub(super) fn find_return_address<T: ThreadMemoryForUnwind>(
    (leaf, cfa): (Address, Address),
    target: &mut T,
    mut fits_stack: impl FnMut(Address, &mut T) -> bool,
    mut is_confirmed: impl FnMut(Address, &mut T) -> bool,
) -> Option<Address> {
    let mut found = None;
    for function in possible_callers(leaf, cfa, target) {
        let Some(AddressInModule { module, address }) = target.locate(function) else { continue };
        let Some(rule) = module.rule_at(address) else { continue };
        for site in module.return_addresses_in(&rule.function) {
            let pc = function.offset(site.0.wrapping_sub(address.0) as i64);
            let is_candidate = fits_stack(pc, target)
                && DecodedCallInstruction::returning_to(pc, target)
                    .is_some_and(|call| call.destinations(target).contains(&leaf));
            if is_candidate && is_confirmed(pc, target) && found.replace(pc).is_some() {
                return None;
            }
        }
    }
    found
}

/// The starts of the functions that call the leaf directly, that a return address on the stack has called, and that a pointer on
/// the stack names, as the C library's pointer to `main` does.
fn possible_callers(leaf: Address, cfa: Address, target: &mut impl ThreadMemoryForUnwind) -> BTreeSet<Address> {
    let mut inside = Vec::new();
    if let Some(AddressInModule { module, address }) = target.locate(leaf) {
        let calls = module.calls_of(address).take(MOST_DIRECT_CALLS);
        inside.extend(calls.map(|call| leaf.offset(call.0.wrapping_sub(address.0) as i64)));
    }
    let mut return_addresses = 0;
    for index in 0..SEARCHED_WORDS {
        let Some(word) = target.stack_word(cfa.offset(index * WORD)).map(without_signature) else { break };
        match DecodedCallInstruction::returning_to(word, target) {
            Some(call) => {
                inside.extend(call.destinations(target));
                return_addresses += 1;
            }
            None => inside.push(word),
        }
        if return_addresses == SEARCHED_RETURN_ADDRESSES {
            break;
        }
    }
    let start_of = |pc: Address| {
        let AddressInModule { module, address } = target.locate(pc)?;
        Some(pc.offset(module.rule_at(address)?.function.start.0.wrapping_sub(address.0) as i64))
    };
    inside.into_iter().filter_map(start_of).collect()
}
