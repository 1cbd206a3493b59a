//! The formats of what was done, sent and logged.
