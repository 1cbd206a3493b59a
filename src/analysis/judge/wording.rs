//! The sentences in which comparisons are reported.

use super::comparison::{Comparison, Subject, around_difference};
use super::findings::visible;
use crate::format::record::Hop;
use crate::format::scenario::Rule;
use crate::store::verdict::{Citation, Values};

/// The name of a rule's check, such as `capture.command`.
pub fn rule_check(rule: Rule) -> String {
    match rule {
        Rule::Leftovers => "uninstall.leftovers".to_owned(),
        Rule::Crash | Rule::Hang | Rule::Block => format!("hook.{rule}"),
        Rule::Step | Rule::Report | Rule::Install | Rule::Settings => format!("commands.{rule}"),
        Rule::Events | Rule::Protocol | Rule::Exposure | Rule::Token => format!("forward.{rule}"),
        _ => format!("capture.{rule}"),
    }
}

/// The name of an expectation's check, such as `expect[1].command.executed`.
pub fn expectation_check(index: usize, action: &str) -> String {
    format!("expect[{index}].{action}")
}

/// Such as `tool_result of call 3 (Edit)`.
fn subject(comparison: &Comparison<'_>) -> String {
    match comparison.subject {
        Subject::Named(name) => name.to_owned(),
        Subject::Source(source) => match source.call {
            Some(call) => format!(
                "{} of call {} ({})",
                source.stage(),
                call.number,
                call.tool.name
            ),
            None => source.stage(),
        },
    }
}

pub fn citation(comparison: &Comparison<'_>) -> Citation {
    let note = match (comparison.rule, comparison.copy_of) {
        (Rule::Leftovers, _) => visible(comparison.logged.unwrap_or_default()),
        (_, Some(original)) => format!("{}: a copy of {original}", subject(comparison)),
        (_, None) => subject(comparison),
    };
    let hook = comparison
        .source()
        .and_then(|source| source.hook)
        .filter(|_| comparison.rule == Rule::Hooks);
    let note = match hook.filter(|hook| !hook.run.stderr.trim().is_empty()) {
        Some(hook) => format!(
            "{note}, which printed: {}",
            crate::base::text::excerpt(&hook.run.stderr, 240)
        ),
        None => note,
    };
    match comparison.place {
        Some(place) => Citation::at(place.file, place.line, note).field(comparison.field),
        None => Citation::note(note),
    }
}

pub fn values(comparison: &Comparison<'_>) -> Values {
    let Comparison {
        did,
        sent,
        logged,
        forwarded,
        ..
    } = *comparison;
    let [did, sent, logged, forwarded] = around_difference([did, sent, logged, forwarded]);
    let subject = match comparison.field {
        "" => subject(comparison),
        field => format!("{}: {field}", subject(comparison)),
    };
    Values {
        subject,
        did,
        sent,
        logged,
        forwarded,
    }
}

/// What is said of a rule.
pub struct Wording {
    pub kept: String,
    pub broken: String,
    pub why: String,
}

/// `agent` is the agent's name in a sentence.
pub fn of_rule(rule: Rule, hop: Hop, agent: &str) -> Wording {
    let [kept, broken, why] = at_the_log(rule).map(str::to_owned);
    if rule == Rule::Hooks {
        return match hop {
            Hop::DidToSent => Wording {
                kept,
                broken: format!("{agent} never called the hook for a step"),
                why: format!(
                    "Beacon's install decides which hooks {agent} calls, and for which tools."
                ),
            },
            Hop::SentToLogged => Wording {
                kept,
                broken: "a hook was called and logged nothing".to_owned(),
                why,
            },
            Hop::DidToLogged | Hop::LoggedToForwarded => Wording { kept, broken, why },
        };
    }
    if hop != Hop::DidToSent && rule != Rule::Sent {
        return Wording { kept, broken, why };
    }
    let broken = match rule {
        Rule::Sent => format!("{agent} did not send what the agent did"),
        Rule::Invented => format!("{agent} sent something that the agent did not do"),
        Rule::Session => format!("{agent} sent a record without its session, or with another"),
        Rule::Once => format!("{agent} sent something more than once"),
        Rule::Time => format!("{agent} held its telemetry back until it exited, or for long"),
        _ => format!("what {agent} sent is not what the agent did"),
    };
    let why = format!(
        "Beacon chooses the settings under which {agent} sends telemetry and calls hooks. \
         If `--beacon reference` shows this as well, {agent} is at fault."
    );
    Wording {
        kept: format!("{agent} sent what the agent did"),
        broken,
        why,
    }
}

