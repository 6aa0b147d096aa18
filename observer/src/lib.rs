//! The CI observer: what changed?.
