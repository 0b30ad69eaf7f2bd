//! The JSON and folded reports. Every JSON report that a test reads is checked against the schema and the wall time.

use serde::Deserialize;
use serde_json::Value;
use std::sync::LazyLock;

static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
    jsonschema::validator_for(&serde_json::from_str(include_str!("../../../docs/report.schema.json")).unwrap()).unwrap()
});

#[derive(Debug, Deserialize)]
pub struct Report {
    pub runs: Vec<Run>,
    pub slowdown: Option<Slowdown>,
    pub findings: Vec<Finding>,
    pub notes: Vec<Note>,
    pub filter: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Run {
    pub id: String,
    pub progress_units: Option<usize>,
    pub name: String,
    pub wall_s: f64,
    pub cut: bool,
    pub overhead: f64,
    pub sampler: String,
    pub lost_samples: u64,
    pub exit: Value,
    pub stacks: Stacks,
    pub ledger: Vec<Row>,
    pub kernels: Vec<Kernel>,
}

#[derive(Debug, Deserialize)]
pub struct Stacks {
    pub taken: u64,
    pub complete: u64,
}

#[derive(Debug, Deserialize)]
pub struct Row {
    pub path: String,
    pub cost: String,
    pub seconds: f64,
}

#[derive(Debug, Deserialize)]
pub struct Kernel {
    pub name: String,
}

#[derive(Debug, Deserialize)]
pub struct Slowdown {
    pub ratio: f64,
    pub basis: String,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    pub id: String,
    pub seconds: f64,
    pub r#where: Option<String>,
    pub places: Vec<Place>,
    pub remedies: Vec<Remedy>,
}

#[derive(Debug, Deserialize)]
pub struct Remedy {
    pub action: String,
    pub speedup: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct Place {
    pub kernel: Option<String>,
    pub seconds: f64,
}

#[derive(Debug, Deserialize)]
pub struct Note {
    pub id: String,
}

impl Report {
    pub fn parse(text: &str) -> Self {
        let json = serde_json::from_str(text).unwrap();
        SCHEMA.validate(&json).unwrap();
        let report: Self = serde_json::from_value(json).unwrap();
        for run in &report.runs {
            let sum: f64 = run.ledger.iter().map(|row| row.seconds).sum();
            assert!(
                (sum - run.wall_s).abs() < 1e-5 || report.filter.is_some(),
                "the rows do not sum to the wall time: {run:?}"
            );
        }
        report
    }

    pub fn last_run(&self) -> &Run {
        self.runs.last().unwrap()
    }

    /// Leaves out `cpu-contention`, which any run may get on a busy machine.
    pub fn finding_ids(&self) -> Vec<&str> {
        self.findings.iter().map(|finding| &*finding.id).filter(|&id| id != "cpu-contention").collect()
    }

    #[track_caller]
    pub fn finding(&self, id: &str) -> &Finding {
        self.findings.iter().find(|finding| finding.id == id).unwrap_or_else(|| panic!("no finding {id} in {self:#?}"))
    }

    pub fn has_note(&self, id: &str) -> bool {
        self.notes.iter().any(|note| note.id == id)
    }
}

impl Run {
    pub fn cost(&self, cost: &str) -> f64 {
        self.ledger.iter().filter(|row| row.cost == cost).map(|row| row.seconds).sum()
    }

    #[track_caller]
    pub fn assert_stacks_complete(&self) {
        assert!(self.stacks.taken >= 10 && self.stacks.complete * 100 >= self.stacks.taken * 99, "{self:?}");
    }
}

impl Finding {
    pub fn share_of(&self, kernel: &str) -> f64 {
        let places = self.places.iter().filter(|place| place.kernel.as_deref() == Some(kernel));
        places.map(|place| place.seconds / self.seconds).sum()
    }
}

/// Each stack as `;root;…;leaf;`, with its seconds.
#[derive(Debug)]
pub struct Folded(pub Vec<(String, f64)>);

impl Folded {
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
        Self(lines.map(|(stack, weight)| (format!(";{stack};"), weight.parse::<u64>().unwrap() as f64 / 1e6)).collect())
    }

    pub fn seconds_in(&self, part: &str) -> f64 {
        self.0.iter().filter(|(stack, _)| stack.contains(part)).map(|(_, seconds)| seconds).sum()
    }

    /// Asserts that some stacks hold `part`, and that all of those hold `whole`.
    #[track_caller]
    pub fn assert_always_within(&self, part: &str, whole: &str) {
        assert!(self.seconds_in(part) > 0.0, "no stack holds {part}: {self:#?}");
        for (stack, _) in self.0.iter().filter(|(stack, _)| stack.contains(part)) {
            assert!(stack.contains(whole), "{whole} is not in {stack}");
        }
    }
}
