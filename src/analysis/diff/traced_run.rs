//! Reads a saved run for a comparison: judges it again to learn the result of every check, and
//! files each logged event under the record that it reports.

use std::collections::BTreeMap;

use crate::analysis::judge::trace::{ComparisonTrace, RecordChecks, RecordId, RecordSubject};
use crate::analysis::judge::{JudgeOptions, NoiseMask, STARTED_CHECK, judge};
use crate::base::error::Result;
use crate::format::record::json::BorrowedJson;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, for_each_file_line};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::scenario::mapping::ACTION_FIELD;
use crate::format::scenario::{GapsAndMappings, Scenario};
use crate::store::verdict::Verdict;
use crate::store::{self, RunEvidence, SavedRun};

/// Stands for a number that differs between any two runs, such as a duration.
const VARYING_NUMBER: &str = "{{number}}";

/// A logged event, reduced to what should be the same in every run of its scenario.
#[derive(Clone, Debug)]
pub struct ComparableEvent {
    /// Each field that has a value, `raw` included, by its dotted path.
    pub fields: BTreeMap<String, String>,
    /// What the judge expected in each field that it checked.
    pub expected: BTreeMap<String, String>,
    /// How many times it holds a secret that must not be logged.
    pub leak_count: usize,
    /// The value that best identifies the event, such as its command. It may be empty.
    pub key_field: String,
}

impl ComparableEvent {
    fn new(event: &LoggedEvent<'_>, mask: &NoiseMask) -> Self {
        let mut comparable = Self {
            fields: BTreeMap::new(),
            expected: BTreeMap::new(),
            leak_count: 0,
            key_field: mask.apply(event.key_field()),
        };
        comparable.add_fields(&event.fields, "", mask);
        comparable.add_fields(event.raw(), "raw.", mask);

        let is_metric = event.channel() == LoggedEventChannel::Metrics;
        for (path, value) in &mut comparable.fields {
            if always_varies(path, is_metric) {
                VARYING_NUMBER.clone_into(value);
            }
        }
        comparable
    }

    fn add_fields(&mut self, object: &BorrowedJson<'_>, prefix: &str, mask: &NoiseMask) {
        for (key, member) in object.members() {
            if matches!(member, BorrowedJson::Object(_)) {
                self.add_fields(member, &format!("{prefix}{key}."), mask);
            } else if member.is_populated() {
                let value = mask.apply(&member.to_text());
                self.fields.insert(format!("{prefix}{key}"), value);
            }
        }
    }

    /// Returns the value of a field, or an empty text if it has none.
    pub fn text(&self, path: &str) -> &str {
        self.fields.get(path).map_or("", String::as_str)
    }
}

/// Whether a field holds a duration, a sequence number, Beacon's own version, or the amount of a
/// metric, which depends on when the agent sent it.
fn always_varies(path: &str, is_metric: bool) -> bool {
    let is_amount = path == "raw.metric_value" || path.starts_with("gen_ai.usage.");
    path.ends_with("_ms")
        || path.ends_with("sequence")
        || path == "endpoint.agent_version"
        || (is_metric && is_amount)
}

/// Everything about one run that a comparison uses.
pub struct TracedRun {
    /// The verdict of judging the run again.
    pub verdict: Verdict,
    pub trace: ComparisonTrace,
    pub events_by_record: BTreeMap<RecordId, Vec<ComparableEvent>>,
    /// The events whose source is unknown, as in a run with no real agent.
    pub unmatched_events: Vec<ComparableEvent>,
}

impl TracedRun {
    /// Judges a run by `scenario`, in which `own_assertions` names those of the tested branch.
    pub fn read(
        run: &SavedRun,
        scenario: &Scenario,
        own_assertions: &[String],
        gaps_and_mappings: &GapsAndMappings,
    ) -> Result<Self> {
        let mut evidence = RunEvidence::read(run)?;
        evidence.meta.run.own_assertions = own_assertions.to_vec();
        let options = JudgeOptions {
            keeps_trace: true,
            ..JudgeOptions::default()
        };
        let judgement = judge(&evidence, scenario, gaps_and_mappings, &options)
            .map_err(|error| error.with_context(run.path.display()))?;

        let mut traced = Self {
            verdict: judgement.verdict,
            trace: judgement.trace,
            events_by_record: BTreeMap::new(),
            unmatched_events: Vec::new(),
        };
        if run.has_file(store::LOG) {
            let mask = NoiseMask::for_run(&run.meta);
            for_each_file_line(&run.file_path(store::LOG), MAX_LOG_LINE_BYTES, |line| {
                if let Ok(event) = LoggedEvent::parse(&line.text) {
                    traced.add_event(line.number, ComparableEvent::new(&event, &mask));
                }
            })?;
        }
        Ok(traced)
    }

    fn add_event(&mut self, line: usize, mut event: ComparableEvent) {
        event.expected = self
            .trace
            .expected_by_log_line
            .remove(&line)
            .unwrap_or_default();
        event.leak_count = self
            .trace
            .leak_counts_by_log_line
            .remove(&line)
            .unwrap_or(0);
        match self.trace.records_by_log_line.get(&line) {
            Some(record) => {
                let events = self.events_by_record.entry(record.clone()).or_default();
                events.push(event);
            }
            None => self.unmatched_events.push(event),
        }
    }

    pub fn checks_of(&self, record: &RecordId) -> Option<&RecordChecks> {
        self.trace.checks_by_record.get(record)
    }

    /// Returns the action of a record's first event, if it has one.
    pub fn action_of(&self, record: &RecordId) -> Option<&str> {
        Some(
            self.events_by_record
                .get(record)?
                .first()?
                .text(ACTION_FIELD),
        )
    }

    pub fn all_events(&self) -> impl Iterator<Item = &ComparableEvent> {
        let matched = self.events_by_record.values().flatten();
        matched.chain(&self.unmatched_events)
    }

    /// Returns the events of every stage of one subject, such as the decision and the result of a call.
    pub fn events_about(&self, subject: &RecordSubject) -> Vec<&ComparableEvent> {
        let first_possible = RecordId {
            subject: subject.clone(),
            stage: None,
        };
        self.events_by_record
            .range(first_possible..)
            .take_while(|(record, _)| record.subject == *subject)
            .flat_map(|(_, events)| events)
            .collect()
    }

    /// Whether Beacon started, so that the run has a log to check.
    pub fn has_beacon_started(&self) -> bool {
        let mut findings = self.verdict.findings.iter();
        !findings.any(|finding| finding.check == STARTED_CHECK)
    }
}
