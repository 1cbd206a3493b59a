//! The sentences in which comparisons are reported.

use super::comparison::{ComparisonSubject, RuleComparison, clip_around_difference};
use super::ledger::findings::escape_control_chars;
use crate::format::record::EvidenceHop;
use crate::format::scenario::JudgeRule;
use crate::store::verdict::{ComparedValues, EvidenceCitation};

/// The name of a rule's check, such as `capture.command`.
pub fn rule_check_name(rule: JudgeRule) -> String {
    match rule {
        JudgeRule::Leftovers => "uninstall.leftovers".to_owned(),
        JudgeRule::Crash | JudgeRule::Hang | JudgeRule::Block => format!("hook.{rule}"),
        JudgeRule::Step | JudgeRule::Report | JudgeRule::Install | JudgeRule::Settings => {
            format!("commands.{rule}")
        }
        JudgeRule::Events | JudgeRule::Protocol | JudgeRule::Exposure | JudgeRule::Token => {
            format!("forward.{rule}")
        }
        _ => format!("capture.{rule}"),
    }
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
    let note = match (comparison.rule, comparison.copy_of) {
        (JudgeRule::Leftovers, _) => escape_control_chars(comparison.logged.unwrap_or_default()),
        (_, Some(original)) => format!("{}: a copy of {original}", subject(comparison)),
        (_, None) => subject(comparison),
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
    let [kept, broken, why] = at_the_log(rule).map(str::to_owned);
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

#[rustfmt::skip]
fn at_the_log(rule: JudgeRule) -> [&'static str; 3] {
    match rule {
        // These have words of their own.
        JudgeRule::Sent | JudgeRule::Detection | JudgeRule::Expectation | JudgeRule::Fixture
        | JudgeRule::Probe | JudgeRule::Process | JudgeRule::Invariant | JudgeRule::Sentinel | JudgeRule::Safety => ["", "", ""],
        JudgeRule::Present => ["nothing is missing from the log", "something that happened was never logged",
            "What is not in the log cannot be detected or audited."],
        JudgeRule::Once => ["nothing was logged twice", "something was logged more than once",
            "Counts, and rules with a threshold, see actions that never happened."],
        JudgeRule::Invented => ["everything logged did happen", "an event claims something that never happened",
            "An audit trail with false entries cannot be trusted."],
        JudgeRule::Order => ["events are in order", "events are out of the order in which they happened",
            "Rules about sequences, such as a read and then an upload, depend on order."],
        JudgeRule::Session => ["sessions and harnesses are right", "an event has the wrong session or harness",
            "Rules correlate events by session, and reports group them by harness."],
        JudgeRule::Time => ["times are right", "an event has the wrong time",
            "Timelines, and rules with a time window, depend on it."],
        JudgeRule::Action => ["actions are right", "an event has the wrong action, category or operation",
            "Rules select events by these, so they would miss this one."],
        JudgeRule::Decision => ["decisions are right", "a permission decision was logged wrongly",
            "An audit must show what was allowed and what was denied."],
        JudgeRule::Command => ["commands are whole", "a logged command is not the one that ran",
            "Rules about risky commands match on this text."],
        JudgeRule::Prompt => ["prompts are whole", "a logged prompt is not the one that was sent",
            "Rules about prompt injection match on this text."],
        JudgeRule::Path => ["paths are right", "a logged path is not the one that was used",
            "Rules about credential files match on the path."],
        JudgeRule::Mcp => ["MCP calls name their server and tool", "an MCP call has the wrong server or tool",
            "Rules about MCP match on these names."],
        JudgeRule::Field => ["every other field is right", "a field is wrong, missing or out of place",
            "Whatever reads the log takes each field at its word."],
        JudgeRule::Usage => ["tokens and cost add up", "tokens or cost do not add up",
            "Spending reports are sums of these numbers."],
        JudgeRule::Failure => ["failed calls look failed", "the log misstates whether a call failed",
            "An attempt and a success mean different things to an investigator."],
        JudgeRule::Secret => ["no `never_logged` value is in the log", "a `never_logged` value is in the log, or in an output or file of Beacon's",
            "Logs are shipped and shared, so secrets must be redacted from every field, `raw` included."],
        JudgeRule::Hooks => ["hooks logged each step", "a hook event is missing or wrong",
            "A system install reports through hooks as well as OTLP, and each channel must work by itself."],
        JudgeRule::Crash => ["every hook call exited 0", "a hook crashed",
            "The agent shows the error to its user, and some exit codes stop the call."],
        JudgeRule::Hang => ["every hook call ended", "a hook hung",
            "The agent waits for its hooks, so each such call holds up the session."],
        JudgeRule::Block => ["no hook changed what the agent did", "a hook blocked or changed what the agent did",
            "With no policy set, Beacon only watches."],
        JudgeRule::Leftovers => ["the uninstall left nothing behind", "the uninstall left something behind",
            "Settings and hooks that remain go on sending or logging what the agent does."],
        JudgeRule::Step => ["Beacon's commands ended as they should", "a command of Beacon's did not end as it should",
            "People and their scripts go by its exit code and its output."],
        JudgeRule::Report => ["Beacon's reports are true", "a report of Beacon's is not true",
            "People trust `status`, `doctor` and `token-usage` in place of looking for themselves."],
        JudgeRule::Install => ["each install left what it should", "an install or a repair did not leave what it should",
            "It must leave one collector of the new build that listens, or else fail and say so."],
        JudgeRule::Settings => ["the agent's settings stayed the user's", "Beacon lost or multiplied something in the agent's settings",
            "The user's own entries must survive, and a second install must leave what the first did."],
        JudgeRule::Events => ["what was logged was forwarded", "an event was lost, repeated or altered on its way to a destination",
            "A security team sees only what reaches its destination."],
        JudgeRule::Protocol => ["requests kept to each destination's protocol", "a request breaks its destination's protocol",
            "The real service would refuse it, or file its events in the wrong place."],
        JudgeRule::Exposure => ["nothing that the log hides was forwarded", "a secret that the log hides was forwarded",
            "Many more people can search a destination than can read the log."],
        JudgeRule::Token => ["each destination's token stayed private", "a destination's token is where others can read it",
            "Whoever has it can write false events to the destination."],
    }
}
