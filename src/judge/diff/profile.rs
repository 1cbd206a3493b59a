//! What two runs are compared by.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::event::json::Json;
use crate::event::lines::{MAX_LOG_LINE, each_line};
use crate::event::log::Event;
use crate::judge::examine::Case;
use crate::judge::survey::bump;
use crate::judge::timeline::Row;
use crate::judge::verify::copy_of_scenario;
use crate::judge::{Options, Outcome, Verdict, detection};
use crate::problem::{Problem, Result};
use crate::store::fingerprint::Fingerprint;
use crate::store::meta::Meta;
use crate::store::{self, SavedRun};

pub type Counts = BTreeMap<String, u64>;

/// Stands for every action, in a run that has only a fingerprint's totals.
pub const ANY_ACTION: &str = "any event";

pub struct Profile {
    pub dir: PathBuf,
    pub meta: Meta,
    pub outcome: Outcome,
    pub verdict: Option<Verdict>,
    pub actions: Counts,
    pub harnesses: Counts,
    /// By action, how many events have each field.
    pub fields: BTreeMap<String, Counts>,
    /// The Go tool's fixed list of fields, over all events.
    pub tracked: Counts,
    pub has_log: bool,
    /// By what an event reports (its message and tool), the actions that it was given.
    pub labels: BTreeMap<String, Counts>,
    pub rules_fired: Option<Vec<String>>,
    pub rows: Vec<Row>,
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self> {
        let run = SavedRun::open(path)?;
        let (verdict, fingerprint) = (run.verdict()?, run.read::<Fingerprint>(store::FINGERPRINT)?);
        let outcome =
            verdict.as_ref().map(|verdict| verdict.outcome).or(fingerprint.as_ref().map(|saved| saved.outcome));
        let unjudged =
            || Problem::new(format!("{} has no verdict", path.display())).fix("judge it with `beacon-sandbox verify`");
        let mut profile = Self {
            dir: path.to_owned(),
            meta: run.meta.clone(),
            outcome: outcome.ok_or_else(unjudged)?,
            verdict,
            actions: Counts::new(),
            harnesses: Counts::new(),
            fields: BTreeMap::new(),
            tracked: fingerprint.as_ref().and_then(|saved| saved.populated_fields.clone()).unwrap_or_default(),
            has_log: run.has(store::LOG),
            labels: BTreeMap::new(),
            rules_fired: detection::rules_fired(&run)?,
            rows: rows(&run)?,
        };
        if profile.has_log {
            each_line(&run.file(store::LOG), MAX_LOG_LINE, |line| {
                Event::parse(&line.text).iter().for_each(|event| profile.add(event))
            })?;
        } else if let Some(saved) = fingerprint {
            (profile.actions, profile.harnesses) =
                (saved.actions.unwrap_or_default(), saved.harnesses.unwrap_or_default());
        }
        Ok(profile)
    }

    fn add(&mut self, event: &Event<'_>) {
        let action = event.action();
        bump(&mut self.actions, action);
        bump(&mut self.harnesses, event.harness());
        bump(self.labels.entry(format!("{} {}", event.text("message"), event.text("tool.name"))).or_default(), action);
        let fields = self.fields.entry(action.to_owned()).or_default();
        count_leaves(&event.fields, &mut String::new(), fields);
        // What is inside is Claude Code's, and changes with its version.
        if event.has("raw") {
            bump(fields, "raw");
        }
    }

    /// Whether an event that is missing from it says anything about Beacon.
    pub fn is_conclusive(&self) -> bool {
        matches!(self.outcome, Outcome::Pass | Outcome::Fail)
    }
}

fn count_leaves(value: &Json<'_>, path: &mut String, counts: &mut Counts) {
    for (key, member) in value.members() {
        let length = path.len();
        path.extend([if length == 0 { "" } else { "." }, key]);
        match member {
            Json::Object(_) => count_leaves(member, path, counts),
            _ if member.is_populated() => bump(counts, path),
            _ => {}
        }
        path.truncate(length);
    }
}

/// The run's calls, by its own scenario and with nothing excused.
fn rows(run: &SavedRun) -> Result<Vec<Row>> {
    if !run.has(store::OTLP) || !run.has(store::LOG) {
        return Ok(Vec::new());
    }
    let scenario = copy_of_scenario(run).map(|entry| entry.scenario).unwrap_or_default();
    let timeline = Case::new(run, &scenario, &[], &Options::default()).examine()?.timeline;
    Ok(if timeline.note.is_none() { timeline.rows } else { Vec::new() })
}