#[rustfmt::skip]
fn at_the_log(rule: Rule) -> [&'static str; 3] {
    match rule {
        // These have words of their own.
        Rule::Sent | Rule::Detection | Rule::Expectation | Rule::Fixture => ["", "", ""],
        Rule::Present => ["nothing is missing from the log", "something that happened was never logged",
            "What is not in the log cannot be detected or audited."],
        Rule::Once => ["nothing was logged twice", "something was logged more than once",
            "Counts, and rules with a threshold, see actions that never happened."],
        Rule::Invented => ["everything logged did happen", "an event claims something that never happened",
            "An audit trail with false entries cannot be trusted."],
        Rule::Order => ["events are in order", "events are out of the order in which they happened",
            "Rules about sequences, such as a read and then an upload, depend on order."],
        Rule::Session => ["sessions and harnesses are right", "an event has the wrong session or harness",
            "Rules correlate events by session, and reports group them by harness."],
        Rule::Time => ["times are right", "an event has the wrong time",
            "Timelines, and rules with a time window, depend on it."],
        Rule::Action => ["actions are right", "an event has the wrong action, category or operation",
            "Rules select events by these, so they would miss this one."],
        Rule::Decision => ["decisions are right", "a permission decision was logged wrongly",
            "An audit must show what was allowed and what was denied."],
        Rule::Command => ["commands are whole", "a logged command is not the one that ran",
            "Rules about risky commands match on this text."],
        Rule::Prompt => ["prompts are whole", "a logged prompt is not the one that was sent",
            "Rules about prompt injection match on this text."],
        Rule::Path => ["paths are right", "a logged path is not the one that was used",
            "Rules about credential files match on the path."],
        Rule::Mcp => ["MCP calls name their server and tool", "an MCP call has the wrong server or tool",
            "Rules about MCP match on these names."],
        Rule::Field => ["every other field is right", "a field is wrong, missing or out of place",
            "Whatever reads the log takes each field at its word."],
        Rule::Usage => ["tokens and cost add up", "tokens or cost do not add up",
            "Spending reports are sums of these numbers."],
        Rule::Failure => ["failed calls look failed", "the log misstates whether a call failed",
            "An attempt and a success mean different things to an investigator."],
        Rule::Secret => ["no `never_logged` value is in the log", "a `never_logged` value is in the log, or in an output or file of Beacon's",
            "Logs are shipped and shared, so secrets must be redacted from every field, `raw` included."],
        Rule::Hooks => ["hooks logged each step", "a hook event is missing or wrong",
            "A system install reports through hooks as well as OTLP, and each channel must work by itself."],
        Rule::Crash => ["every hook call exited 0", "a hook crashed",
            "The agent shows the error to its user, and some exit codes stop the call."],
        Rule::Hang => ["every hook call ended", "a hook hung",
            "The agent waits for its hooks, so each such call holds up the session."],
        Rule::Block => ["no hook changed what the agent did", "a hook blocked or changed what the agent did",
            "With no policy set, Beacon only watches."],
        Rule::Leftovers => ["the uninstall left nothing behind", "the uninstall left something behind",
            "Settings and hooks that remain go on sending or logging what the agent does."],
        Rule::Step => ["Beacon's commands ended as they should", "a command of Beacon's did not end as it should",
            "People and their scripts go by its exit code and its output."],
        Rule::Report => ["Beacon's reports are true", "a report of Beacon's is not true",
            "People trust `status`, `doctor` and `token-usage` in place of looking for themselves."],
        Rule::Install => ["each install left what it should", "an install or a repair did not leave what it should",
            "It must leave one collector of the new build that listens, or else fail and say so."],
        Rule::Settings => ["the agent's settings stayed the user's", "Beacon lost or multiplied something in the agent's settings",
            "The user's own entries must survive, and a second install must leave what the first did."],
        Rule::Events => ["what was logged was forwarded", "an event was lost, repeated or altered on its way to a destination",
            "A security team sees only what reaches its destination."],
        Rule::Protocol => ["requests kept to each destination's protocol", "a request breaks its destination's protocol",
            "The real service would refuse it, or file its events in the wrong place."],
        Rule::Exposure => ["nothing that the log hides was forwarded", "a secret that the log hides was forwarded",
            "Many more people can search a destination than can read the log."],
        Rule::Token => ["each destination's token stayed private", "a destination's token is where others can read it",
            "Whoever has it can write false events to the destination."],
    }
}
