//! Turns rules and comparisons into the check names, sentences and citations that findings show. A
//! *finding* is an entry of a run's verdict, and a *rule* is a requirement on every run, such as
//! "nothing is logged twice".

use super::comparison::{ComparisonSubject, RuleComparison, clip_around_difference};
use super::quoting::escape_control_chars;
use super::rule_table::{CitationStyle, rule_spec};
use crate::base::text::excerpt;
use crate::format::record::EvidenceHop;
use crate::format::scenario::JudgeRule;
use crate::store::verdict::{ComparedValues, EvidenceCitation};

/// Returns the name of a rule's check, such as `capture.command`.
pub fn rule_check_name(rule: JudgeRule) -> String {
    format!("{}.{rule}", rule_spec(rule).check_group)
}

/// Describes what a comparison is about, such as `tool_result of call 3 (Edit)`.
fn describe_subject(comparison: &RuleComparison<'_>) -> String {
    let source = match &comparison.subject {
        ComparisonSubject::Named(name) => return (*name).to_owned(),
        ComparisonSubject::Source(source) => source,
    };
    let stage = source.stage_name();
    match source.call {
        Some(call) => format!("{stage} of call {} ({})", call.number, call.tool.name),
        None => stage,
    }
}

/// Returns the line of evidence that a finding or a known gap (a confirmed fault) shows for a
/// failed comparison.
pub fn citation_for(comparison: &RuleComparison<'_>) -> EvidenceCitation {
    let escaped_logged = || escape_control_chars(comparison.logged.unwrap_or_default());
    let mut note = match rule_spec(comparison.rule).citation {
        CitationStyle::LoggedOnly => escaped_logged(),
        CitationStyle::SubjectAndLogged => {
            format!("{}: {}", describe_subject(comparison), escaped_logged())
        }
        CitationStyle::Subject => match comparison.copy_of {
            Some(original) => format!(
                "{}: the value is a copy of {original}",
                describe_subject(comparison)
            ),
            None => describe_subject(comparison),
        },
    };

    // A hook is a program of Beacon's that the agent calls around each step. Its stderr often says
    // why it logged nothing.
    if comparison.rule == JudgeRule::Hooks
        && let Some(source) = comparison.source()
        && let Some(hook_call) = source.hook_call
        && !hook_call.run.stderr.trim().is_empty()
    {
        note += &format!(", which printed: {}", excerpt(&hook_call.run.stderr, 240));
    }

    match comparison.place {
        Some(place) => {
            EvidenceCitation::at_line(place.file, place.line, note).with_field(comparison.field)
        }
        None => EvidenceCitation::from_note(note),
    }
}

/// Returns a comparison's values as a finding shows them, shortened around their first difference.
pub fn compared_values(comparison: &RuleComparison<'_>) -> ComparedValues {
    let mut subject = describe_subject(comparison);
    if !comparison.field.is_empty() {
        subject += &format!(": {}", comparison.field);
    }

    let mut did = comparison.did;
    let mut expected = comparison.expected;
    // Under a rule that compares no records, the JSON has the expected value under both names.
    if !rule_spec(comparison.rule).has_hop {
        expected = expected.or(did);
        did = expected;
    }

    let [did, sent, logged, forwarded, expected] = clip_around_difference([
        did,
        comparison.sent,
        comparison.logged,
        comparison.forwarded,
        expected,
    ]);
    ComparedValues {
        subject,
        did,
        sent,
        logged,
        forwarded,
        expected,
    }
}

/// The sentences with which the result of one rule is reported.
pub struct RuleMessages {
    /// The summary when no comparison failed.
    pub passed: String,
    /// The summary when a comparison failed.
    pub failed: String,
    /// Why such a failure matters, or where to look for its cause.
    pub why: String,
}

/// Returns the sentences for a rule at one hop. The hop says which two records were compared, such
/// as what the agent did and what it sent. The sentences come from `rule_table.rs`, except where
/// the hop changes who is at fault. `agent` is the agent's display name.
pub fn rule_messages(rule: JudgeRule, hop: EvidenceHop, agent: &str) -> RuleMessages {
    match (rule, hop) {
        (JudgeRule::Hooks, EvidenceHop::DidToSent) => RuleMessages {
            failed: format!("{agent} did not call Beacon's hook for a step of the session"),
            why: format!(
                "Beacon's install decides which hooks {agent} calls, and for which tools."
            ),
            ..messages_from_table(rule)
        },
        (JudgeRule::Hooks, EvidenceHop::SentToLogged) => RuleMessages {
            failed: "one of Beacon's hooks was called but did not log the step".to_owned(),
            ..messages_from_table(rule)
        },
        (JudgeRule::Sent, _) | (_, EvidenceHop::DidToSent) => messages_about_sending(rule, agent),
        _ => messages_from_table(rule),
    }
}

fn messages_from_table(rule: JudgeRule) -> RuleMessages {
    let spec = rule_spec(rule);
    RuleMessages {
        passed: spec.passed.to_owned(),
        failed: spec.failed.to_owned(),
        why: spec.why.to_owned(),
    }
}

/// Returns the sentences for a rule when it compares what the agent did with what the agent sent.
fn messages_about_sending(rule: JudgeRule, agent: &str) -> RuleMessages {
    let failed = match rule {
        JudgeRule::Sent => format!("{agent} did something that it never sent to Beacon"),
        JudgeRule::Invented => format!("{agent} sent Beacon something that it did not do"),
        JudgeRule::Session => format!("{agent} sent a record with a missing or wrong session id"),
        JudgeRule::Once => format!("{agent} sent the same thing to Beacon more than once"),
        JudgeRule::Time => format!("{agent} sent its telemetry late, or only when it exited"),
        _ => format!("what {agent} sent to Beacon differs from what it did"),
    };
    let why = format!(
        "Beacon's settings control what {agent} sends and which hooks it calls. If this also \
         happens with `--beacon reference`, the fault is in {agent}."
    );
    RuleMessages {
        passed: format!("{agent} sent Beacon everything that it did"),
        failed,
        why,
    }
}
