//! Describes, as plain data, one comparison made by the judge (which checks a saved run).
//!
//! A check builds a [`RuleComparison`] and records it in the *ledger*, the list of all results. If
//! the comparison failed, the ledger matches its values against the *known gaps*, which are
//! confirmed faults that do not fail a run. If no gap matches, the values go into a *finding*,
//! which reports the failure to the user.

use std::borrow::Cow;

use super::event_source::EventSource;
use super::quoting::{MAX_ESCAPED_CHARS, escape_control_chars};
use crate::base::text::truncate_to_width;
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::record::json::BorrowedJson;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::condition::ConditionKey;

/// [`clip_around_difference`] shows a common prefix in full if it has at most this many characters.
const MAX_SHOWN_PREFIX_CHARS: usize = 70;
/// How many characters of a longer common prefix are shown before the first difference.
const CHARS_BEFORE_DIFFERENCE: usize = 30;
/// The most terminal columns that a clipped value takes, not counting a leading ellipsis.
const MAX_CLIPPED_WIDTH: usize = 110;

/// What a comparison is about.
#[derive(Clone, Copy, Debug)]
pub enum ComparisonSubject<'a> {
    /// Something that the agent did or sent, and that should have become one event.
    Source(EventSource<'a>),
    /// Anything else, described in words: for example a secret, or an event that has no source.
    Named(&'a str),
}

/// Where the value that a comparison expects comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ComparisonBasis {
    /// From what happened. A difference is always a failure.
    Fact,
    /// From mappings that describe the build under test. A difference is a failure.
    Convention,
    /// From mappings that describe another build. A difference is only a warning.
    OtherBuildsConvention,
}

/// Values that a rule requires to agree, such as the command that the agent ran and the command
/// that Beacon logged.
///
/// Each value comes from one of a run's four records: what the agent *did*, what it *sent* to
/// Beacon, what Beacon *logged*, and what Beacon *forwarded* to a service such as Splunk. A value
/// is `None` if its record lacks it or is not part of the comparison.
#[derive(Clone, Copy, Debug)]
pub struct RuleComparison<'a> {
    pub rule: JudgeRule,
    pub basis: ComparisonBasis,
    /// Which two records were compared, such as sent → logged.
    pub hop: EvidenceHop,
    pub subject: ComparisonSubject<'a>,
    /// Which of several statements of one subject this is, such as one check of `doctor`.
    pub statement: &'a str,
    /// The line of the run's files that a finding should cite.
    pub place: Option<RunFileLine>,
    /// The dotted path of the compared field. Empty if the comparison is of a whole event.
    pub field: &'a str,
    /// The value according to the agent's own record. Under a rule that compares no records, such
    /// as one about a `beacon` command, this is the expected value.
    pub did: Option<&'a str>,
    /// The value that the agent sent to Beacon.
    pub sent: Option<&'a str>,
    /// The value in Beacon's log. Under a rule that compares no records, this is the actual value.
    pub logged: Option<&'a str>,
    /// The value that a forwarding destination received.
    pub forwarded: Option<&'a str>,
    /// What the judge expected, where no record holds that value as it stands.
    pub expected: Option<&'a str>,
    /// What a wrong logged value was copied from, if that is known.
    pub copy_of: Option<&'a str>,
    /// Beacon can learn of one action both from telemetry and from a hook. For a duplicate event,
    /// this names the other channel that logged it, such as `hook`.
    pub also_logged_by: Option<&'a str>,
    /// All fields of the compared event except `raw`, for a gap that says what is logged instead.
    pub event_fields: Option<&'a BorrowedJson<'a>>,
}

impl<'a> RuleComparison<'a> {
    /// Creates a comparison with no values yet.
    pub fn new(rule: JudgeRule, hop: EvidenceHop, subject: ComparisonSubject<'a>) -> Self {
        Self {
            rule,
            basis: ComparisonBasis::Fact,
            hop,
            subject,
            statement: "",
            place: None,
            field: "",
            did: None,
            sent: None,
            logged: None,
            forwarded: None,
            expected: None,
            copy_of: None,
            also_logged_by: None,
            event_fields: None,
        }
    }

    /// Creates a comparison between a source and the event that was logged for it.
    pub fn for_source(rule: JudgeRule, source: EventSource<'a>) -> Self {
        Self::new(rule, source.hop(), ComparisonSubject::Source(source))
    }

    /// Creates a comparison about something that has no source, and that a finding calls `name`.
    pub fn for_named(rule: JudgeRule, hop: EvidenceHop, name: &'a str) -> Self {
        Self::new(rule, hop, ComparisonSubject::Named(name))
    }

