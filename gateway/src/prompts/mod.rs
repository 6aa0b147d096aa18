//! The prompts: a file each, and a line in [`PROMPTS`].

mod governance_check;
mod investigate_service;

use std::sync::LazyLock;

use crate::catalogue::{PromptEntry, prompt};

#[rustfmt::skip]
pub(crate) static PROMPTS: LazyLock<Vec<PromptEntry>> = LazyLock::new(|| vec![
    prompt::<investigate_service::InvestigateService>(),
    prompt::<governance_check::GovernanceCheck>(),
]);
