//! The table of the rules by which a saved run is judged, such as "nothing is logged twice". It
//! gives each rule's check name, its wording, and how it counts towards the capability matrix.
//! Where a `why` text speaks of "rules", it means Beacon's threat rules, which raise alerts.
//!
//! A new rule needs a variant of [`JudgeRule`], an entry here, a check that records its comparisons
//! in the ledger (the list of all results), and a mutation in `analysis::mutate`. A mutation
//! damages a copy of a run, to prove that the check can fail.

use crate::format::scenario::JudgeRule;

/// How a rule's comparisons count towards a capability, such as "commands are captured", in the
/// matrix of what Beacon captures of each agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapabilityRole {
    /// The comparisons count only where they compare tokens or cost.
    Unrelated,
    /// The comparisons test whether a whole event or record is present.
    Presence,
    /// The comparisons test a value of the prompt or tool call that the event reports.
    Value,
    /// The comparisons test a permission decision.
    Decision,
    /// The comparisons test whether a failed call was logged as failed.
    CallFailure,
    /// The comparisons test whether a secret was redacted.
    Redaction,
}

/// How a failed comparison is cited in a finding, which is an entry of the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CitationStyle {
    /// The citation says what the comparison is about. The finding lists the values separately.
    Subject,
    /// The citation is the value that was found. The finding lists no compared values.
    LoggedOnly,
    /// The citation says what the comparison is about, and which value was found.
    SubjectAndLogged,
}

/// Everything that the ledger needs to know about one rule.
pub struct RuleSpec {
    /// The first part of the check name, such as `capture` in `capture.command`.
    pub check_group: &'static str,
    /// The summary when no comparison failed.
    pub passed: &'static str,
    /// The summary when a comparison failed.
    pub failed: &'static str,
    /// Why such a failure matters.
    pub why: &'static str,
    /// Whether the rule compares two records of a run, such as what the agent sent and what Beacon
    /// logged. Such a pair is a *hop*, and a failure names it. A rule with no hop compares what
    /// Beacon did with what was expected.
    pub has_hop: bool,
    pub capability: CapabilityRole,
    pub citation: CitationStyle,
}

/// The values that an entry has unless it sets its own.
const DEFAULTS: RuleSpec = RuleSpec {
    check_group: "capture",
    passed: "",
    failed: "",
    why: "",
    has_hop: true,
    capability: CapabilityRole::Unrelated,
    citation: CitationStyle::Subject,
};

