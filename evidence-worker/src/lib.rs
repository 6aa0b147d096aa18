//! The evidence worker: what is true?.
