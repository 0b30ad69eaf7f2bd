//! What the unwinder knows about one module. Each answer is computed once, for all processes that map the module.

use super::rule::UnwindRule;
use super::tables::UnwindTables;
use crate::arch::ElfAddress;
use crate::arch::argument_flow::{ArgumentHeldByRegister, arguments_at_call};
use crate::arch::code::jumps_out;
use crate::arch::frame_size::{StackFrameSize, frame_size};
use crate::recording::ModuleId;
use crate::symbols::ElfImage;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// Functions longer than this are not decoded.
const FUNCTION_SIZE_LIMIT: u64 = 1 << 20;

pub struct ModuleUnwindInfo {
    pub id: ModuleId,
    pub image: Arc<ElfImage>,
    tables: UnwindTables,
    rules: PerAddressCache<Option<Arc<UnwindRule>>>,
    frame_sizes: PerAddressCache<StackFrameSize>,
    jump_targets: PerAddressCache<Arc<[ElfAddress]>>,
    arguments: PerAddressCache<Option<ArgumentHeldByRegister>>,
}

struct PerAddressCache<T>(Mutex<FxHashMap<ElfAddress, T>>);

impl<T: Clone> PerAddressCache<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    /// Computes a missing value without holding the lock, so that a page fault in one thread stalls no other thread.
    fn get(&self, address: ElfAddress, compute: impl FnOnce() -> T) -> T {
        let known = self.0.lock().get(&address).cloned();
        known.unwrap_or_else(|| {
            let value = compute();
            self.0.lock().insert(address, value.clone());
            value
        })
    }
}

impl ModuleUnwindInfo {
    pub fn new(id: ModuleId, image: Arc<ElfImage>) -> Self {
        Self {
            id,
            tables: UnwindTables::of(&image),
            image,
            rules: PerAddressCache::new(),
            frame_sizes: PerAddressCache::new(),
            jump_targets: PerAddressCache::new(),
            arguments: PerAddressCache::new(),
        }
    }

    pub(super) fn rule_at(&self, address: ElfAddress) -> Option<Arc<UnwindRule>> {
        self.rules.get(address, || self.tables.rule_at(&self.image, address).map(Arc::new))
    }

    /// `at` must be the first byte of an instruction.
    pub(super) fn frame_size(&self, function: &Range<ElfAddress>, at: ElfAddress) -> StackFrameSize {
        self.frame_sizes.get(at, || frame_size(self.function_bytes(function), function.start, at))
    }

    /// Returns where a function has its arguments when it makes the call whose last byte is at `call`.
    pub(super) fn arguments_at_call(&self, call: ElfAddress) -> Option<ArgumentHeldByRegister> {
        self.arguments.get(call, || {
            let function = &self.rule_at(call)?.function;
            arguments_at_call(self.function_bytes(function), function.start, call.offset(1))
        })
    }

    /// Returns the addresses outside the function at `start` to which it can jump without a call.
    pub(super) fn jump_targets(&self, start: ElfAddress) -> Arc<[ElfAddress]> {
        self.jump_targets.get(start, || match self.rule_at(start) {
            Some(rule) => jumps_out(self.function_bytes(&rule.function), rule.function.start).collect(),
            None => Arc::default(),
        })
    }

    /// Returns the start of the function at `start`, and those of the parts that the compiler has split off from it. A
    /// function jumps into the middle of such a part, whereas a tail call jumps to a start.
    pub fn parts_of(&self, start: ElfAddress) -> Vec<ElfAddress> {
        let part_around = |&target| Some(self.rule_at(target)?.function.start).filter(|&part| part != target);
        let mut parts: Vec<_> = self.jump_targets(start).iter().filter_map(part_around).chain([start]).collect();
        parts.sort_unstable();
        parts.dedup();
        parts
    }

    fn function_bytes(&self, function: &Range<ElfAddress>) -> &[u8] {
        let length = function.end.0.saturating_sub(function.start.0);
        if length > FUNCTION_SIZE_LIMIT { &[] } else { self.image.loaded(function.start, length as usize) }
    }
}