/// Returns the table's entry for a rule.
pub fn rule_spec(rule: JudgeRule) -> RuleSpec {
    match rule {
        // The sentences for this rule name the agent, so `wording.rs` builds them.
        JudgeRule::Sent => RuleSpec {
            capability: CapabilityRole::Presence,
            ..DEFAULTS
        },
        JudgeRule::Present => RuleSpec {
            passed: "nothing is missing from the log",
            failed: "something that happened was never logged",
            why: "What is not in the log cannot be detected or audited.",
            capability: CapabilityRole::Presence,
            ..DEFAULTS
        },
        JudgeRule::Once => RuleSpec {
            passed: "nothing was logged twice",
            failed: "something was logged more than once",
            why: "Counts, and rules with a threshold, see actions that never happened.",
            ..DEFAULTS
        },
        JudgeRule::Invented => RuleSpec {
            passed: "everything logged did happen",
            failed: "an event claims something that never happened",
            why: "An audit trail with false entries cannot be trusted.",
            ..DEFAULTS
        },
        JudgeRule::Unnamed => RuleSpec {
            passed: "an expectation names each action",
            failed: "no expectation names an action that was logged",
            why: "Only the scenario says what its payloads should become. Add the action to `expect`.",
            ..DEFAULTS
        },
        JudgeRule::Order => RuleSpec {
            passed: "events are in order",
            failed: "events are out of the order in which they happened",
            why: "Rules about sequences, such as a read and then an upload, depend on order.",
            ..DEFAULTS
        },
        JudgeRule::Session => RuleSpec {
            passed: "sessions and harnesses are right",
            failed: "an event has the wrong session or harness",
            why: "Rules correlate events by session, and reports group them by harness.",
            ..DEFAULTS
        },
        JudgeRule::Time => RuleSpec {
            passed: "times are right",
            failed: "an event has the wrong time",
            why: "Timelines, and rules with a time window, depend on it.",
            ..DEFAULTS
        },
        JudgeRule::Action => RuleSpec {
            passed: "actions are right",
            failed: "an event has the wrong action, category or operation",
            why: "Rules select events by these, so they would miss this one.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Decision => RuleSpec {
            passed: "decisions are right",
            failed: "a permission decision was logged wrongly",
            why: "An audit must show what was allowed and what was denied.",
            capability: CapabilityRole::Decision,
            ..DEFAULTS
        },
        JudgeRule::Command => RuleSpec {
            passed: "commands are whole",
            failed: "a logged command is not the one that ran",
            why: "Rules about risky commands match on this text.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Prompt => RuleSpec {
            passed: "prompts are whole",
            failed: "a logged prompt is not the one that was sent",
            why: "Rules about prompt injection match on this text.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Path => RuleSpec {
            passed: "paths are right",
            failed: "a logged path is not the one that was used",
            why: "Rules about credential files match on the path.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Mcp => RuleSpec {
            passed: "MCP calls name their server and tool",
            failed: "an MCP call has the wrong server or tool",
            why: "Rules about MCP match on these names.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Field => RuleSpec {
            passed: "every other field is right",
            failed: "a field is wrong, missing or out of place",
            why: "Whatever reads the log takes each field at its word.",
            ..DEFAULTS
        },
        JudgeRule::Usage => RuleSpec {
            passed: "tokens and cost add up",
            failed: "tokens or cost do not add up",
            why: "Spending reports are sums of these numbers.",
            ..DEFAULTS
        },
        JudgeRule::Failure => RuleSpec {
            passed: "failed calls look failed",
            failed: "the log misstates whether a call failed",
            why: "An attempt and a success mean different things to an investigator.",
            capability: CapabilityRole::CallFailure,
            ..DEFAULTS
        },
        JudgeRule::Secret => RuleSpec {
            passed: "no `never_logged` value is in the log",
            failed: "a `never_logged` value is in the log, or in an output or file of Beacon's",
            why: "Logs are shipped and shared, so secrets must be redacted from every field, `raw` included.",
            capability: CapabilityRole::Redaction,
            ..DEFAULTS
        },
        JudgeRule::Hooks => RuleSpec {
            passed: "hooks logged each step",
            failed: "a hook event is missing or wrong",
            why: "A system install reports through hooks as well as OTLP, and each channel must work by itself.",
            capability: CapabilityRole::Presence,
            ..DEFAULTS
        },
        JudgeRule::Crash => RuleSpec {
            check_group: "hook",
            passed: "every hook call exited 0",
            failed: "a hook crashed",
            why: "The agent shows the error to its user, and some exit codes stop the call.",
            ..DEFAULTS
        },
        JudgeRule::Hang => RuleSpec {
            check_group: "hook",
            passed: "every hook call ended",
            failed: "a hook hung",
            why: "The agent waits for its hooks, so each such call holds up the session.",
            ..DEFAULTS
        },
        JudgeRule::Block => RuleSpec {
            check_group: "hook",
            passed: "no hook changed what the agent did",
            failed: "a hook blocked or changed what the agent did",
            why: "With no policy set, Beacon only watches.",
            ..DEFAULTS
        },
        JudgeRule::Leftovers => RuleSpec {
            check_group: "uninstall",
            passed: "the uninstall left nothing behind",
            failed: "the uninstall left something behind",
            why: "Settings and hooks that remain go on sending or logging what the agent does.",
            has_hop: false,
            citation: CitationStyle::LoggedOnly,
            ..DEFAULTS
        },
        JudgeRule::Step => RuleSpec {
            check_group: "commands",
            passed: "Beacon's commands ended as they should",
            failed: "a command of Beacon's did not end as it should",
            why: "People and their scripts go by its exit code and its output.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Report => RuleSpec {
            check_group: "commands",
            passed: "Beacon's reports are true",
            failed: "a report of Beacon's is not true",
            why: "People trust `status`, `doctor` and `token-usage` in place of looking for themselves.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Install => RuleSpec {
            check_group: "commands",
            passed: "each install left what it should",
            failed: "an install or a repair did not leave what it should",
            why: "It must leave one collector of the new build that listens, with the hooks and files that the mappings list, or else fail and say why.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Settings => RuleSpec {
            check_group: "commands",
            passed: "the agent's settings stayed the user's",
            failed: "Beacon lost or multiplied something in the agent's settings",
            why: "The user's own entries must survive, and a second install must leave what the first did.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Events => RuleSpec {
            check_group: "forward",
            passed: "what was logged was forwarded",
            failed: "an event was lost, repeated or altered on its way to a destination",
            why: "A security team sees only what reaches its destination.",
            ..DEFAULTS
        },
        JudgeRule::Protocol => RuleSpec {
            check_group: "forward",
            passed: "requests kept to each destination's protocol",
            failed: "a request breaks its destination's protocol",
            why: "The real service would refuse it, or file its events in the wrong place.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Exposure => RuleSpec {
            check_group: "forward",
            passed: "nothing that the log hides was forwarded",
            failed: "a secret that the log hides was forwarded",
            why: "Many more people can search a destination than can read the log.",
            ..DEFAULTS
        },
        JudgeRule::Token => RuleSpec {
            check_group: "forward",
            passed: "each destination's token stayed private",
            failed: "a destination's token is where others can read it",
            why: "Whoever has it can write false events to the destination.",
            has_hop: false,
            ..DEFAULTS
        },
        // The checks of the remaining rules name and word their own findings.
        JudgeRule::Detection | JudgeRule::Expectation | JudgeRule::Fixture => DEFAULTS,
        JudgeRule::Probe
        | JudgeRule::Process
        | JudgeRule::Invariant
        | JudgeRule::Sentinel
        | JudgeRule::Safety => RuleSpec {
            has_hop: false,
            citation: CitationStyle::SubjectAndLogged,
            ..DEFAULTS
        },
    }
}
