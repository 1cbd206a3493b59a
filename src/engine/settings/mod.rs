//! What the user can choose, and the config file that holds their defaults.

pub mod batch_options;
pub mod choices;
pub mod config;
pub mod environment;
