//! The user's settings: what to test (`choices`), how to run a batch (`batch_options`), where the
//! files are (`environment`), and the config file that holds the defaults (`config`).

pub mod batch_options;
pub mod choices;
pub mod config;
pub mod environment;
pub mod partition;
