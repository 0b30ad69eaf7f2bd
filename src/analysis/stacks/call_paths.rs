//! Gives the same id to the same chain of the user's calls in every run, by function and line and not by address.

use super::calls::FunctionOnStack;
use super::class::ClassifiedStacks;
use crate::recording::StackId;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// A chain that is longer than this is a recursion, whose deeper calls tell nothing more about the place.
const DEPTH_LIMIT: usize = 32;

/// A hash of a chain of calls from the outermost inwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallChainHash(u64);

/// The ids of each beginning of the stack's chain, the shortest first. Each call adds two: one for its function, and
/// one for its line in that function. A stack without the user's code has the chain of its library functions.
pub fn call_paths(stack: StackId, stacks: &ClassifiedStacks) -> Vec<CallChainHash> {
    let has_own = stacks.get(stack).has_own_site();
    let counts = |call: &&FunctionOnStack| if has_own { call.is_own() } else { call.owner.is_application() };
    let (mut paths, mut hash) = (Vec::new(), 0);
    for call in stacks.calls(stack).iter().filter(counts).take(DEPTH_LIMIT) {
        // Each program that a run starts has a `main` of its own.
        let function = FxBuildHasher.hash_one((hash, call.name(), paths.is_empty().then(|| call.module_name())));
        // Without debug info, the address of the call stands for its line.
        let address = call.source().is_none().then_some(call.frame.address);
        hash = FxBuildHasher.hash_one((function, call.source(), address));
        paths.extend([function, hash].map(CallChainHash));
    }
    paths
}
