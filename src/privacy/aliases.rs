//! Numbered names in the place of the user's. The same name always gets the same number.

use rustc_hash::FxHashMap;

pub struct NumberedAliases {
    kind: &'static str,
    numbers: FxHashMap<String, usize>,
}

impl NumberedAliases {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, numbers: FxHashMap::default() }
    }

    pub fn number(&mut self, name: &str) -> usize {
        let next = self.numbers.len() + 1;
        *self.numbers.entry(name.into()).or_insert(next)
    }

    pub fn give(&mut self, name: &str) -> String {
        let number = self.number(name);
        format!("{}_{number}", self.kind)
    }

    pub fn known(&self, name: &str) -> Option<String> {
        self.numbers.get(name).map(|number| format!("{}_{number}", self.kind))
    }
}
