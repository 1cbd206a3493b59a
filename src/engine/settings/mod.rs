//! What the user can choose, and the config file that holds their defaults.

pub mod choices;
pub mod config;
