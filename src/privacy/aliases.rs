//! Numbered names in the place of the user's. The same name always gets the same number.

use indexmap::IndexSet;

pub struct NumberedAliases {
    kind: &'static str,
    names: IndexSet<String>,
}

impl NumberedAliases {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, names: IndexSet::new() }
    }

    pub fn number(&mut self, name: &str) -> usize {
        self.names.insert_full(name.into()).0 + 1
    }

    pub fn give(&mut self, name: &str) -> String {
        let number = self.number(name);
        format!("{}_{number}", self.kind)
    }

    pub fn known(&self, name: &str) -> Option<String> {
        self.names.get_index_of(name).map(|index| format!("{}_{}", self.kind, index + 1))
    }
}
