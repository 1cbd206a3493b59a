//! What Claude Code sent, reduced to what the rules compare.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use crate::event::json::parse_value;
use crate::event::lines::{MAX_RECORD_LINE, each_line};
use crate::event::otlp::{self, COST_METRIC, Export, TOKEN_METRIC};
use crate::judge::findings::Findings;
use crate::judge::ledger::Trial;
use crate::problem::{Advise, Result};
use crate::scenario::Rule;
use crate::scenario::gap::KEPT_ATTRIBUTES;

/// Something that is counted and paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
pub enum Measure {
    #[strum(serialize = "input tokens")]
    Input,
    #[strum(serialize = "output tokens")]
    Output,
    #[strum(serialize = "cache read tokens")]
    CacheRead,
    #[strum(serialize = "cache creation tokens")]
    CacheCreation,
    #[strum(serialize = "cost")]
    Cost,
}

impl Measure {
    /// Its attribute on an `api_request`, and its field in Beacon's log.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Input => ("input_tokens", "gen_ai.usage.input_tokens"),
            Self::Output => ("output_tokens", "gen_ai.usage.output_tokens"),
            Self::CacheRead => ("cache_read_tokens", "gen_ai.usage.cache_read.input_tokens"),
            Self::CacheCreation => ("cache_creation_tokens", "gen_ai.usage.cache_creation.input_tokens"),
            Self::Cost => ("cost_usd", "gen_ai.usage.cost_usd"),
        }
    }

    pub fn of_token_type(name: &str) -> Option<Self> {
        match name.replace('_', "").to_lowercase().as_str() {
            "input" => Some(Self::Input),
            "output" => Some(Self::Output),
            "cacheread" => Some(Self::CacheRead),
            "cachecreation" => Some(Self::CacheCreation),
            _ => None,
        }
    }
}

/// Sums of floating-point costs differ in their last digits.
pub fn same_amount(a: f64, b: f64) -> bool {
    (a - b).abs() < 1e-7
}

pub fn amount(value: f64) -> String {
    ((value * 1e8).round() / 1e8 + 0.0).to_string()
}

pub struct Record {
    /// Its export's line in `otlp.jsonl`.
    pub line: usize,
    /// Such as `tool_result`.
    pub name: String,
    pub body: String,
    pub session: String,
    pub time: Option<Timestamp>,
    attributes: Vec<(&'static str, String)>,
    /// More than 1 if Claude Code retried its export.
    pub times_sent: usize,
    /// What a finding calls it.
    pub subject: String,
    /// The value that says most about it.
    pub detail: String,
    /// Its index among the transcript's calls, and its row in the timeline.
    pub call: Option<usize>,
    pub row: Option<usize>,
}

impl Record {
    fn new(line: usize, sent: &otlp::Record, sequence: Option<&str>) -> Self {
        let name = sent.name().to_owned();
        let kept = KEPT_ATTRIBUTES.into_iter().filter_map(|key| Some((key, sent.attributes.text(key)?)));
        let mut record = Self {
            line,
            session: sent.attributes.text("session.id").unwrap_or_default(),
            body: sent.body.clone(),
            time: sent.time,
            attributes: kept.chain([("event.name", name.clone())]).collect(),
            times_sent: 1,
            subject: sequence.map_or_else(|| name.clone(), |sequence| format!("{name} {sequence}")),
            detail: String::new(),
            call: None,
            row: None,
            name,
        };
        let plain = |keys: &[&str]| keys.iter().find_map(|key| record.get(key)).map(str::to_owned);
        let detail = plain(&["decision", "prompt"])
            .or_else(|| record.commands().into_iter().next().map(|(_, command)| command))
            .or_else(|| record.path())
            .or_else(|| plain(&["tool_name", "event.name"]));
        record.detail = detail.unwrap_or_default().chars().take(400).collect();
        record
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| *name == key).map(|(_, value)| value.as_str())
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.parse().ok()
    }

    /// A string in an attribute that holds JSON, such as `tool_input.command`.
    fn inner(&self, path: &str) -> Option<String> {
        let (attribute, key) = path.split_once('.')?;
        parse_value(self.get(attribute)?).ok()?.get(key).and_then(Value::as_str).map(str::to_owned)
    }

    /// Each form in which the command was sent, the fullest first, with its place.
    pub fn commands(&self) -> Vec<(&'static str, String)> {
        let places = ["tool_parameters.full_command", "tool_input.command", "tool_parameters.bash_command"];
        places.into_iter().filter_map(|place| Some((place, self.inner(place)?))).collect()
    }

    pub fn path(&self) -> Option<String> {
        ["tool_input.file_path", "tool_input.notebook_path"].into_iter().find_map(|place| self.inner(place))
    }

    /// The server and the tool.
    pub fn mcp_names(&self) -> Option<[String; 2]> {
        let named =
            || Some([self.inner("tool_parameters.mcp_server_name")?, self.inner("tool_parameters.mcp_tool_name")?]);
        named().or_else(|| split_mcp_name(self.get("tool_name")?))
    }

