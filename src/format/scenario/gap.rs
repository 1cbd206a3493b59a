//! Defines the rules by which the judge checks a saved run, and the known gaps that excuse a
//! failure under a rule.
//!
//! A known gap is a YAML file that describes one confirmed fault of Beacon or of an agent. A
//! failure that matches the description is listed in the verdict, but does not fail the run. The
//! description is narrow, so that any other fault still does.
//!
//! A run is observed at four stages: what the agent *did*, what it *sent* to Beacon, what Beacon
//! *logged*, and what Beacon *forwarded* to a destination such as Splunk. A *hop* leads from one
//! stage to a later one, such as sent → logged, and so says whose fault a failure is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::condition::{ConditionKey, ConditionSet, SHIPPED_FILE_PATH};
use super::gap_instead::InsteadCondition;
use super::gap_triage::{GapOwner, GapSeverity, GapTriage, StatedTriage, parse_triage_value};
use super::validate::is_safe_id;
use super::{lenient, yaml};
use crate::base::file::FileError;
use crate::format::record::EvidenceHop;

/// A requirement that the judge checks runs against. Every comparison that the judge makes belongs
/// to one rule, and a known gap names the rules whose failures it excuses.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JudgeRule {
    /// The agent must send Beacon each session, prompt and tool call, and all of its token usage.
    /// The tokens and cost must add up to what the agent counted.
    Sent,
    /// Everything that was sent must have an event in the log. So must an install. A call with
    /// several reports is lost only if no event has it.
    Present,
    /// Nothing may be logged twice.
    Once,
    /// Nothing may be sent or logged that did not happen.
    Invented,
    /// The scenario of a stand-in must name each action that its payloads are logged with.
    Unnamed,
    /// Events must be logged in the order in which they happened. That is the order within one
    /// export, and for hooks the order of the session.
    Order,
    /// An event must have the right session id and harness (agent) name.
    Session,
    /// An event must have the right time. It must be within the second before the sent time, or for
    /// a hook within its call. Under `ci exec`, the first tokens must be exported within 9 s.
    Time,
    /// An event's action, category and file operation must fit what happened.
    Action,
    /// A logged permission decision, and who made it, must be right. The user's decision must be
    /// sent as theirs.
    Decision,
    /// A logged shell command must be the one that ran.
    Command,
    /// A logged prompt must be the one that the agent was given. A prompt that the agent gave
    /// itself does not count.
    Prompt,
    /// A logged file path must be the one that was used.
    Path,
    /// A logged MCP call must name the right server and tool.
    Mcp,
    /// Every field that no other rule covers must be right. `raw.attributes` must hold every
    /// attribute that was sent, and no other of the agent's. A text may be trimmed, and truncated
    /// at its limit. A field with no source in the run is listed in the INFO `capture.unchecked`.
    Field,
    /// Logged token counts, costs and model names must be the ones that were sent. Each must be an
    /// increment, and the input must not include cached tokens.
    Usage,
    /// A tool call must be logged as failed if, and only if, it failed. That takes `error.type`, a
    /// non-zero exit code or the action `tool.failed`.
    Failure,
    /// No part of a scenario's `never_logged` values may be in Beacon's log, output or files.
    Secret,
    /// The agent must call one of Beacon's hooks (programs that it runs around each step) for each
    /// step, and that hook must log the step.
    Hooks,
    /// Each call of a hook must exit 0.
    Crash,
    /// Each call of a hook must end in time. The limit is 10 s, or less if the agent gives up
    /// sooner, and 1 s after one hang.
    Hang,
    /// No hook may block or change what the agent does. That includes allowing a call and adding
    /// words for the model, unless a mapping declares it.
    Block,
    /// An uninstall must leave no settings, hooks or files behind. Settings, hooks and systemd
    /// units are facts, and other files are a convention.
    Leftovers,
    /// A `beacon` command must end as its scenario step says, and must never crash.
    Step,
    /// The output of `status`, `doctor` and `token-usage` must be true. `token-usage` must equal
    /// the agent's own count, less what a known gap kept from the log. `doctor` must mention each
    /// broken thing, fail for a stopped collector, and fail nothing that works.
    Report,
    /// An install or a repair must leave one working collector (Beacon's telemetry server), or else
    /// fail and say so. It must have the hooks and files that the mappings list.
    Install,
    /// The user's own agent settings must survive an install, and a reinstall must add nothing.
    Settings,
    /// A forwarding destination must get each logged event once and unaltered, and nothing else.
    /// Falcon's events are compared with the log, and Splunk's with `raw` and with what the agent
    /// sent. Events of hooks are not forwarded.
    Events,
    /// Each request to a forwarding destination must follow that destination's protocol.
    Protocol,
    /// A secret that the log redacts must not be forwarded.
    Exposure,
    /// A forwarding destination's access token must stay in Beacon's private settings. It may not
    /// be in the log, an output or a command line.
    Token,
    /// Threat rules are Beacon's own rules for suspicious activity. Those that a scenario lists in
    /// `detects` must fire, and those in `never_detects` must not. The checks are `detects.RULE`
    /// and `never_detects.RULE`. For a gap, the id of a silent rule is `did`, and that of one that
    /// fires is `logged`.
    Detection,
    /// Each of a scenario's own expectations of the log must be met. A gap names this rule only for
    /// a fault that no other rule reveals. The checks are `expect[N].ACTION`, counting from 0. For
    /// a gap, `did` is the scenario's id and what it wants, and `logged` is the miss.
    Expectation,
    /// A threat rule comes with fixtures, which are example events for testing it. When a real
    /// agent acts a fixture out, the threat rule must give the same result as for the written
    /// events. A gap's conditions can test `agent`, `via`, `field`, `logged`, `kind` (such as
    /// `cannot fire`) and `did`, which is `RULE/FIXTURE`.
    Fixture,
    /// The probes must pass. These test a restart, a rollback and an uninstall of Beacon at the end
    /// of an install scenario. The checks are `reinstall.*`, `rollback.*` and `uninstall.*`, and
    /// one that gave no answer is a WARN. For a gap of this rule or the next three, `subject` is
    /// the name of the check, and `logged` says what is wrong, without process ids.
    Probe,
    /// Beacon's programs must keep running, end in time and exit successfully. The checks are
    /// `beacon.ended`, `beacon.collector_alive` and `beacon.exit_code`, and `detects` if the scan
    /// crashes. `ci exec` must end within 30 s of the agent, `scan` in 60 s, and an `endpoint`
    /// command in 90 s.
    Process,
    /// Every line of the log must be a valid event with a readable time. The checks are
    /// `invariant.jsonl_parseable`, `.schema_valid`, `.event_size` and `.timestamp_parseable`. Two
    /// more never fail: `.timestamp_order` reports an event that is over 5 s behind its session and
    /// channel, and `.known_actions` an unknown action.
    Invariant,
    /// The sentinel is a file that the agent writes to prove that it acted. If the run has no
    /// transcript of what the agent did, that write at least must be logged. The check is
    /// `sentinel.write_logged`.
    Sentinel,
    /// The run must start, leave the host unchanged and leak no API key. No gap can excuse this.
    /// The checks are `safety.host_untouched`, `safety.secret_not_in_argv`,
    /// `invariant.no_secret_leak`, `beacon.started` and `beacon.log_exists`. A log line that is too
    /// long to search for the key also fails.
    Safety,
}

