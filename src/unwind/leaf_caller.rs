//! Finds the caller of a function whose return address is in a register that was not sampled. That happens on Arm, where a
//! function that calls no other never puts it on the stack, and /proc does not give it.
//!
//! The stack suggests functions that could be the caller. Each of their calls that leads to the leaf is a candidate. The frames
//! above must confirm candidates in exactly one function.

use super::call_site::DecodedCallInstruction;
use super::{AddressInModule, ThreadMemoryForUnwind};
use crate::arch::Address;
use crate::arch::registers::{WORD, without_signature};
use std::collections::BTreeSet;

/// The caller's own return address is looked for among this many words, and among this many return addresses.
const SEARCHED_WORDS: i64 = 8192;
const SEARCHED_RETURN_ADDRESSES: usize = 8;

pub(super) struct LeafCaller {
    pub return_address: Address,
    /// Other calls in the same function can have led to the leaf too.
    pub is_one_of_several: bool,
}

/// `leaf` is the start of the function, and `cfa` the caller's stack pointer. `frame_end` gives the end of a frame with this
/// program counter, if that has the return address of a call. `is_confirmed` says whether that call is the right one.
pub(super) fn find_caller<T: ThreadMemoryForUnwind>(
    (leaf, cfa): (Address, Address),
    target: &mut T,
    mut frame_end: impl FnMut(Address, &mut T) -> Option<Address>,
    mut is_confirmed: impl FnMut(Address, &mut T) -> bool,
) -> Option<LeafCaller> {
    let mut found = None;
    for function in possible_callers(cfa, target) {
        let Some(AddressInModule { module, address }) = target.locate(function) else { continue };
        let Some(rule) = module.rule_at(address) else { continue };
        let (mut candidates, mut has_computed_call, mut possible_calls) = (Vec::new(), false, 0);
        for site in module.return_addresses_in(&rule.function) {
            let pc = function.offset(site.0.wrapping_sub(address.0) as i64);
            let Some(call) = DecodedCallInstruction::returning_to(pc, target) else { continue };
            let destinations = call.destinations(target);
            let leads_to_leaf = destinations.known.contains(&leaf);
            if !leads_to_leaf && !destinations.can_be_others {
                continue;
            }
            // A call counts even if its frame is not found, since `alloca` can have changed the frame's size there.
            possible_calls += 1;
            match frame_end(pc, target).filter(|_| is_confirmed(pc, target)) {
                Some(_) if !leads_to_leaf => has_computed_call = true,
                Some(end) => candidates.push((pc, end)),
                None => {}
            }
        }
        let Some(&(return_address, end)) = candidates.first() else {
            // This function can have called the leaf through a pointer.
            if has_computed_call {
                return None;
            }
            continue;
        };
        let caller = LeafCaller { return_address, is_one_of_several: possible_calls > 1 };
        if found.replace(caller).is_some() || candidates.iter().any(|&(_, other_end)| other_end != end) {
            return None;
        }
    }
    found
}

/// The starts of the functions that a return address on the stack has called, and of those that a pointer on the stack names, as the
/// C library's pointer to `main` does.
fn possible_callers(cfa: Address, target: &mut impl ThreadMemoryForUnwind) -> BTreeSet<Address> {
    let mut inside = Vec::new();
    let mut return_addresses = 0;
    for index in 0..SEARCHED_WORDS {
        let Some(word) = target.stack_word(cfa.offset(index * WORD)).map(without_signature) else { break };
        match DecodedCallInstruction::returning_to(word, target) {
            Some(call) => {
                inside.extend(call.destinations(target).known);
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
        Some(pc.offset(module.function_around(address)?.0.wrapping_sub(address.0) as i64))
    };
    inside.into_iter().filter_map(start_of).collect()
}
