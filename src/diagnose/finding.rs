//! What a cause has to say.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub seconds: f64,
    /// How many of those seconds the debugger added, where a run alone was measured.
    #[serde(rename = "added_s")]
    pub added: Option<f64>,
    /// The call site of its largest place.
    #[serde(rename = "where")]
    pub site: Option<String>,
    pub summary: String,
    /// The largest first.
    pub places: Vec<Place>,
    pub evidence: Vec<String>,
    pub remedies: Vec<Remedy>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub kernel: Option<String>,
    /// The CUDA call that was made there.
    pub call: Option<String>,
    #[serde(rename = "where")]
    pub site: Option<String>,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Remedy {
    pub action: String,
    /// `None` until it was measured.
    pub speedup: Option<f64>,
}

impl Finding {
    pub(super) fn because(mut self, evidence: impl Into<Option<String>>) -> Self {
        self.evidence.extend(evidence.into());
        self
    }

    pub(super) fn remedy(mut self, action: impl Into<String>) -> Self {
        self.remedies.push(Remedy { action: action.into(), speedup: None });
        self
    }
}
