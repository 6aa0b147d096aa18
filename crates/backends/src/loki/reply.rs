//! Loki's JSON.

use std::{borrow::Cow, fmt};

use exhibit_proto::{Gap, Reason};
use exhibit_telemetry::Attributes;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};

use crate::grafana_api::Numeral;

#[derive(Deserialize)]
pub struct Reply<T> {
    #[serde(rename = "status")]
    _status: Success,
    pub data: T,
    #[serde(default)]
    warnings: Vec<IgnoredAny>,
}

/// Label names or values. Loki leaves out `data` when there are none.
pub type Names = Reply<Option<Vec<String>>>;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Success {
    Success,
}

impl<T> Reply<T> {
    pub fn gap(&self) -> Option<Gap> {
        let detail = "Loki warned that its answer is partial. Narrow the window or name a service.";
        (!self.warnings.is_empty()).then(|| Gap::new(Reason::PartialResponse, detail))
    }
}

#[derive(Deserialize)]
pub struct Results<T> {
    pub result: Vec<T>,
}

#[derive(Deserialize)]
pub struct Stream {
    pub stream: Labels,
    pub values: Vec<Entry>,
}

/// Time, line and metadata.
#[derive(Deserialize)]
pub struct Entry(pub Numeral<i64>, pub String, #[serde(default)] pub Categories);

#[derive(Default, Deserialize)]
pub struct Categories {
    #[serde(default, rename = "structuredMetadata")]
    pub metadata: Labels,
}

#[derive(Deserialize)]
pub struct Sample {
    pub metric: Labels,
    pub value: (IgnoredAny, Numeral<u64>),
}

#[derive(Default)]
pub struct Labels(pub Attributes);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Attributes::with_capacity(8, 192)))
    }
}

impl<'de> Visitor<'de> for Labels {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("labels")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((Text(key), Text(value))) = map.next_entry()? {
            self.0.push(&key, &value);
        }
        Ok(self)
    }
}
