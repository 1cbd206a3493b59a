//! Keeps the result of every comparison of one run, filed under the *record* that it is about, such
//! as the result of one tool call. A record has the same id in every run of a scenario, whatever
//! Beacon made of it, so `diff` can follow it from one run to another.

use std::collections::BTreeMap;
use std::fmt;

use super::comparison::{ComparisonBasis, ComparisonSubject, RuleComparison};
use super::event_source::{EventSource, SourceRoute};
use super::noise::NoiseMask;
use crate::base::text::excerpt;
use crate::format::record::{EvidenceHop, ReportedEventKind};
use crate::format::scenario::{JudgeRule, KnownGap};
use crate::store::LOG;

/// A long subject was cut, perhaps in the middle of a canary, so only its start identifies it.
const MAX_IDENTIFYING_CHARS: usize = 160;
const MAX_SHOWN_SUBJECT_WIDTH: usize = 40;

/// What a record is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordSubject {
    /// A tool call, with its command or file path.
    Call { tool: String, input: String },
    /// A prompt, by its index.
    Prompt(usize),
    /// The session as a whole, with the name of the telemetry record, such as `api_request`. How
    /// many such records a run has may depend on timing.
    Session(String),
    /// Something with no source, such as a secret or a test of the install.
    Named(String),
}

/// Identifies the records that report the same stage of the same thing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordId {
    pub subject: RecordSubject,
    /// What kind of report it is, and how it reaches the log. `None` for a named subject.
    pub stage: Option<(ReportedEventKind, SourceRoute)>,
}

impl RecordId {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            subject: RecordSubject::Named(name.into()),
            stage: None,
        }
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stage = match self.stage {
            Some((kind, _)) => kind.to_string().replace('-', " "),
            None => String::new(),
        };
        match &self.subject {
            RecordSubject::Call { tool, input } => {
                let input = excerpt(input, MAX_SHOWN_SUBJECT_WIDTH);
                write!(formatter, "{tool} \"{input}\" ({stage})")
            }
            RecordSubject::Prompt(index) => write!(formatter, "prompt {} ({stage})", index + 1),
            RecordSubject::Session(name) | RecordSubject::Named(name) => formatter.write_str(name),
        }
    }
}

/// Identifies one check of a record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckId {
    pub rule: JudgeRule,
    /// The dotted path of the compared field. Empty if the check is of the whole record.
    pub field: String,
}

impl CheckId {
    /// A record can be lost at each hop, under a different rule. Those count as one check, so that a
    /// loss can be seen to move. A secret has leaked whichever field holds it.
    fn of(comparison: &RuleComparison<'_>) -> Self {
        let is_whole_record = comparison.field.is_empty();
        let (rule, field) = match comparison.rule {
            JudgeRule::Sent | JudgeRule::Hooks if is_whole_record => (JudgeRule::Present, ""),
            JudgeRule::Secret => (JudgeRule::Secret, ""),
            rule => (rule, comparison.field),
        };
        Self {
            rule,
            field: field.to_owned(),
        }
    }

    /// Whether this checks that the record reached the log at all.
    pub fn is_presence(&self) -> bool {
        self.rule == JudgeRule::Present && self.field.is_empty()
    }
}

/// One comparison that failed. Its values have their noise masked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TracedFault {
    pub rule: JudgeRule,
    pub hop: EvidenceHop,
    /// The value at the end of the hop, or `None` if it is missing there.
    pub found: Option<String>,
    pub expected: Option<String>,
    /// The id of the known gap that excuses it.
    pub gap: Option<String>,
}

/// The results of one check of the records that share an id.
#[derive(Clone, Debug, Default)]
pub struct CheckResults {
    /// The comparisons that passed, by the [`hop_order`] of their hop.
    passes: [PassedComparisons; 3],
    /// The comparisons that contradict a fact.
    pub faults: Vec<TracedFault>,
    /// The comparisons that only differ from a convention.
    pub other_conventions: Vec<TracedFault>,
    /// Whether a gap that occurs only in some runs occurred here, so that the check shows nothing
    /// about the build.
    pub has_intermittent_fault: bool,
    /// The name of the finding that a failure gets, if the check has one of its own.
    pub check_name: Option<String>,
    /// The name of the scenario's assertion that this check tests, if it tests one.
    pub assertion: Option<String>,
}

/// The comparisons of one check that passed at one hop.
#[derive(Clone, Debug, Default)]
pub struct PassedComparisons {
    pub count: usize,
    /// The value that the first of them found.
    pub value: Option<String>,
}

impl CheckResults {
    pub fn passes_at(&self, hop: EvidenceHop) -> &PassedComparisons {
        &self.passes[hop_order(hop)]
    }

