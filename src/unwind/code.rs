//! What the unwinder knows about one module. Each answer is computed once, for all processes that map the module.

use super::rule::Rule;
use super::tables::Tables;
use crate::recording::ModuleId;
use crate::symbols::ElfImage;
use crate::sys::ElfAddress;
use crate::sys::code::jumps_out;
use crate::sys::frame_size::{FrameSize, frame_size};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// Functions longer than this are not decoded.
const FUNCTION_LIMIT: u64 = 1 << 20;

pub struct ModuleUnwindInfo {
    pub id: ModuleId,
    pub image: Arc<ElfImage>,
    tables: Tables,
    rules: Memo<Option<Arc<Rule>>>,
    frame_sizes: Memo<FrameSize>,
    exits: Memo<Arc<[ElfAddress]>>,
}

struct Memo<T>(Mutex<FxHashMap<ElfAddress, T>>);

impl<T: Clone> Memo<T> {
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
        Self { id, tables: Tables::of(&image), image, rules: Memo::new(), frame_sizes: Memo::new(), exits: Memo::new() }
    }

    pub(super) fn rule_at(&self, address: ElfAddress) -> Option<Arc<Rule>> {
        self.rules.get(address, || self.tables.rule_at(&self.image, address).map(Arc::new))
    }

    /// `at` must be the first byte of an instruction.
    pub(super) fn frame_size(&self, function: &Range<ElfAddress>, at: ElfAddress) -> FrameSize {
        self.frame_sizes.get(at, || frame_size(self.body(function), function.start, at))
    }

    /// Returns the addresses outside the function at `start` to which it can jump without a call.
    pub(super) fn exits(&self, start: ElfAddress) -> Arc<[ElfAddress]> {
        self.exits.get(start, || match self.rule_at(start) {
            Some(rule) => jumps_out(self.body(&rule.function), rule.function.start).collect(),
            None => Arc::default(),
        })
    }

    fn body(&self, function: &Range<ElfAddress>) -> &[u8] {
        let length = function.end.0.saturating_sub(function.start.0);
        if length > FUNCTION_LIMIT { &[] } else { self.image.loaded(function.start, length as usize) }
    }
}