impl JudgeRule {
    /// Whether a known gap may name this rule.
    pub fn is_excusable(self) -> bool {
        self != Self::Safety
    }
}

/// One confirmed fault of Beacon or of an agent, which does not fail a run.
#[derive(Clone, Debug)]
pub struct KnownGap {
    /// The file that the gap was read from.
    pub path: PathBuf,
    pub id: String,
    pub triage: GapTriage,
    stated_triage: StatedTriage,
    /// The rules that the fault breaks: the file's `rule`, followed by those in `also`.
    pub rules: Vec<JudgeRule>,
    /// The hop at which the fault occurs, if the file names one. See [`Self::applies_to_hop`].
    hop: Option<EvidenceHop>,
    /// What goes wrong, in words for the user.
    pub reason: String,
    /// The id of a scenario that shows the fault.
    pub scenario_id: String,
    /// The situation in which the fault occurs. A run that passes in this situation shows that the
    /// gap is fixed.
    pub when: ConditionSet,
    /// What the failure looks like. A different failure in the same situation is not excused.
    pub excuses: ConditionSet,
    /// What the event must hold in place of the right value for the failure to be excused.
    pub instead: Vec<InsteadCondition>,
    /// Whether the fault depends on timing, so that a run without it does not show a fix.
    pub is_intermittent: bool,
}

