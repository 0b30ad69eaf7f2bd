//! The version that both JSON reports begin with.

#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(inline, extend("const" = 1))]
pub struct SchemaVersion(u32);

impl SchemaVersion {
    pub const CURRENT: Self = Self(1);
}
