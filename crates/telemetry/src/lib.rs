//! Logs, spans and metrics as Exhibit reads them, and the traits of their sources.
