//! Works out what a run's `before` and `after` steps mean for its log: whether Beacon was told to
//! *sync*, which is to read the agent's session files, and what it was left without on purpose.

use crate::analysis::judge::context::JudgeContext;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase};
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::InstallDamage;

/// The syncs that a run made after its session.
#[derive(Default)]
pub struct SyncSteps {
    /// Whether there was any sync that Beacon had the command for.
    pub has_synced: bool,
    /// The line of the log from which on every event was read from session files.
    first_log_line: Option<usize>,
    /// The damage to the install that lasted through the session.
    lasting_damage: Vec<InstallDamage>,
}

impl SyncSteps {
    pub fn new(context: &JudgeContext<'_>) -> Self {
        let mut steps = Self::default();
        let mut first_lasting_step = 0;
        for (_, command) in context.evidence.commands.iter() {
            match (command.moment, command.kind()) {
                (CommandPhase::After(_), Some(BeaconCommandKind::Sync)) => {
                    steps.has_synced |= !command.is_unknown_to_beacon();
                    steps.first_log_line = steps.first_log_line.or(command.first_log_line);
                }
                (
                    CommandPhase::Before(index),
                    Some(BeaconCommandKind::Install | BeaconCommandKind::Configure),
                ) => first_lasting_step = index + 1,
                _ => {}
            }
        }
        for step in context.scenario.before.iter().skip(first_lasting_step) {
            steps.lasting_damage.extend(step.damage);
        }
        steps
    }

    /// Whether the event on this line was read from session files. An install or a timer may read
    /// them at any time, so an event that says so counts wherever it is.
    pub fn is_synced_event(&self, line: usize, event: &LoggedEvent<'_>) -> bool {
        let follows_sync = self.first_log_line.is_some_and(|first| line >= first);
        event.is_marked_as_synced() || (follows_sync && !event.is_populated("raw.otel_signal"))
    }

    /// Whether the collector was kept from getting any telemetry, with a sync in its place.
    pub fn replaces_telemetry(&self) -> bool {
        self.makes_up_for(InstallDamage::RemoveTelemetry)
            || self.makes_up_for(InstallDamage::StopCollector)
    }

    /// Whether the scenario broke the install in this way, and relies on a sync in its place.
    pub fn makes_up_for(&self, damage: InstallDamage) -> bool {
        self.has_synced && self.lasting_damage.contains(&damage)
    }
}