    pub fn has_any_pass(&self) -> bool {
        self.passes.iter().any(|passes| passes.count > 0)
    }
}

/// Returns how late in a record's way a hop ends: when it is sent, logged or forwarded.
pub fn hop_order(hop: EvidenceHop) -> usize {
    match hop {
        EvidenceHop::DidToSent => 0,
        EvidenceHop::SentToLogged | EvidenceHop::DidToLogged => 1,
        EvidenceHop::LoggedToForwarded => 2,
    }
}

/// The checks of one record.
pub type RecordChecks = BTreeMap<CheckId, CheckResults>;

/// How a comparison ended.
#[derive(Clone, Copy)]
pub enum TracedOutcome<'a> {
    Passed,
    /// It failed. The gap is the one that excuses that, if any does.
    Failed(Option<&'a KnownGap>),
}

/// Every comparison of one run, and the record that each line of the log reports.
#[derive(Clone, Debug, Default)]
pub struct ComparisonTrace {
    mask: NoiseMask,
    pub checks_by_record: BTreeMap<RecordId, RecordChecks>,
    /// A line whose source is unknown has no entry.
    pub records_by_log_line: BTreeMap<usize, RecordId>,
    /// For each line of the log, what each of its checked fields should hold, with its noise masked.
    pub expected_by_log_line: BTreeMap<usize, BTreeMap<String, String>>,
    /// For each line of the log, how many times it holds a secret that must not be logged.
    pub leak_counts_by_log_line: BTreeMap<usize, usize>,
}

impl ComparisonTrace {
    pub(super) fn new(mask: NoiseMask) -> Self {
        Self {
            mask,
            ..Self::default()
        }
    }

    /// Files a comparison, and returns the results of its check so far.
    pub(super) fn add_comparison(
        &mut self,
        comparison: &RuleComparison<'_>,
        outcome: TracedOutcome<'_>,
    ) -> &mut CheckResults {
        let record = match &comparison.subject {
            ComparisonSubject::Source(source) => self.record_id(source),
            ComparisonSubject::Named(name) => match comparison.statement {
                "" => RecordId::named(self.mask.apply(name)),
                statement => RecordId::named(self.mask.apply(&format!("{name} ({statement})"))),
            },
        };
        if let Some(place) = comparison.place.filter(|place| place.file == LOG) {
            if comparison.rule == JudgeRule::Secret {
                *self.leak_counts_by_log_line.entry(place.line).or_default() += 1;
            } else if let Some(expected) = comparison.expected {
                let fields = self.expected_by_log_line.entry(place.line).or_default();
                fields.insert(comparison.field.to_owned(), self.mask.apply(expected));
            }
        }
        let checks = self.checks_by_record.entry(record).or_default();
        let results = checks.entry(CheckId::of(comparison)).or_default();

        let mask = |value: Option<&str>| value.map(|text| self.mask.apply(text));
        let found = match comparison.hop {
            EvidenceHop::DidToSent => comparison.sent,
            EvidenceHop::SentToLogged | EvidenceHop::DidToLogged => comparison.logged,
            EvidenceHop::LoggedToForwarded => comparison.forwarded,
        };
        let TracedOutcome::Failed(gap) = outcome else {
            let passes = &mut results.passes[hop_order(comparison.hop)];
            if passes.count == 0 {
                passes.value = mask(found);
            }
            passes.count += 1;
            return results;
        };

        let fault = TracedFault {
            rule: comparison.rule,
            hop: comparison.hop,
            found: mask(found),
            expected: mask(comparison.expected.or(comparison.did)),
            gap: gap.map(|gap| gap.id.clone()),
        };
        if gap.is_some_and(|gap| gap.is_intermittent) {
            results.has_intermittent_fault = true;
        } else if comparison.basis == ComparisonBasis::Fact {
            results.faults.push(fault);
        } else {
            results.other_conventions.push(fault);
        }
        results
    }

    /// Notes that the event on this line of the log reports `source`.
    pub(super) fn add_logged(&mut self, source: &EventSource<'_>, line: usize) {
        let record = self.record_id(source);
        self.records_by_log_line.insert(line, record);
    }

    fn record_id(&self, source: &EventSource<'_>) -> RecordId {
        let subject = if let Some(call) = source.call {
            let input = self.mask.apply(&call.subject);
            RecordSubject::Call {
                tool: call.tool.name.clone(),
                input: input.chars().take(MAX_IDENTIFYING_CHARS).collect(),
            }
        } else if let Some((index, _)) = source.prompt {
            RecordSubject::Prompt(index)
        } else {
            RecordSubject::Session(source.stage_name())
        };
        RecordId {
            subject,
            stage: Some((source.kind, source.route)),
        }
    }
}
