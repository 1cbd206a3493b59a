//! Reduces a saved run to the counts and values by which it is compared with another run.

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

/// Matches the text that differs between runs whatever Beacon does: times, and ids of any shape.
///
/// The group `time` is an RFC 3339 timestamp. The other alternatives are a UUID, 16 or more hex
/// digits, and a prefixed id such as `toolu_` followed by 22 or more letters and digits.
static NOISE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        (?<time> \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d [\d.]* (?: Z | [+-]\d\d:\d\d ) )
      | \b [0-9a-f]{8} (?: -[0-9a-f]{4} ){3} -[0-9a-f]{12} \b | \b [0-9a-f]{16,} \b | \b [a-z]{3,8} _ [0-9A-Za-z]{22,} \b";
    Regex::new(pattern).ok()
});

/// Whether the field at `path` is expected to differ between runs: a duration, a sequence number,
/// Beacon's own version, or a metric's amount, which depends on when the agent sent it.
fn is_noise(path: &str, event: &LoggedEvent<'_>) -> bool {
    let is_amount = path == "raw.metric_value" || path.starts_with("gen_ai.usage.");
    path.ends_with("_ms")
        || path.ends_with("sequence")
        || path == "endpoint.agent_version"
        || (is_amount
            && event.channel() == crate::format::record::logged::LoggedEventChannel::Metrics)
}

/// Numbers of events, by a name such as an action, a field or a value.
pub type CountsByName = BTreeMap<String, u64>;

/// The label shown in place of an action when a run has no log, and only the totals in its
/// `fingerprint.json` can be compared.
pub const ANY_ACTION: &str = "any event";

/// Everything about one run that a comparison uses.
pub struct RunDiffProfile {
    pub dir: PathBuf,
    pub meta: RunMeta,
    pub outcome: VerdictOutcome,
    /// The saved verdict, or `None` if the outcome is known only from `fingerprint.json`.
    pub verdict: Option<Verdict>,
    /// How many events were logged with each action.
    pub actions: CountsByName,
    /// How many events were logged for each harness, which is Beacon's word for an agent.
    pub harnesses: CountsByName,
    /// For each action, how many events have a value in each field.
    pub fields: BTreeMap<String, CountsByName>,
    /// How many events have a value in each of the fields that `fingerprint.json` tracks.
    pub tracked_field_counts: CountsByName,
    pub has_log: bool,
    /// How many events were given each action, keyed by the event's message and tool name. The key
    /// identifies what an event reports, so that a change of action can be recognised.
    pub actions_by_message_and_tool: BTreeMap<String, CountsByName>,
    /// The ids of the threat rules that `beacon scan` reported. `None` if there was no scan.
    pub rules_fired: Option<Vec<String>>,
    /// One row for each prompt and tool call, which says how it was logged. The rows come from the
    /// judge (the code that checks a saved run).
    pub timeline_rows: Vec<RunTimelineRow>,
    /// For each action and field, how many events hold each value.
    pub values: BTreeMap<(String, String), CountsByName>,
    /// The total tokens and cost in the events of each action.
    pub usage: BTreeMap<String, ModelUsage>,
}

impl RunDiffProfile {
    /// Reads the run at `path`. Fails if it cannot be read, or has no saved outcome.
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
        let no_verdict_error = || {
            UserError::new(format!("{} has no verdict", path.display()))
                .with_fix("judge it with `beacon-sandbox verify`")
        };
        let evidence = RunEvidence::read(&run)?;
        let mut profile = Self {
            dir: path.to_owned(),
            meta: run.meta.clone(),
            outcome: outcome.ok_or_else(no_verdict_error)?,
            verdict,
            actions: CountsByName::new(),
            harnesses: CountsByName::new(),
            fields: BTreeMap::new(),
            tracked_field_counts: fingerprint
                .as_ref()
                .and_then(|saved| saved.populated_fields.clone())
                .unwrap_or_default(),
            has_log: run.has_file(store::LOG),
            actions_by_message_and_tool: BTreeMap::new(),
            rules_fired: evidence.rules_fired.clone(),
            timeline_rows: judge_timeline_rows(&run, &evidence)?,
            values: BTreeMap::new(),
            usage: BTreeMap::new(),
        };
        if profile.has_log {
            for_each_file_line(&run.file_path(store::LOG), MAX_LOG_LINE_BYTES, |line| {
                LoggedEvent::parse(&line.text)
                    .iter()
                    .for_each(|event| profile.count_event(event))
            })?;
        } else if let Some(saved) = fingerprint {
            (profile.actions, profile.harnesses) = (
                saved.actions.unwrap_or_default(),
                saved.harnesses.unwrap_or_default(),
            );
        }
        Ok(profile)
    }

    /// Adds one logged event to all the counts.
    fn count_event(&mut self, event: &LoggedEvent<'_>) {
        let action = event.action();
        increment_count(&mut self.actions, action);
        increment_count(&mut self.harnesses, event.harness());
        increment_count(
            self.actions_by_message_and_tool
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
        // `raw` is Beacon's copy of the agent's telemetry. It counts as one field, because its
        // content varies with the agent's version.
        if event.is_populated("raw") {
            increment_count(fields, "raw");
        }
        self.add_values(event, &event.fields, "");
        self.add_values(event, event.raw(), "raw");
        let event_usage = ModelUsage::from_fn(|measure: UsageMeasure| {
            event.get_path(measure.log_field())?.as_f64()
        });
        if UsageMeasure::iter().any(|measure| event_usage.get(measure).is_some()) {
            let total = self.usage.entry(action.to_owned()).or_default();
            *total = [*total, event_usage].into_iter().sum();
        }
    }

    /// Counts the value of each field inside `object`, which is at the dotted path `parent`.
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

    /// Returns `text` with placeholders for the run's canary (its random marker), times and ids.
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

    /// Whether the run passed or failed, so that an event missing from it says something about
    /// Beacon.
    pub fn is_conclusive(&self) -> bool {
        matches!(self.outcome, VerdictOutcome::Pass | VerdictOutcome::Fail)
    }
}

/// Adds one to the count of each populated field inside `value`, which is at the dotted `path`.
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

/// Judges the run against its own scenario, with no fault excused, and returns the timeline's rows.
/// There are none if the run lacks a log or a complete record of what the agent sent.
fn judge_timeline_rows(run: &SavedRun, evidence: &RunEvidence) -> Result<Vec<RunTimelineRow>> {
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
