//! Carries out what a user asks for. The command line and the dashboard both call it.

pub mod doctor;
pub mod events;
pub mod explore;
pub mod jobs;
pub mod rules;
pub mod runner;
pub mod settings;