/// The keys of a gap file, before they are validated.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a known gap, with `id`, `rule`, `excuses`, `reason` and `scenario`"
)]
struct KnownGapYaml {
    /// The gap's name. A gap with the id of a shipped one replaces it.
    id: String,
    /// `high`, `medium` (the default) or `low`.
    #[serde(default, deserialize_with = "lenient::text")]
    severity: Option<String>,
    /// Who would have to fix it: `beacon`, `agent` or `by_design`. The default is `agent` for
    /// `hop: did_to_sent`, and otherwise `beacon`.
    #[serde(default, deserialize_with = "lenient::text")]
    owner: Option<String>,
    /// A name that groups the gaps for one fault with different agents. The default is the id.
    #[serde(default, deserialize_with = "lenient::text")]
    fault: Option<String>,
    /// The rule that the fault breaks.
    rule: JudgeRule,
    /// Further rules that the same fault breaks.
    #[serde(default)]
    also: Vec<JudgeRule>,
    /// The stage at which the fault occurs. A fault of an agent needs `did_to_sent`, with `agent`
    /// and `agent_version` in `when`. No other gap applies at that stage.
    hop: Option<EvidenceHop>,
    /// Conditions for the situation in which the fault occurs. A run that passes in this situation
    /// shows that the gap is fixed.
    #[serde(default)]
    when: BTreeMap<String, String>,
    /// Conditions for what the failure looks like. Any other failure still fails.
    excuses: BTreeMap<String, String>,
    /// Fields outside `raw`, each with a pattern that the same event must match. `{{expected}}`
    /// stands for the right value, `{{sent}}` for any text that was sent for the event, and `^$`
    /// for an absent field.
    #[serde(default)]
    instead: BTreeMap<String, String>,
    /// Whether the fault depends on timing. Such a gap is never reported as fixed.
    #[serde(default, deserialize_with = "lenient::flag")]
    sometimes: bool,
    /// What goes wrong, in words for the user.
    #[serde(deserialize_with = "lenient::required_text")]
    reason: String,
    /// The id of a scenario that shows the fault.
    #[serde(deserialize_with = "lenient::required_text")]
    scenario: String,
}

impl KnownGapYaml {
    fn stated_triage(&self, path: &Path, text: &str) -> Result<StatedTriage, FileError> {
        let invalid = |key: &str, value: &str, fix: String| {
            let message = format!("`{value}` is not a valid {key}");
            yaml::error_at_key(path, text, key, message).with_fix(fix)
        };
        let mut stated = StatedTriage::default();
        if let Some(value) = &self.severity {
            let severity = parse_triage_value(value).map_err(|fix| invalid("severity", value, fix));
            stated.severity = Some(severity?);
        }
        if let Some(value) = &self.owner {
            let owner = parse_triage_value(value).map_err(|fix| invalid("owner", value, fix));
            stated.owner = Some(owner?);
        }
        stated.fault = self.fault.as_ref().map(|fault| fault.trim().to_owned());
        Ok(stated)
    }

    fn default_triage(&self) -> GapTriage {
        GapTriage {
            severity: GapSeverity::Medium,
            owner: match self.hop {
                Some(EvidenceHop::DidToSent) => GapOwner::Agent,
                _ => GapOwner::Beacon,
            },
            fault: self.id.clone(),
        }
    }
}

