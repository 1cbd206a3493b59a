//! One comparison under one rule, as data. Gaps match it, and findings are worded from it.

use std::borrow::Cow;

use super::event_source::EventSource;
use super::ledger::findings::escape_control_chars;
use crate::base::text::truncate_to_width;
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::condition::ConditionKey;

/// What a comparison is about.
#[derive(Clone, Copy, Debug)]
pub enum ComparisonSubject<'a> {
    Source(EventSource<'a>),
    /// Something else, by name, such as a secret or an event that has no source.
    Named(&'a str),
}

/// Up to three values that should agree.
#[derive(Clone, Copy, Debug)]
pub struct RuleComparison<'a> {
    pub rule: JudgeRule,
    pub hop: EvidenceHop,
    pub subject: ComparisonSubject<'a>,
    pub place: Option<RunFileLine>,
    /// A dotted path in the log; empty if the comparison is of a whole event.
    pub field: &'a str,
    pub did: Option<&'a str>,
    pub sent: Option<&'a str>,
    pub logged: Option<&'a str>,
    pub forwarded: Option<&'a str>,
    /// What a wrong logged value is a copy of.
    pub copy_of: Option<&'a str>,
    /// The other channel that logged the same thing.
    pub also_logged_by: Option<&'a str>,
}

/// A comparison whose finding has its own name and wording, such as `uninstall.service_removed`.
/// Other comparisons are grouped by rule, and worded by the ledger.
#[derive(Clone, Copy, Debug)]
pub struct NamedCheck<'a> {
    /// The check name that the finding has.
    pub name: &'a str,
    /// What known gaps are matched against.
    pub comparison: RuleComparison<'a>,
}

impl<'a> NamedCheck<'a> {
    /// Creates a check whose subject, for a gap's `subject` condition, is its name.
    pub fn new(rule: JudgeRule, name: &'a str) -> Self {
        let subject = ComparisonSubject::Named(name);
        Self {
            name,
            comparison: RuleComparison::new(rule, EvidenceHop::SentToLogged, subject),
        }
    }

    /// Sets what was found, which a gap matches with its `logged` condition.
    #[must_use]
    pub fn with_logged(mut self, logged: &'a str) -> Self {
        self.comparison.logged = Some(logged);
        self
    }
}

/// How a comparison came out.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ComparisonOutcome {
    #[default]
    Passed,
    /// By the gap with this id.
    Excused(String),
    Failed(JudgeRule),
}

impl<'a> RuleComparison<'a> {
    pub fn new(rule: JudgeRule, hop: EvidenceHop, subject: ComparisonSubject<'a>) -> Self {
        Self {
            rule,
            hop,
            subject,
            place: None,
            field: "",
            did: None,
            sent: None,
            logged: None,
            forwarded: None,
            copy_of: None,
            also_logged_by: None,
        }
    }

    /// At the hop that ends in the source's event.
    pub fn for_source(rule: JudgeRule, source: EventSource<'a>) -> Self {
        Self::new(rule, source.hop(), ComparisonSubject::Source(source))
    }

    pub fn source(&self) -> Option<&EventSource<'a>> {
        if let ComparisonSubject::Source(source) = &self.subject {
            Some(source)
        } else {
            None
        }
    }

    pub fn fact(&self, fact: &ConditionKey) -> Option<Cow<'a, str>> {
        let value = match fact {
            ConditionKey::Did => self.did,
            ConditionKey::Sent => self.sent,
            ConditionKey::Logged => self.logged,
            ConditionKey::Forwarded => self.forwarded,
            ConditionKey::Subject => {
                if let ComparisonSubject::Named(name) = self.subject {
                    Some(name)
                } else {
                    None
                }
            }
            ConditionKey::Field => Some(self.field),
            ConditionKey::CopyOf => self.copy_of,
            ConditionKey::AlsoBy => self.also_logged_by,
            _ => return self.source()?.fact(fact),
        };
        value.map(Cow::from)
    }
}

/// Shortens long values so that the place where they part still shows.
pub fn clip_around_difference<const N: usize>(values: [Option<&str>; N]) -> [Option<String>; N] {
    let present: Vec<&str> = values.iter().flatten().copied().collect();
    let shared = |pair: &[&str]| {
        pair[0]
            .chars()
            .zip(pair[1].chars())
            .take_while(|(a, b)| a == b)
            .count()
    };
    let common = present
        .windows(2)
        .filter(|pair| pair[0] != pair[1])
        .map(shared)
        .min()
        .unwrap_or(0);
    let skipped = if common > 70 { common - 30 } else { 0 };
    values.map(|value| {
        let rest: String = value?.chars().skip(skipped).take(400).collect();
        Some(format!(
            "{}{}",
            if skipped > 0 { "…" } else { "" },
            truncate_to_width(&escape_control_chars(&rest), 110)
        ))
    })
}
