//! How much each part of the summary may show. A small screen gets less.

/// `cuts` counts the steps by which the summary has been shortened, from zero to [`Self::MOST_CUTS`].
#[derive(Clone, Copy)]
pub struct DetailLevel {
    pub cuts: usize,
}

impl DetailLevel {
    pub const MOST_CUTS: usize = 14;

    pub fn flame_lines(self) -> usize {
        14 - self.cuts
    }

    pub fn table_rows(self) -> usize {
        [6, 5, 4, 3, 3][self.cuts / 3]
    }

    pub fn places(self) -> usize {
        [4, 4, 4, 2][self.cuts / 4]
    }

    /// Whether the evidence and all remedies are shown.
    pub fn is_wordy(self) -> bool {
        self.cuts < 9
    }
}