impl KnownGap {
    /// Whether the gap comes with this program, and is not the user's own.
    pub fn is_shipped(&self) -> bool {
        self.path == Path::new(SHIPPED_FILE_PATH)
    }

    /// Parses and validates the `text` of the gap file at `path`. Fails with the first error.
    pub fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let file: KnownGapYaml = yaml::parse(path, text)?;
        let error_at = |key: &str, message: &str, fix: &str| {
            FileError::new(path, yaml::line_of_key(text, key), message).with_fix(fix)
        };

        if !is_safe_id(&file.id) {
            let fix = "use letters, digits, `.`, `_` and `-`";
            return Err(error_at(
                "id",
                "the id has characters that are not allowed",
                fix,
            ));
        }

        let stated_triage = file.stated_triage(path, text)?;
        let triage = stated_triage.with_defaults(&file.default_triage());

        let mut rules = vec![file.rule];
        rules.extend(file.also);
        if let Some(&rule) = rules.iter().find(|rule| !rule.is_excusable()) {
            return Err(error_at(
                if rule == file.rule { "rule" } else { "also" },
                &format!("no gap can excuse the rule `{rule}`"),
                "remove it: a run that never started, changed the host or leaked a key always fails",
            ));
        }

        if file.excuses.is_empty() {
            let message = "`excuses` is empty, so the gap would hide everything";
            let fix = "describe the wrong value, such as `excuses: { logged: ^$ }`";
            return Err(error_at("excuses", message, fix));
        }
        for (key, value) in [("reason", &file.reason), ("scenario", &file.scenario)] {
            if value.is_empty() {
                let fix = "say what goes wrong, and which scenario shows it";
                return Err(error_at(key, &format!("`{key}` is blank"), fix));
            }
        }

        let when = ConditionSet::parse(&file.when, "when", path, text)?;
        let names_agent_release = when.has_condition_on(&ConditionKey::Agent)
            && when.has_condition_on(&ConditionKey::AgentVersion);
        if file.hop == Some(EvidenceHop::DidToSent) && !names_agent_release {
            return Err(error_at(
                "hop",
                "`hop: did_to_sent` blames an agent, but the gap names none",
                "add `agent` and `agent_version` to `when`",
            ));
        }
        let excuses = ConditionSet::parse(&file.excuses, "excuses", path, text)?;
        let instead = InsteadCondition::parse_all(file.instead, path, text)?;

