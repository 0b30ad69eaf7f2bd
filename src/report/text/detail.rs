//! How much each part of the summary may show. A small screen gets less.

/// `cuts` counts the steps by which the summary has been shortened, from zero to [`Self::MOST_CUTS`].
#[derive(Clone, Copy)]
pub struct SummaryShorteningLevel {
    pub cuts: usize,
}

impl SummaryShorteningLevel {
    pub const MOST_CUTS: usize = 17;

    pub fn flame_lines(self) -> usize {
        [14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 5, 4, 3, 3].get(self.cuts).copied().unwrap_or(0)
    }

    /// The table of the ledger repeats much of what the findings say, so it is the first part to go.
    pub fn has_ledger(self) -> bool {
        self.cuts < 10
    }

    pub fn table_rows(self) -> usize {
        [6, 5, 4].get(self.cuts / 3).copied().unwrap_or(3)
    }

    pub fn kernel_rows(self) -> usize {
        [5, 4, 3, 2, 2].get(self.cuts / 3).copied().unwrap_or(0)
    }

    pub fn places(self) -> usize {
        [4, 3, 2, 1][self.cuts.saturating_sub(14)]
    }

    /// Whether the evidence and all remedies are shown.
    pub fn is_wordy(self) -> bool {
        self.cuts < 13
    }
}
