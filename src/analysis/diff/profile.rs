//! What two runs are compared by.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::judge::timeline::RunTimelineRow;
use crate::analysis::judge::{JudgeOptions, increment_count, judge};
use crate::base::error::{Result, UserError};
use crate::format::record::json::BorrowedJson;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, for_each_file_line};
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{ModelUsage, UsageMeasure};
use crate::format::scenario::{GapsAndMappings, ScenarioEntry};
use crate::store::fingerprint::RunFingerprint;
use crate::store::meta::RunMeta;
use crate::store::verdict::{Verdict, VerdictOutcome};
use crate::store::{self, RunEvidence, SavedRun};
use strum::IntoEnumIterator;

/// What differs from one run to the next whatever Beacon does: times, and ids of any shape.
static NOISE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        (?<time> \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d [\d.]* (?: Z | [+-]\d\d:\d\d ) )
      | \b [0-9a-f]{8} (?: -[0-9a-f]{4} ){3} -[0-9a-f]{12} \b | \b [0-9a-f]{16,} \b | \b [a-z]{3,8} _ [0-9A-Za-z]{22,} \b";
    Regex::new(pattern).ok()
});

/// Durations, counters and Beacon's own version differ too, and the amounts of a metric by when it was exported.
fn is_noise(path: &str, event: &LoggedEvent<'_>) -> bool {
    let is_amount = path == "raw.metric_value" || path.starts_with("gen_ai.usage.");
    path.ends_with("_ms")
        || path.ends_with("sequence")
        || path == "endpoint.agent_version"
        || (is_amount
            && event.channel() == crate::format::record::logged::LoggedEventChannel::Metrics)
}

pub type CountsByName = BTreeMap<String, u64>;

/// Stands for every action, in a run that has only a fingerprint's totals.
pub const ANY_ACTION: &str = "any event";

/// All that is compared of one run.
pub struct RunDiffProfile {
    pub dir: PathBuf,
    pub meta: RunMeta,
    pub outcome: VerdictOutcome,
    pub verdict: Option<Verdict>,
    pub actions: CountsByName,
    pub harnesses: CountsByName,
    /// By action, how many events have each field.
    pub fields: BTreeMap<String, CountsByName>,
    /// How many events have each of the fields that a fingerprint tracks.
    pub tracked: CountsByName,
    pub has_log: bool,
    /// By what an event reports (its message and tool), the actions that it was given.
    pub labels: BTreeMap<String, CountsByName>,
    pub rules_fired: Option<Vec<String>>,
    pub rows: Vec<RunTimelineRow>,
    /// By action and field, how many events hold each value.
    pub values: BTreeMap<(String, String), CountsByName>,
    /// By action.
    pub usage: BTreeMap<String, ModelUsage>,
}

impl RunDiffProfile {
    pub fn read(path: &Path) -> Result<Self> {
        let run = SavedRun::open(path)?;
        let (verdict, fingerprint) = (
            run.read_verdict()?,
            run.read_json::<RunFingerprint>(store::FINGERPRINT)?,
        );
        let outcome = verdict
            .as_ref()
            .map(|verdict| verdict.outcome)
            .or(fingerprint.as_ref().map(|saved| saved.outcome));
        let unjudged = || {
            UserError::new(format!("{} has no verdict", path.display()))
                .with_fix("judge it with `beacon-sandbox verify`")
        };
        let evidence = RunEvidence::read(&run)?;
        let mut profile = Self {
            dir: path.to_owned(),
            meta: run.meta.clone(),
            outcome: outcome.ok_or_else(unjudged)?,
            verdict,
            actions: CountsByName::new(),
            harnesses: CountsByName::new(),
            fields: BTreeMap::new(),
            tracked: fingerprint
                .as_ref()
                .and_then(|saved| saved.populated_fields.clone())
                .unwrap_or_default(),
            has_log: run.has_file(store::LOG),
            labels: BTreeMap::new(),
            rules_fired: evidence.rules_fired.clone(),
            rows: rows(&run, &evidence)?,
            values: BTreeMap::new(),
            usage: BTreeMap::new(),
        };
        if profile.has_log {
            for_each_file_line(&run.file_path(store::LOG), MAX_LOG_LINE_BYTES, |line| {
                LoggedEvent::parse(&line.text)
                    .iter()
                    .for_each(|event| profile.add(event))
            })?;
        } else if let Some(saved) = fingerprint {
            (profile.actions, profile.harnesses) = (
                saved.actions.unwrap_or_default(),
                saved.harnesses.unwrap_or_default(),
            );
        }
        Ok(profile)
    }

