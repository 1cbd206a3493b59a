//! The table of the rules by which a saved run is judged, such as "nothing is logged twice". It
//! gives each rule's check name, its wording, and how it counts towards the capability matrix.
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
            failed: "something that happened is missing from the log",
            why: "What is not in the log cannot be detected or audited.",
            capability: CapabilityRole::Presence,
            ..DEFAULTS
        },
        JudgeRule::Once => RuleSpec {
            passed: "nothing was logged twice",
            failed: "something was logged more than once",
            why: "Duplicates inflate counts, and can set off threat rules that have a threshold.",
            ..DEFAULTS
        },
        JudgeRule::Invented => RuleSpec {
            passed: "every logged event really happened",
            failed: "an event reports something that never happened",
            why: "An audit trail with false entries cannot be trusted.",
            ..DEFAULTS
        },
        JudgeRule::Unnamed => RuleSpec {
            passed: "every logged action is listed in the scenario's `expect`",
            failed: "Beacon logged an action that the scenario's `expect` does not list",
            why: "No real agent runs in this scenario, so only `expect` defines what should be \
                logged. If the action is right, add it there.",
            ..DEFAULTS
        },
        JudgeRule::Order => RuleSpec {
            passed: "events are logged in the order in which they happened",
            failed: "events are not logged in the order in which they happened",
            why: "Threat rules about sequences, such as a read and then an upload, depend on the \
                order.",
            ..DEFAULTS
        },
        JudgeRule::Session => RuleSpec {
            passed: "events have the right session id and agent name",
            failed: "an event has the wrong session id or agent name (`harness`)",
            why: "Threat rules correlate events by session, and reports group them by agent.",
            ..DEFAULTS
        },
        JudgeRule::Time => RuleSpec {
            passed: "events have the right timestamps",
            failed: "an event has the wrong timestamp",
            why: "Timelines, and threat rules with a time window, depend on the timestamp.",
            ..DEFAULTS
        },
        JudgeRule::Action => RuleSpec {
            passed: "events have the right action, category and file operation",
            failed: "an event has the wrong action, category or file operation",
            why: "Threat rules select events by these fields, so they would miss this event.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Decision => RuleSpec {
            passed: "permission decisions are logged correctly",
            failed: "a permission decision was logged incorrectly",
            why: "An audit must show what was allowed and what was denied.",
            capability: CapabilityRole::Decision,
            ..DEFAULTS
        },
        JudgeRule::Command => RuleSpec {
            passed: "logged commands match the ones that ran",
            failed: "a logged command differs from the one that ran",
            why: "Threat rules about risky commands match on the command's text.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Prompt => RuleSpec {
            passed: "logged prompts match the ones that were given",
            failed: "a logged prompt differs from the one that was given",
            why: "Threat rules about prompt injection match on the prompt's text.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Path => RuleSpec {
            passed: "logged file paths match the ones that were used",
            failed: "a logged file path differs from the one that was used",
            why: "Threat rules about credential files match on the file path.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Mcp => RuleSpec {
            passed: "MCP calls are logged with the right server and tool",
            failed: "an MCP call is logged with a wrong or missing server or tool name",
            why: "Threat rules about MCP match on the server and tool names.",
            capability: CapabilityRole::Value,
            ..DEFAULTS
        },
        JudgeRule::Field => RuleSpec {
            passed: "all other fields have the right values",
            failed: "a logged field is wrong, missing or unexpected",
            why: "Programs that read the log trust the value of each field.",
            ..DEFAULTS
        },
        JudgeRule::Usage => RuleSpec {
            passed: "logged token counts and costs match the agent's usage",
            failed: "logged token counts, costs or model names do not match the agent's usage",
            why: "Spending reports are sums of these numbers.",
            ..DEFAULTS
        },
        JudgeRule::Failure => RuleSpec {
            passed: "tool calls are logged as failed exactly when they failed",
            failed: "a failed tool call is logged as successful, or a successful one as failed",
            why: "An investigator needs to know whether an action succeeded or was only attempted.",
            capability: CapabilityRole::CallFailure,
            ..DEFAULTS
        },
        JudgeRule::Secret => RuleSpec {
            passed: "none of the scenario's test secrets (`never_logged`) is in the log",
            failed: "a test secret (`never_logged`) leaked into Beacon's log, output or files",
            why: "Logs are shipped and shared, so secrets must be redacted from every field, `raw` included.",
            capability: CapabilityRole::Redaction,
            ..DEFAULTS
        },
        JudgeRule::Hooks => RuleSpec {
            passed: "Beacon's hooks logged each step of the session",
            failed: "an event from one of Beacon's hooks is missing or wrong",
            why: "An installed Beacon can collect through hooks as well as OTLP telemetry, and \
                each must work without the other.",
            capability: CapabilityRole::Presence,
            ..DEFAULTS
        },
        JudgeRule::Crash => RuleSpec {
            check_group: "hook",
            passed: "every call of Beacon's hooks exited 0",
            failed: "one of Beacon's hooks crashed or exited with an error",
            why: "The agent shows the error to its user, and some exit codes block the tool call.",
            ..DEFAULTS
        },
        JudgeRule::Hang => RuleSpec {
            check_group: "hook",
            passed: "every call of Beacon's hooks finished in time",
            failed: "one of Beacon's hooks hung",
            why: "The agent waits for its hooks, so a hook that hangs stalls the session.",
            ..DEFAULTS
        },
        JudgeRule::Block => RuleSpec {
            check_group: "hook",
            passed: "Beacon's hooks did not change what the agent did",
            failed: "one of Beacon's hooks blocked or changed what the agent did",
            why: "Unless a policy is set, Beacon must only observe the agent.",
            ..DEFAULTS
        },
        JudgeRule::Leftovers => RuleSpec {
            check_group: "uninstall",
            passed: "the uninstall left nothing behind",
            failed: "the uninstall left files, settings or hooks behind",
            why: "Leftover settings and hooks can keep sending or logging what the agent does.",
            has_hop: false,
            citation: CitationStyle::LoggedOnly,
            ..DEFAULTS
        },
        JudgeRule::Step => RuleSpec {
            check_group: "commands",
            passed: "`beacon` commands gave the expected exit codes and output",
            failed: "a `beacon` command did not give the expected exit code or output",
            why: "Users and their scripts rely on the command's exit code and output.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Report => RuleSpec {
            check_group: "commands",
            passed: "Beacon's `status`, `doctor` and `token-usage` reports are accurate",
            failed: "Beacon's `status`, `doctor` or `token-usage` reported something incorrect",
            why: "Users rely on these reports instead of checking for themselves.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Install => RuleSpec {
            check_group: "commands",
            passed: "each install left Beacon correctly set up",
            failed: "an install or a repair did not leave Beacon correctly set up",
            why: "It must leave exactly one collector listening, from the new build, with the \
                hooks and files that the mappings list. Otherwise it must fail and say why.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Settings => RuleSpec {
            check_group: "commands",
            passed: "Beacon preserved the user's own agent settings",
            failed: "Beacon lost or duplicated an entry in the agent's settings",
            why: "The user's own entries must survive an install, and a second install must not \
                change the result.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Events => RuleSpec {
            check_group: "forward",
            passed: "logged events were forwarded to each destination",
            failed: "an event was lost, duplicated or altered when it was forwarded",
            why: "A security team sees only the events that reach its destination, such as Splunk.",
            ..DEFAULTS
        },
        JudgeRule::Protocol => RuleSpec {
            check_group: "forward",
            passed: "forwarding requests follow each destination's protocol",
            failed: "a forwarding request does not follow its destination's protocol",
            why: "The real service would reject the request, or store its events in the wrong \
                place.",
            has_hop: false,
            ..DEFAULTS
        },
        JudgeRule::Exposure => RuleSpec {
            check_group: "forward",
            passed: "no secret that is redacted in the log was forwarded",
            failed: "a secret that is redacted in the log was forwarded unredacted",
            why: "Many more people can search a destination such as Splunk than can read the \
                local log.",
            ..DEFAULTS
        },
        JudgeRule::Token => RuleSpec {
            check_group: "forward",
            passed: "the access token of each forwarding destination stayed private",
            failed: "the access token of a forwarding destination is exposed where others can \
                read it",
            why: "Anyone who has the token can write false events to the destination.",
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
