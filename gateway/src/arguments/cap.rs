//! An optional bound, such as `max_rows`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

/// At least 1, and `DEFAULT` when left out. The worker lowers it to its ceiling.
#[derive(Clone, Copy, Debug)]
pub struct Cap<const DEFAULT: u32>(pub u32);

impl<'de, const DEFAULT: u32> Deserialize<'de> for Cap<DEFAULT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(deserializer)?.unwrap_or(DEFAULT)))
    }
}

impl<const DEFAULT: u32> JsonSchema for Cap<DEFAULT> {
    fn schema_name() -> Cow<'static, str> {
        format!("Cap{DEFAULT}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "format": "cap", "default": DEFAULT})
    }
}