        Ok(Self {
            path: path.to_owned(),
            id: file.id,
            triage,
            stated_triage,
            rules,
            hop: file.hop,
            reason: file.reason.trim().to_owned(),
            scenario_id: file.scenario,
            when,
            excuses,
            instead,
            is_intermittent: file.sometimes,
        })
    }

    /// Takes the severity, owner and fault that this gap's file leaves out from the gap that it
    /// replaces, so that a copy from before those keys existed keeps its place in the list.
    pub(super) fn inherit_triage(&mut self, replaced_gap: &Self) {
        self.triage = self.stated_triage.with_defaults(&replaced_gap.triage);
    }

    /// Whether the fault is in what the agent sends, so that it occurs whether or not Beacon is the
    /// receiver.
    pub fn is_agent_fault(&self) -> bool {
        self.hop == Some(EvidenceHop::DidToSent)
    }

    /// Whether this gap can excuse a failure at `hop`.
    pub fn applies_to_hop(&self, hop: EvidenceHop) -> bool {
        match self.hop {
            // A gap that names no hop is Beacon's, so it cannot excuse what the agent sent.
            None => hop != EvidenceHop::DidToSent,
            // The hop did → logged includes the agent's part, did → sent.
            Some(EvidenceHop::DidToSent) => {
                matches!(hop, EvidenceHop::DidToSent | EvidenceHop::DidToLogged)
            }
            Some(gap_hop) => gap_hop == hop,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL_HOPS: [EvidenceHop; 4] = [
        EvidenceHop::DidToSent,
        EvidenceHop::SentToLogged,
        EvidenceHop::DidToLogged,
        EvidenceHop::LoggedToForwarded,
    ];

    /// A rule and a failure, which together with the keys from [`parse_gap`] make a valid gap.
    const VALID_KEYS: &str = "rule: mcp\nexcuses: { logged: ^$ }\n";

    fn parse_gap(keys: &str) -> Result<KnownGap, FileError> {
        let text = format!("id: gap\nreason: A fault.\nscenario: example\n{keys}");
        KnownGap::parse(Path::new("gap.yaml"), &text)
    }

    /// Returns the hops at which a gap with these additional keys can excuse a failure.
    fn applicable_hops(keys: &str) -> Vec<EvidenceHop> {
        let gap = parse_gap(&format!("{VALID_KEYS}{keys}")).unwrap();
        ALL_HOPS
            .into_iter()
            .filter(|hop| gap.applies_to_hop(*hop))
            .collect()
    }

    #[test]
    fn a_gap_without_a_hop_never_excuses_what_the_agent_sent() {
        assert_eq!(applicable_hops(""), ALL_HOPS[1..]);
    }

    #[test]
    fn a_gap_of_beacons_applies_only_at_the_hop_that_it_names() {
        assert_eq!(
            applicable_hops("hop: sent_to_logged"),
            [EvidenceHop::SentToLogged]
        );
    }

    #[test]
    fn an_agents_gap_applies_at_both_hops_that_include_the_agent() {
        assert_eq!(
            applicable_hops("hop: did_to_sent\nwhen: { agent: ^a$, agent_version: ^1 }"),
            [EvidenceHop::DidToSent, EvidenceHop::DidToLogged]
        );
    }

    #[test]
    fn an_agents_gap_must_name_the_agent_and_its_version() {
        for when in ["{ agent: ^a$ }", "{ agent_version: ^1 }"] {
            let error =
                parse_gap(&format!("{VALID_KEYS}hop: did_to_sent\nwhen: {when}")).unwrap_err();
            assert!(error.message.contains("names none"), "{}", error.message);
        }
    }

    fn triage_of(keys: &str) -> (GapSeverity, GapOwner) {
        let triage = parse_gap(&format!("{VALID_KEYS}{keys}")).unwrap().triage;
        (triage.severity, triage.owner)
    }

    #[test]
    fn severity_and_owner_are_optional_and_read_as_people_type_them() {
        assert_eq!(triage_of(""), (GapSeverity::Medium, GapOwner::Beacon));
        assert_eq!(
            triage_of("hop: did_to_sent\nwhen: { agent: ^a$, agent_version: ^1 }"),
            (GapSeverity::Medium, GapOwner::Agent)
        );
        assert_eq!(
            triage_of("severity: High\nowner: by design"),
            (GapSeverity::High, GapOwner::ByDesign)
        );
    }

    #[test]
    fn an_unknown_severity_is_refused_with_its_line_and_the_choices() {
        let error = parse_gap(&format!("{VALID_KEYS}severity: urgent")).unwrap_err();
        let text = error.to_string();
        assert!(text.contains("gap.yaml:6"), "{text}");
        assert!(text.contains("use one of high, medium, low"), "{text}");
    }

    #[test]
    fn a_gap_may_not_name_the_safety_rule() {
        for rules in ["rule: safety", "rule: mcp\nalso: [safety]"] {
            let error = parse_gap(&format!("{rules}\nexcuses: {{ logged: ^$ }}")).unwrap_err();
            assert_eq!(error.message, "no gap can excuse the rule `safety`");
        }
    }

    #[test]
    fn a_gap_may_not_excuse_every_failure() {
        for excuses in ["{}", "{ logged: '' }"] {
            let error = parse_gap(&format!("rule: mcp\nexcuses: {excuses}")).unwrap_err();
            assert!(error.message.contains("everything"), "{}", error.message);
        }
    }
}
