//! Decodes the call instruction before a return address, and tells whether that call leads to a given function.

use super::{AddressInModule, ThreadMemoryForUnwind};
use crate::arch::code;
use crate::arch::frame_size::{StackFrameSize, frame_size};
use crate::arch::registers::{PUSHED_BY_CALL, without_signature};
use crate::arch::{Address, ElfAddress};

/// A call is followed through at most this many PLT entries and tail calls.
const HOP_LIMIT: u8 = 2;

pub struct DecodedCallInstruction {
    from: ModuleAddressWithLoadBias,
    to: code::CallInstructionTarget,
}

/// The addresses that a call leads to, directly or through PLT entries and tail calls.
pub struct CallDestinations {
    pub known: Vec<Address>,
    /// The call or one of its tail calls goes through a pointer, or there are too many to follow.
    pub can_be_others: bool,
}

/// An address in a module, together with the load bias that turns the module's ELF addresses into runtime addresses.
struct ModuleAddressWithLoadBias {
    at: AddressInModule,
    load_bias: u64,
}

impl ModuleAddressWithLoadBias {
    fn at(address: Address, target: &mut impl ThreadMemoryForUnwind) -> Option<Self> {
        let at = target.locate(address)?;
        Some(Self { load_bias: address.0.wrapping_sub(at.address.0), at })
    }

    fn address(&self) -> Address {
        Address(self.at.address.0.wrapping_add(self.load_bias))
    }

    fn follow(&self, to: code::CallInstructionTarget, target: &mut impl ThreadMemoryForUnwind) -> Option<Self> {
        let to_runtime = |address: ElfAddress| Address(address.0.wrapping_add(self.load_bias));
        let address = match to {
            code::CallInstructionTarget::Direct(address) => to_runtime(address),
            code::CallInstructionTarget::Slot(slot) => Address(target.constant_word(to_runtime(slot))?),
            code::CallInstructionTarget::Computed => return None,
        };
        Self::at(address, target)
    }

    fn leads_to(
        &self,
        to: code::CallInstructionTarget,
        function: &AddressInModule,
        hops_left: u8,
        target: &mut impl ThreadMemoryForUnwind,
    ) -> bool {
        let Some(callee) = self.follow(to, target) else { return false };
        let AddressInModule { module, address } = &callee.at;
        if module.id == function.module.id && *address == function.address {
            return true;
        }
        match module.image.plt_slot(*address) {
            _ if hops_left == 0 => false,
            Some(slot) => callee.leads_to(code::CallInstructionTarget::Slot(slot), function, hops_left - 1, target),
            None => module.jump_targets(*address).iter().any(|&to| match module.image.plt_slot(to) {
                Some(slot) => callee.leads_to(code::CallInstructionTarget::Slot(slot), function, hops_left - 1, target),
                None => module.id == function.module.id && to == function.address,
            }),
        }
    }
}

impl DecodedCallInstruction {
    /// Returns `None` if `address` does not follow a call instruction.
    pub fn returning_to(address: Address, target: &mut impl ThreadMemoryForUnwind) -> Option<Self> {
        let from = ModuleAddressWithLoadBias::at(address, target)?;
        Some(Self { to: from.at.module.image.call_before(from.at.address)?, from })
    }

    pub fn in_slot(slot: Address, target: &mut impl ThreadMemoryForUnwind) -> Option<Self> {
        Self::returning_to(without_signature(target.stack_word(slot)?), target)
    }

    /// Whether the call goes through a register, so that the code does not tell its target.
    pub fn is_computed(&self) -> bool {
        self.to == code::CallInstructionTarget::Computed
    }

    pub fn leads_to(&self, function: &AddressInModule, target: &mut impl ThreadMemoryForUnwind) -> bool {
        self.from.leads_to(self.to, function, HOP_LIMIT, target)
    }

    pub fn destinations(&self, target: &mut impl ThreadMemoryForUnwind) -> CallDestinations {
        const MOST_DESTINATIONS: usize = 48;
        let mut reached = Vec::from_iter(self.from.follow(self.to, target));
        let (mut index, mut can_be_others) = (0, self.is_computed());
        while let Some(callee) = reached.get(index).filter(|_| index < MOST_DESTINATIONS) {
            let AddressInModule { module, address } = &callee.at;
            let hops = match module.image.plt_slot(*address) {
                Some(slot) => vec![code::CallInstructionTarget::Slot(slot)],
                None => {
                    can_be_others |= module.can_tail_call_through_pointer(*address);
                    module.jump_targets(*address).iter().copied().map(code::CallInstructionTarget::Direct).collect()
                }
            };
            let next: Vec<_> = hops.into_iter().filter_map(|hop| callee.follow(hop, target)).collect();
            for callee in next {
                if reached.iter().all(|known| known.address() != callee.address()) {
                    reached.push(callee);
                }
            }
            index += 1;
        }
        CallDestinations {
            known: reached.iter().map(ModuleAddressWithLoadBias::address).collect(),
            can_be_others: can_be_others || index < reached.len(),
        }
    }

    /// Whether the call enters the function with no other code in between, which could change the arguments.
    pub fn enters(&self, function: &AddressInModule, target: &mut impl ThreadMemoryForUnwind) -> bool {
        self.from.leads_to(self.to, function, 0, target)
    }

    /// Whether the call's target is less than `max_distance` bytes before `location`.
    pub fn targets_just_before(
        &self,
        location: &AddressInModule,
        max_distance: u64,
        target: &mut impl ThreadMemoryForUnwind,
    ) -> bool {
        let is_near = |callee: &ModuleAddressWithLoadBias| {
            callee.at.module.id == location.module.id
                && location.address.0.wrapping_sub(callee.at.address.0) < max_distance
                // A return address in a register does not show that the stack pointer has stayed where it was.
                && (PUSHED_BY_CALL > 0 || {
                    let code = callee.at.module.image.loaded(callee.at.address, 2 * max_distance as usize);
                    frame_size(code, callee.at.address, location.address) == StackFrameSize::Exactly(0)
                })
        };
        self.from.follow(self.to, target).is_some_and(|callee| is_near(&callee))
    }
}
