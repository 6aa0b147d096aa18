//! The configuration file: its types, defaults and checks.
