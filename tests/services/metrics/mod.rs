mod confinement;
mod data_sets;
mod no_config;
mod parity;
mod span_metrics;
