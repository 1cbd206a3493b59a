//! Tests [`super::matching`] with the real field checks, on the logs of saved runs of a real
//! Beacon.
//!
//! Matching decides which *source* each event reports, such as a telemetry record or a step that a
//! hook should log. Each source has a *slot*, which collects its events.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::Value;

use super::did_to_logged::HookEventChecker;
use super::matching_tests::seeded;
use super::sent_sources::link_sent_records;
use super::sent_to_logged::CollectorEventChecker;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::options::JudgeOptions;
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::scenario::known_gaps::shipped_gaps;
use crate::format::scenario::{GapsAndMappings, JudgeRule, Scenario};
use crate::store::{LOG, RunEvidence, SavedRun};

/// The runs that the tests use. Between them they have events of Beacon's collector, of hooks that
/// the agent calls itself and of hooks that a plugin calls. They also have redacted text, and runs
/// with and without recorded hook calls.
const RUN_NAMES: [&str; 4] = ["mixed", "system-install", "redaction", "opencode"];

/// A passing run from `tests/fixtures/runs`, whose log a test may change.
struct MatchingFixture {
    evidence: RunEvidence,
    scenario: Scenario,
    /// The known gaps that ship with this tool, which are documented faults that do not fail a run.
    gaps: GapsAndMappings,
    log: Vec<String>,
}

/// How the events of one log were matched.
struct FixtureMatches {
    /// The log lines matched to each slot, counted from 0. The collector's slots come before the
    /// hooks'.
    lines_by_slot: Vec<Vec<usize>>,
    invented_count: usize,
    /// Whether any event was invented, repeated or had a wrong field that no gap excuses.
    has_failures: bool,
}

impl FixtureMatches {
    /// Returns how many slots have each number of events, leaving out the empty slots. For example,
    /// `{1: 9, 2: 1}` means that nine slots have one event and one slot has two.
    fn slot_counts(&self) -> BTreeMap<usize, usize> {
        let mut counts = BTreeMap::new();
        for lines in self.lines_by_slot.iter().filter(|lines| !lines.is_empty()) {
            *counts.entry(lines.len()).or_default() += 1;
        }
        counts
    }

    fn slot_of(&self, line: usize) -> Option<usize> {
        let mut slots = self.lines_by_slot.iter();
        slots.position(|lines| lines.contains(&line))
    }
}

impl MatchingFixture {
    fn load(name: &str) -> Self {
        let runs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/runs");
        let run = SavedRun::open(&runs.join(name)).unwrap();
        let read = |file| std::fs::read_to_string(run.file_path(file)).unwrap();
        Self {
            evidence: RunEvidence::read(&run).unwrap(),
            scenario: Scenario::parse(Path::new("scenario.yaml"), &read("scenario.yaml")).unwrap(),
            gaps: GapsAndMappings {
                gaps: shipped_gaps().map(|(gap, _)| gap).collect(),
                ..GapsAndMappings::default()
            },
            log: read(LOG).lines().map(str::to_owned).collect(),
        }
    }

    /// Matches the events of a log to the run's sources. Neither order nor presence is checked.
    fn match_log(&self, log: &[String]) -> FixtureMatches {
        let options = JudgeOptions::default();
        let context = JudgeContext::new(&self.evidence, &self.scenario, &self.gaps, &options);
        let mut ledger = ComparisonLedger::new(&context);
        let sources = link_sent_records(&context);
        let mut collector = CollectorEventChecker::new(&context, &sources);
        let mut hooks = HookEventChecker::new(&context, &sources);

        for (line, text) in log.iter().enumerate() {
            let event = LoggedEvent::parse(text).unwrap();
            if event.channel() == LoggedEventChannel::Direct {
                hooks.observe_event(line, &event, &mut ledger);
            } else {
                collector.observe_event(line, &event, &mut ledger);
            }
        }

        let mut lines_by_slot = Vec::new();
        for matcher in [&mut collector.matcher, &mut hooks.matcher] {
            matcher.confirm_reservations(&mut ledger);
            matcher.match_deferred_events(&mut ledger);
            lines_by_slot.extend(matcher.slots().iter().map(|slot| slot.logged_lines.clone()));
        }
        FixtureMatches {
            lines_by_slot,
            invented_count: ledger.failure_count(JudgeRule::Invented),
            has_failures: ledger.has_failures(),
        }
    }
}

#[test]
fn a_real_log_matches_one_to_one_in_any_order() {
    for name in RUN_NAMES {
        let fixture = MatchingFixture::load(name);
        let lines: Vec<usize> = (0..fixture.log.len()).collect();
        proptest!(seeded(5), |(order in Just(lines).prop_shuffle())| {
            let log: Vec<String> = order.iter().map(|line| fixture.log[*line].clone()).collect();
            let matches = fixture.match_log(&log);
            prop_assert_eq!(matches.slot_counts(), BTreeMap::from([(1, log.len())]), "{}", name);
            prop_assert!(!matches.has_failures, "{name}");
        });
    }
}

#[test]
fn a_repeated_real_event_is_a_duplicate() {
    for name in RUN_NAMES {
        let fixture = MatchingFixture::load(name);
        proptest!(seeded(5), |(repeated in any::<Index>(), place in any::<Index>())| {
            let mut log = fixture.log.clone();
            log.insert(place.index(log.len() + 1), repeated.get(&fixture.log).clone());
            let matches = fixture.match_log(&log);
            let expected_counts = BTreeMap::from([(1, fixture.log.len() - 1), (2, 1)]);
            prop_assert_eq!(matches.slot_counts(), expected_counts, "{}", name);
            prop_assert_eq!(matches.invented_count, 0);
            prop_assert!(matches.has_failures, "{name}");
        });
    }
}

#[test]
fn the_id_of_a_real_event_beats_its_similarity_to_another_record() {
    let fixture = MatchingFixture::load("mixed");
    let mut events: Vec<Value> = fixture
        .log
        .iter()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let command_lines: Vec<usize> = (0..events.len())
        .filter(|line| events[*line]["event"]["action"] == "command.executed")
        .collect();
    let first = command_lines[0];
    let second = command_lines[1];
    let original = fixture.match_log(&fixture.log);

    // The first event keeps all of its content, and gets the attributes that identify the second.
    for name in ["session.id", "event.sequence", "event.timestamp"] {
        let value = events[second]["raw"]["attributes"][name].clone();
        events[first]["raw"]["attributes"][name] = value;
    }
    let mut log = fixture.log.clone();
    log[first] = events[first].to_string();

    let matches = fixture.match_log(&log);
    assert_ne!(original.slot_of(first), original.slot_of(second));
    assert_eq!(matches.slot_of(first), original.slot_of(second));
    assert!(matches.has_failures);
}
