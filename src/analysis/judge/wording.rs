//! The sentences in which comparisons are reported.

use super::comparison::{ComparisonSubject, RuleComparison, clip_around_difference};
use super::ledger::findings::escape_control_chars;
use super::rule_table::{CitationStyle, rule_spec};
use crate::format::record::EvidenceHop;
use crate::format::scenario::JudgeRule;
use crate::store::verdict::{ComparedValues, EvidenceCitation};

/// The name of a rule's check, such as `capture.command`.
pub fn rule_check_name(rule: JudgeRule) -> String {
    format!("{}.{rule}", rule_spec(rule).check_group)
}

/// The name of an expectation's check, such as `expect[1].command.executed`.
pub fn expectation_check_name(index: usize, action: &str) -> String {
    format!("expect[{index}].{action}")
}

/// Such as `tool_result of call 3 (Edit)`.
fn subject(comparison: &RuleComparison<'_>) -> String {
    match comparison.subject {
        ComparisonSubject::Named(name) => name.to_owned(),
        ComparisonSubject::Source(source) => match source.call {
            Some(call) => format!(
                "{} of call {} ({})",
                source.stage_name(),
                call.number,
                call.tool.name
            ),
            None => source.stage_name(),
        },
    }
}

pub fn citation_for(comparison: &RuleComparison<'_>) -> EvidenceCitation {
    let logged = || escape_control_chars(comparison.logged.unwrap_or_default());
    let note = match (rule_spec(comparison.rule).citation, comparison.copy_of) {
        (CitationStyle::LoggedOnly, _) => logged(),
        (CitationStyle::SubjectAndLogged, _) => format!("{}: {}", subject(comparison), logged()),
        (CitationStyle::Subject, Some(original)) => {
            format!("{}: a copy of {original}", subject(comparison))
        }
        (CitationStyle::Subject, None) => subject(comparison),
    };
    let hook = comparison
        .source()
        .and_then(|source| source.hook_call)
        .filter(|_| comparison.rule == JudgeRule::Hooks);
    let note = match hook.filter(|hook| !hook.run.stderr.trim().is_empty()) {
        Some(hook) => format!(
            "{note}, which printed: {}",
            crate::base::text::excerpt(&hook.run.stderr, 240)
        ),
        None => note,
    };
    match comparison.place {
        Some(place) => {
            EvidenceCitation::at_line(place.file, place.line, note).with_field(comparison.field)
        }
        None => EvidenceCitation::from_note(note),
    }
}

pub fn compared_values(comparison: &RuleComparison<'_>) -> ComparedValues {
    let RuleComparison {
        did,
        sent,
        logged,
        forwarded,
        ..
    } = *comparison;
    let [did, sent, logged, forwarded] = clip_around_difference([did, sent, logged, forwarded]);
    let subject = match comparison.field {
        "" => subject(comparison),
        field => format!("{}: {field}", subject(comparison)),
    };
    ComparedValues {
        subject,
        did,
        sent,
        logged,
        forwarded,
    }
}

/// What is said of a rule.
pub struct RuleMessages {
    pub passed: String,
    pub failed: String,
    pub why: String,
}

/// `agent` is the agent's name in a sentence.
pub fn rule_messages(rule: JudgeRule, hop: EvidenceHop, agent: &str) -> RuleMessages {
    let spec = rule_spec(rule);
    let [kept, broken, why] = [spec.passed, spec.failed, spec.why].map(str::to_owned);
    if rule == JudgeRule::Hooks {
        return match hop {
            EvidenceHop::DidToSent => RuleMessages {
                passed: kept,
                failed: format!("{agent} never called the hook for a step"),
                why: format!(
                    "Beacon's install decides which hooks {agent} calls, and for which tools."
                ),
            },
            EvidenceHop::SentToLogged => RuleMessages {
                passed: kept,
                failed: "a hook was called and logged nothing".to_owned(),
                why,
            },
            EvidenceHop::DidToLogged | EvidenceHop::LoggedToForwarded => RuleMessages {
                passed: kept,
                failed: broken,
                why,
            },
        };
    }
    if hop != EvidenceHop::DidToSent && rule != JudgeRule::Sent {
        return RuleMessages {
            passed: kept,
            failed: broken,
            why,
        };
    }
    let broken = match rule {
        JudgeRule::Sent => format!("{agent} did not send what the agent did"),
        JudgeRule::Invented => format!("{agent} sent something that the agent did not do"),
        JudgeRule::Session => format!("{agent} sent a record without its session, or with another"),
        JudgeRule::Once => format!("{agent} sent something more than once"),
        JudgeRule::Time => format!("{agent} held its telemetry back until it exited, or for long"),
        _ => format!("what {agent} sent is not what the agent did"),
    };
    let why = format!(
        "Beacon chooses the settings under which {agent} sends telemetry and calls hooks. \
         If `--beacon reference` shows this as well, {agent} is at fault."
    );
    RuleMessages {
        passed: format!("{agent} sent what the agent did"),
        failed: broken,
        why,
    }
}
