//! The signed Merkle log of what agents were given.