    pub fn trial(&self, rule: Rule) -> Trial<'_> {
        Trial { subject: &self.subject, attributes: &self.attributes, ..Trial::of(rule) }
    }
}

/// The server and the tool in `mcp__server__tool`.
pub fn split_mcp_name(tool: &str) -> Option<[String; 2]> {
    tool.strip_prefix("mcp__")?.split_once("__").map(|(server, tool)| [server, tool].map(str::to_owned))
}

pub struct SentMetric {
    pub line: usize,
    pub points: usize,
    /// How many events Beacon should log for it.
    pub events: usize,
}

/// Attributes of tool records that Beacon leaves in `raw`, which rules cannot read.
#[derive(Default)]
pub struct Unpromoted(BTreeSet<String>);

impl Unpromoted {
    /// Those that have a field in Beacon's schema, and which of them fills it.
    const CANDIDATES: [(&str, &str); 3] =
        [("tool_use_id", "gen_ai.tool.call.id"), ("error_type", "error.type"), ("service.version", "harness.version")];

    pub fn promoted(&mut self, has: impl Fn(&str) -> bool) {
        for (attribute, _) in Self::CANDIDATES.iter().filter(|(_, field)| has(field)) {
            self.0.remove(*attribute);
        }
    }

    pub fn report(&self, findings: &mut Findings) {
        let left = Self::CANDIDATES.iter().filter(|(attribute, _)| self.0.contains(*attribute));
        let left: Vec<String> = left.map(|(attribute, field)| format!("{attribute} (for {field})")).collect();
        if !left.is_empty() {
            findings.info("capture.unpromoted", format!("sent, and never promoted out of raw: {}", left.join(", ")));
        }
    }
}

#[derive(Default)]
pub struct Sent {
    pub records: Vec<Record>,
    by_key: HashMap<(String, String), usize>,
    pub metrics: BTreeMap<String, SentMetric>,
    /// The sums of the usage metrics, by model.
    pub usage: BTreeMap<(Measure, String), f64>,
    pub usage_times: BTreeSet<Timestamp>,
    pub usage_sessions: BTreeSet<String>,
    pub unpromoted: Unpromoted,
}

impl Sent {
    /// A damaged file is an error: going on without it could turn a FAIL into a PASS.
    pub fn read(path: &Path) -> Result<Self> {
        let (mut sent, mut damaged) = (Self::default(), None);
        each_line(path, MAX_RECORD_LINE, |line| match Export::parse(&line.text) {
            Ok(export) => {
                export.records().iter().for_each(|record| sent.add_record(line.number, record));
                export.metrics().iter().for_each(|metric| sent.add_metric(line.number, metric));
            }
            Err(problem) => _ = damaged.get_or_insert(problem.during(format!("{}:{}", path.display(), line.number))),
        })?;
        damaged.map_or(Ok(sent), Err).advise("restore the file or run the scenario again")
    }

    fn add_record(&mut self, line: usize, sent: &otlp::Record) {
        let sequence = sent.attributes.text("event.sequence");
        let record = Record::new(line, sent, sequence.as_deref());
        let candidates =
            Unpromoted::CANDIDATES.iter().filter(|(attribute, _)| sent.attributes.0.contains_key(*attribute));
        self.unpromoted.0.extend(candidates.map(|(attribute, _)| (*attribute).to_owned()));
        let key = sequence.map(|sequence| (record.session.clone(), sequence));
        match key
            .map(|key| *self.by_key.entry(key).or_insert(self.records.len()))
            .and_then(|at| self.records.get_mut(at))
        {
            Some(first) => first.times_sent += 1,
            None => self.records.push(record),
        }
    }

    fn add_metric(&mut self, line: usize, metric: &otlp::Metric) {
        let entry = self.metrics.entry(metric.name.clone()).or_insert(SentMetric { line, points: 0, events: 0 });
        entry.points += metric.points.len().max(1);
        entry.events += metric.expected_events();
        for point in metric.points.iter().filter(|_| metric.is_usage()) {
            let text = |key: &str| point.attributes.text(key).unwrap_or_default();
            let measure =
                if metric.name == COST_METRIC { Some(Measure::Cost) } else { Measure::of_token_type(&text("type")) };
            if let Some(measure) = measure {
                *self.usage.entry((measure, text("model"))).or_default() += point.value;
            }
            self.usage_times.extend(point.time);
            self.usage_sessions.insert(text("session.id"));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.metrics.is_empty()
    }

    pub fn find(&self, session: &str, sequence: &str) -> Option<usize> {
        self.by_key.get(&(session.to_owned(), sequence.to_owned())).copied()
    }

    pub fn metric_histogram(&self) -> BTreeMap<String, u64> {
        let mut histogram = BTreeMap::new();
        for (name, metric) in self.metrics.iter().filter(|(_, metric)| metric.events > 0) {
            *histogram.entry(metric_action(name).to_owned()).or_default() += metric.events as u64;
        }
        histogram
    }
}

pub fn metric_action(name: &str) -> &'static str {
    match name {
        TOKEN_METRIC => "token.usage",
        COST_METRIC => "cost.usage",
        _ => "metric.observed",
    }
}
