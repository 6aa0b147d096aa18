mod backends;
mod embedded;
mod questions;
mod storage;
