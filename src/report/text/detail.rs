//! How much each part of the text may show. A small screen gets less.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextLength {
    OneScreen,
    /// With the ledger, all evidence and the GPU's table, however long that is.
    Full,
}

#[derive(Clone, Copy)]
pub struct TextDetail {
    pub flame_lines: usize,
    /// The most rows of places under the first finding, and under each later one.
    pub places: usize,
    pub later_places: usize,
    pub table_rows: usize,
    pub has_ledger: bool,
    pub has_gpu_table: bool,
    pub has_all_evidence: bool,
    pub has_all_remedies: bool,
    /// The sentences with the causes that are no findings, and the empty lines between the parts.
    pub is_roomy: bool,
}

impl TextDetail {
    pub const FULL: Self = Self {
        flame_lines: 24,
        places: 8,
        later_places: 8,
        table_rows: 12,
        has_ledger: true,
        has_gpu_table: true,
        has_all_evidence: true,
        has_all_remedies: true,
        is_roomy: true,
    };

    /// Each step gives up what a reader misses least. Beside a run alone the findings account for all the added time, so the
    /// ledger and the GPU's table are left to the full report.
    pub fn longest_first(length: TextLength, has_run_alone: bool) -> Vec<Self> {
        const STEPS: [fn(&mut TextDetail); 18] = [
            |detail| detail.has_ledger = false,
            |detail| detail.later_places = 2,
            |detail| detail.flame_lines = 15,
            |detail| detail.table_rows = 4,
            |detail| detail.later_places = 1,
            |detail| detail.flame_lines = 12,
            |detail| detail.places = 3,
            |detail| detail.flame_lines = 10,
            |detail| detail.table_rows = 3,
            |detail| detail.places = 2,
            |detail| detail.flame_lines = 8,
            |detail| detail.has_all_remedies = false,
            |detail| detail.has_gpu_table = false,
            |detail| detail.flame_lines = 6,
            |detail| detail.is_roomy = false,
            |detail| detail.flame_lines = 3,
            |detail| detail.places = 1,
            |detail| detail.flame_lines = 0,
        ];
        if length == TextLength::Full {
            return vec![Self::FULL];
        }
        let mut detail = Self {
            flame_lines: 18,
            places: 4,
            later_places: 3,
            table_rows: 6,
            has_ledger: !has_run_alone,
            has_gpu_table: !has_run_alone,
            has_all_evidence: false,
            has_all_remedies: true,
            is_roomy: true,
        };
        let mut all = vec![detail];
        for step in STEPS {
            step(&mut detail);
            all.push(detail);
        }
        all
    }
}
