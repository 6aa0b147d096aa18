//! Finds the lines that explain a failed CI log.
