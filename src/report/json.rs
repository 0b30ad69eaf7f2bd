//! The JSON reports. Their field names are a contract, and their schemas in docs/ are generated from the types.

use super::diff_summary::DiffSummary;
use super::escape::json_for_terminal;
use super::summary::Summary;
use crate::analysis::Analysis;
use crate::analysis::diff::RecordingDiff;

pub fn json(analysis: &Analysis) -> serde_json::Result<String> {
    json_for_terminal(&Summary::of(analysis, analysis.subject()))
}

pub fn diff_json(diff: &RecordingDiff) -> serde_json::Result<String> {
    json_for_terminal(&DiffSummary::of(diff))
}

#[cfg(test)]
mod tests {
    use super::*;
    use schemars::JsonSchema;
    use schemars::generate::SchemaSettings;
    use serde_json::Value;

    /// A doc comment is wrapped, and a description is not.
    fn unwrap_descriptions(schema: &mut schemars::Schema) {
        if let Some(Value::String(description)) = schema.get_mut("description") {
            *description = description.replace('\n', " ");
        }
    }

    fn assert_documented<T: JsonSchema>(path: &str) {
        let unwrap = schemars::transform::RecursiveTransform(unwrap_descriptions);
        let settings = SchemaSettings::draft2020_12().for_serialize().with_transform(unwrap);
        let schema = format!("{:#}\n", settings.into_generator().into_root_schema_for::<T>().as_value());
        if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            std::fs::write(path, &schema).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == schema,
            "run this test with INSTA_UPDATE=always to rewrite {path}"
        );
    }

    #[test]
    fn the_documented_schemas_are_those_of_the_types() {
        assert_documented::<Summary>("docs/report.schema.json");
        assert_documented::<DiffSummary>("docs/diff.schema.json");
    }
}