    /// Returns the source that the comparison is about, or `None` if its subject is only a name.
    pub fn source(&self) -> Option<&EventSource<'a>> {
        match &self.subject {
            ComparisonSubject::Source(source) => Some(source),
            ComparisonSubject::Named(_) => None,
        }
    }

    /// Returns the value that a gap's condition on `key` is matched against, or `None` if neither
    /// the comparison nor its source has one.
    pub fn condition_value(&self, key: &ConditionKey) -> Option<Cow<'a, str>> {
        let value = match key {
            // For a logged field, the column that the expected value comes from stands for it.
            ConditionKey::Did | ConditionKey::Sent
                if self.origin_column().as_ref() == Some(key) =>
            {
                self.expected
            }
            // No record says that something should be sent, or logged once. Gaps match that as `did`.
            ConditionKey::Did if matches!(self.rule, JudgeRule::Once | JudgeRule::Sent) => {
                self.did.or(self.expected)
            }
            // Saved gaps about forwarding test these values under the names of other columns.
            ConditionKey::Did if matches!(self.rule, JudgeRule::Protocol | JudgeRule::Token) => {
                self.expected
            }
            ConditionKey::Logged if self.rule == JudgeRule::Protocol => self.forwarded,
            ConditionKey::Logged if self.hop == EvidenceHop::LoggedToForwarded => {
                self.logged.or(self.expected)
            }
            ConditionKey::Did => self.did,
            ConditionKey::Sent => self.sent,
            ConditionKey::Logged => self.logged,
            ConditionKey::Forwarded => self.forwarded,
            ConditionKey::Expected => self.expected,
            ConditionKey::Subject => match self.subject {
                ComparisonSubject::Named(name) => Some(name),
                ComparisonSubject::Source(_) => None,
            },
            ConditionKey::Field => Some(self.field),
            ConditionKey::CopyOf => self.copy_of,
            ConditionKey::AlsoBy => self.also_logged_by,
            _ => return self.source()?.condition_value(key),
        };
        value.map(Cow::from)
    }

    /// Returns the column that stands for the expected value in a gap. For a field of a logged
    /// event, that is the one that it is compared with. For a `beacon` command, it is `did`.
    fn origin_column(&self) -> Option<ConditionKey> {
        let Some(source) = self.source() else {
            return self.did.is_none().then_some(ConditionKey::Did);
        };
        if self.field.is_empty() || self.hop != source.hop() {
            None
        } else if source.is_sent() {
            Some(ConditionKey::Sent)
        } else {
            Some(ConditionKey::Did)
        }
    }
}

/// A comparison whose finding has its own name and wording, such as `uninstall.service_removed`.
/// For other comparisons, the ledger groups the failures by rule and writes the finding itself.
#[derive(Clone, Copy, Debug)]
pub struct NamedCheck<'a> {
    /// The check name that the finding has.
    pub name: &'a str,
    /// The values that known gaps are matched against.
    pub comparison: RuleComparison<'a>,
}

impl<'a> NamedCheck<'a> {
    /// Creates a check. A gap's `subject` condition is matched against `name`. A comparison must
    /// have a hop, so sent → logged serves as the default.
    pub fn new(rule: JudgeRule, name: &'a str) -> Self {
        Self {
            name,
            comparison: RuleComparison::for_named(rule, EvidenceHop::SentToLogged, name),
        }
    }

    /// Sets what was found, which a gap matches with its `logged` condition.
    #[must_use]
    pub fn with_logged(mut self, logged: &'a str) -> Self {
        self.comparison.logged = Some(logged);
        self
    }
}

/// The result of a comparison after known gaps have been applied, ordered from best to worst.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ComparisonOutcome {
    #[default]
    Passed,
    /// The comparison failed, but the known gap with this id excuses the failure.
    Excused(String),
    /// The comparison failed, and is reported under this rule.
    Failed(JudgeRule),
}

/// Shortens values for display, in such a way that their first difference stays visible.
///
/// If the values have a long common prefix, most of it is replaced by `…`. Control characters are
/// escaped, and a long remainder is truncated. A value that is `None` stays `None`.
pub fn clip_around_difference<const N: usize>(values: [Option<&str>; N]) -> [Option<String>; N] {
    let present_values: Vec<&str> = values.iter().flatten().copied().collect();
    let first_difference = present_values
        .windows(2)
        .filter(|pair| pair[0] != pair[1])
        .map(|pair| common_prefix_chars(pair[0], pair[1]))
        .min()
        .unwrap_or(0);

    let skipped_chars = if first_difference > MAX_SHOWN_PREFIX_CHARS {
        first_difference - CHARS_BEFORE_DIFFERENCE
    } else {
        0
    };
    values.map(|value| Some(clip_value(value?, skipped_chars)))
}

fn common_prefix_chars(first: &str, second: &str) -> usize {
    let pairs = first.chars().zip(second.chars());
    pairs.take_while(|(left, right)| left == right).count()
}

/// Returns `value` without its first `skipped_chars` characters, escaped and truncated.
fn clip_value(value: &str, skipped_chars: usize) -> String {
    let remainder: String = value
        .chars()
        .skip(skipped_chars)
        .take(MAX_ESCAPED_CHARS)
        .collect();
    let clipped = truncate_to_width(&escape_control_chars(&remainder), MAX_CLIPPED_WIDTH);
    if skipped_chars > 0 {
        format!("…{clipped}")
    } else {
        clipped
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn clipping_keeps_short_values_and_escapes_control_characters() {
        let clipped = clip_around_difference([Some("ls\n"), None, Some("ls")]);
        assert_eq!(
            clipped,
            [Some("ls\\n".to_owned()), None, Some("ls".to_owned())]
        );
    }

    #[test]
    fn clipping_drops_most_of_a_long_common_prefix() {
        let did = format!("{}a", "é".repeat(200));
        let logged = format!("{}b", "é".repeat(200));
        let [clipped, _] = clip_around_difference([Some(&did), Some(&logged)]);
        assert_eq!(clipped, Some(format!("…{}a", "é".repeat(30))));
    }

    #[test]
    fn a_failure_is_worse_than_an_excused_failure() {
        let excused = ComparisonOutcome::Excused("gap".to_owned());
        assert!(ComparisonOutcome::Passed < excused);
        assert!(excused < ComparisonOutcome::Failed(JudgeRule::Sent));
    }

    proptest! {
        #![proptest_config(Config {
            cases: 64,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn values_that_differ_still_differ_after_clipping(
            prefix in "[a-zé ]{0,300}",
            suffix in "[a-z]{0,300}",
        ) {
            let did = format!("{prefix}1{suffix}");
            let logged = format!("{prefix}2{suffix}");
            let [did, sent, logged] =
                clip_around_difference([Some(&did), Some(&did), Some(&logged)]);
            prop_assert_eq!(&did, &sent);
            prop_assert_ne!(did, logged);
        }
    }
}