    fn add(&mut self, event: &LoggedEvent<'_>) {
        let action = event.action();
        increment_count(&mut self.actions, action);
        increment_count(&mut self.harnesses, event.harness());
        increment_count(
            self.labels
                .entry(format!(
                    "{} {}",
                    event.text("message"),
                    event.text("tool.name")
                ))
                .or_default(),
            action,
        );
        let fields = self.fields.entry(action.to_owned()).or_default();
        count_leaves(&event.fields, &mut String::new(), fields);
        // What is inside is the agent's, and changes with its version.
        if event.is_populated("raw") {
            increment_count(fields, "raw");
        }
        self.add_values(event, &event.fields, "");
        self.add_values(event, event.raw(), "raw");
        let used = ModelUsage::from_fn(|measure: UsageMeasure| {
            event.get_path(measure.log_field())?.as_f64()
        });
        if UsageMeasure::iter().any(|measure| used.get(measure).is_some()) {
            let total = self.usage.entry(action.to_owned()).or_default();
            *total = [*total, used].into_iter().sum();
        }
    }

    fn add_values(&mut self, event: &LoggedEvent<'_>, object: &BorrowedJson<'_>, parent: &str) {
        for (key, member) in object.members() {
            let path = if parent.is_empty() {
                key.to_string()
            } else {
                format!("{parent}.{key}")
            };
            if matches!(member, BorrowedJson::Object(_)) {
                self.add_values(event, member, &path);
            } else if member.is_populated() && !is_noise(&path, event) {
                let value = self.without_noise(&member.to_text());
                increment_count(
                    self.values
                        .entry((event.action().to_owned(), path))
                        .or_default(),
                    &value,
                );
            }
        }
    }

    /// The text with a placeholder for the canary, and for each time and id.
    pub fn without_noise(&self, text: &str) -> String {
        let text = self.meta.run.canary.as_ref().map_or_else(
            || text.to_owned(),
            |canary| text.replace(canary, "{{canary}}"),
        );
        let placeholder = |found: &regex::Captures<'_>| {
            if found.name("time").is_some() {
                "{{time}}"
            } else {
                "{{id}}"
            }
        };
        NOISE.as_ref().map_or_else(
            || text.clone(),
            |noise| noise.replace_all(&text, placeholder).into_owned(),
        )
    }

    /// Whether an event that is missing from it says anything about Beacon.
    pub fn is_conclusive(&self) -> bool {
        matches!(self.outcome, VerdictOutcome::Pass | VerdictOutcome::Fail)
    }
}

fn count_leaves(value: &BorrowedJson<'_>, path: &mut String, counts: &mut CountsByName) {
    for (key, member) in value.members() {
        let length = path.len();
        path.extend([if length == 0 { "" } else { "." }, key]);
        match member {
            BorrowedJson::Object(_) => count_leaves(member, path, counts),
            _ if member.is_populated() => increment_count(counts, path),
            _ => {}
        }
        path.truncate(length);
    }
}

/// The run's calls, by its own scenario and with nothing excused.
fn rows(run: &SavedRun, evidence: &RunEvidence) -> Result<Vec<RunTimelineRow>> {
    if !evidence.coverage.sent.is_complete() || evidence.log.is_none() {
        return Ok(Vec::new());
    }
    let scenario = ScenarioEntry::read_or_first_error(&run.file_path(store::SCENARIO))
        .map(|entry| entry.scenario)
        .unwrap_or_default();
    Ok(judge(
        evidence,
        &scenario,
        &GapsAndMappings::default(),
        &JudgeOptions::default(),
    )?
    .timeline
    .rows)
}
