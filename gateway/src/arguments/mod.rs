//! From what a model sent to typed arguments: one [`Shape`] gives the published schema, the normalising and the errors.

mod cap;
mod filters;
mod normalise;
mod shape;
mod shared;
mod time;

pub use cap::Cap;
use exhibit_proto::Failure;
pub use filters::{Filters, LabelFilters};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub(crate) use shape::Shape;
pub use shared::Shared;
pub use time::{Time, window};

/// The last step, after normalising. Only a type's own `Deserialize` can still object.
pub(crate) fn typed<T: DeserializeOwned>(arguments: Value) -> Result<T, Failure> {
    // Tracking the path allocates for every key, so it is done only to explain a failure.
    T::deserialize(&arguments)
        .or_else(|_| serde_path_to_error::deserialize(&arguments))
        .map_err(|error| Failure::invalid_arguments(format!("`{}`: {}.", error.path(), error.inner())))
}
