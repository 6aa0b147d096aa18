//! Masks secrets and personal data in text that producers wrote.
