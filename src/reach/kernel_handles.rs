//! Keeps the table from which the program itself tells whether a launch is one of the wanted kernel.

use super::memory::ProcessMemory;
use crate::arch::Address;
use crate::arch::patching::HandleTable;
use std::collections::BTreeMap;
use std::io;

#[derive(Clone, Default)]
pub struct KernelHandles {
    handles_by_slot: BTreeMap<Address, Address>,
}

impl KernelHandles {
    pub fn add(
        &mut self,
        memory: &ProcessMemory,
        table: HandleTable,
        handle: Address,
        is_counted: bool,
    ) -> io::Result<()> {
        // The program's search ends only at a free slot.
        if self.handles_by_slot.len() as u64 >= HandleTable::SLOTS / 2 {
            self.clear(memory)?;
        }
        let Some(slot) = self.slot_of(table, handle) else { return Ok(()) };
        memory.set_word(slot, HandleTable::entry(handle, is_counted))?;
        self.handles_by_slot.insert(slot, handle);
        Ok(())
    }

    pub fn clear(&mut self, memory: &ProcessMemory) -> io::Result<()> {
        std::mem::take(&mut self.handles_by_slot).into_keys().try_for_each(|slot| memory.set_word(slot, 0))
    }

    /// The slot that has the handle, or else the one that it would get.
    fn slot_of(&self, table: HandleTable, handle: Address) -> Option<Address> {
        table.slots_for(handle).find(|slot| self.handles_by_slot.get(slot).is_none_or(|known| *known == handle))
    }
}
