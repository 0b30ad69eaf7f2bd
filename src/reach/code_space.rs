//! Finds room for trampolines in a process, where their jumps can reach them.

use super::remote_call::{ProcessAccess, SystemCall};
use crate::linux::{Address, page_size, procfs};
use anyhow::Result;
use std::ops::{Range, RangeInclusive};

const USUAL_REGION_SIZE: u64 = 64 << 10;
/// The kernel's usual `mmap_min_addr`.
const LOWEST_ADDRESS: Address = Address(1 << 16);
const ALIGNMENT: u64 = 16;

/// The parts of the mapped regions that have no trampoline yet.
#[derive(Clone, Default)]
pub struct CodeSpace(Vec<Range<Address>>);

impl CodeSpace {
    /// Returns an address among the `targets` that `size` free bytes follow, or `None` if there is none.
    pub fn reserve(
        &mut self,
        process: &mut ProcessAccess,
        (from, targets): (Address, &[RangeInclusive<Address>]),
        size: u64,
    ) -> Result<Option<Address>> {
        if let Some(start) = self.take(targets, size) {
            return Ok(Some(start));
        }
        let taken = procfs::mapped_ranges(process.pid, process.thread);
        let ends = [LOWEST_ADDRESS].into_iter().chain(taken.iter().map(|range| range.end));
        let gaps: Vec<_> = ends.zip(&taken).map(|(start, next)| start..next.start).collect();
        let regions = targets
            .iter()
            .flat_map(|targets| gaps.iter().filter_map(|gap| region_in(gap, targets, from, size, page_size() as u64)));
        // A gap below comes first, since the heap grows into one above.
        let nearest = regions.min_by_key(|region| (region.start > from, region.start.0.abs_diff(from.0)));
        let Some(Range { start, end }) = nearest else { return Ok(None) };
        let mapped = process.call(SystemCall::MapCode { near: start, size: end.0 - start.0 })?;
        self.0.push(mapped..Address(mapped.0 + end.0 - start.0));
        Ok(self.take(targets, size))
    }

    pub fn give_back(&mut self, unused: Range<Address>) {
        self.0.insert(0, unused);
    }

    fn take(&mut self, targets: &[RangeInclusive<Address>], size: u64) -> Option<Address> {
        self.0.iter_mut().find_map(|free| {
            let start = targets.iter().find_map(|targets| {
                let start = free.start.max(*targets.start());
                (targets.contains(&start) && start.0 + size <= free.end.0).then_some(start)
            })?;
            free.start = Address((start.0 + size).next_multiple_of(ALIGNMENT));
            Some(start)
        })
    }
}

/// The pages of a gap to map for a trampoline that starts among the `targets`, as near to `from` as they can be.
fn region_in(
    gap: &Range<Address>,
    targets: &RangeInclusive<Address>,
    from: Address,
    size: u64,
    page: u64,
) -> Option<Range<Address>> {
    // Later trampolines can share the region only if the jump is free to choose.
    let is_free_to_choose = targets.end().0 - targets.start().0 > USUAL_REGION_SIZE;
    let size = if is_free_to_choose { size.max(USUAL_REGION_SIZE) } else { size };
    let lowest = gap.start.max(*targets.start()).0;
    let highest = gap.end.0.checked_sub(size)?.min(targets.end().0);
    let start = (lowest <= highest).then(|| from.0.clamp(lowest, highest))?;
    Some(Address(start / page * page)..Address((start + size).next_multiple_of(page)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_lies_in_its_gap_and_holds_a_target() {
        let gap = Address(0x10_0000)..Address(0x40_0000);
        let region = |targets: RangeInclusive<u64>| {
            let targets = Address(*targets.start())..=Address(*targets.end());
            region_in(&gap, &targets, Address(0x40_1000), 0x100, 4096).map(|region| region.start.0..region.end.0)
        };
        assert_eq!(region(0..=0x8000_0000), Some(0x3f_0000..0x40_0000));
        assert_eq!(region(0x20_0fc0..=0x20_0fc0), Some(0x20_0000..0x20_2000));
        assert_eq!(region(0x3f_ffc0..=0x3f_ffff), None);
    }
}
