//! The rules that hold between one sent record and the event that it became.

use jiff::{SignedDuration, Timestamp};

use super::actions;
use super::faithful::{Fidelity, PATH_LIMIT, TEXT_LIMIT};
use super::logged::Logged;
use super::sent::{Measure, Record, same_amount, split_mcp_name};
use crate::event::log::CLAUDE_HARNESS;
use crate::judge::Hop;
use crate::judge::did::{DidCall, Fate};
use crate::judge::ledger::Trial;
use crate::scenario::Rule;
use strum::IntoEnumIterator;

/// Beacon writes whole seconds, rounded down.
pub fn is_time_of(logged: Timestamp, sent: Timestamp) -> bool {
    (SignedDuration::ZERO..SignedDuration::from_secs(1)).contains(&sent.duration_since(logged))
}

/// Told of each comparison, and whether the rule was kept.
type Sink<'s> = dyn FnMut(bool, Trial<'_>) + 's;

pub struct Pair<'a> {
    pub record: &'a Record,
    pub call: Option<&'a DidCall>,
    pub logged: &'a Logged,
    pub fidelity: &'a Fidelity<'a>,
}

impl Pair<'_> {
    pub fn compare(&self, sink: &mut Sink<'_>) {
        self.equal(Rule::Session, "session.id", Some(self.record.session.as_str()).filter(|id| !id.is_empty()), sink);
        self.equal(Rule::Session, "harness.name", Some(CLAUDE_HARNESS), sink);
        if let Some(time) = self.record.time {
            let kept = self.logged.time.is_some_and(|logged| is_time_of(logged, time));
            sink(kept, Trial { sent: Some(&time.to_string()), ..self.trial(Rule::Time, "timestamp") });
        }
        if self.record.body.starts_with("claude_code.") {
            self.equal(Rule::Field, "message", Some(&self.record.body), sink);
        }
        self.action(sink);
        self.prompt(sink);
        self.command(sink);
        self.path(sink);
        self.mcp(sink);
        self.tool(sink);
        self.usage(sink);
        if self.is_result() {
            self.failure(sink);
        }
    }

    fn is_result(&self) -> bool {
        self.record.name == "tool_result"
    }

    fn tool_name(&self) -> &str {
        self.record.get("tool_name").unwrap_or_default()
    }

    fn is_shell(&self) -> bool {
        actions::of_tool(self.tool_name()).is_some_and(|(action, _)| action == "command.executed")
    }

    fn trial<'t>(&'t self, rule: Rule, field: &'t str) -> Trial<'t> {
        self.logged.trial(self.record.trial(rule), field)
    }

    /// The field must be what was sent, and absent if nothing was.
    fn equal(&self, rule: Rule, field: &str, sent: Option<&str>, sink: &mut Sink<'_>) {
        if sent.is_some() || self.logged.get(field).is_some() {
            sink(self.logged.get(field) == sent, Trial { sent, ..self.trial(rule, field) });
        }
    }

    /// For a field that Beacon need not fill.
    fn equal_if_logged(&self, rule: Rule, field: &str, sent: Option<&str>, sink: &mut Sink<'_>) {
        if self.logged.get(field).is_some() && sent.is_some() {
            self.equal(rule, field, sent, sink);
        }
    }

    fn action(&self, sink: &mut Sink<'_>) {
        let (action, decision) =
            (self.logged.action(), self.record.get("decision").filter(|_| self.record.name == "tool_decision"));
        let rule = if decision.is_some() { Rule::Decision } else { Rule::Action };
        let did = self.call.map(|call| if decision.is_some() { call.fate.to_string() } else { call.tool.clone() });
        let sent = format!(
            "{}, so {}",
            decision.or(self.record.get("tool_name")).unwrap_or(&self.record.name),
            actions::usual(self.record)
        );
        let kept = actions::allows(self.record, action);
        sink(kept, Trial { did: did.as_deref(), sent: Some(&sent), ..self.trial(rule, "event.action") });
        if let Some(category) = actions::category(action).filter(|_| kept) {
            self.equal(Rule::Action, "event.category", Some(category), sink);
        }
        if let Some((_, operation @ Some(_))) = actions::of_tool(self.tool_name()).filter(|_| self.is_result()) {
            self.equal(Rule::Action, "file.operation", operation, sink);
        }
        if let Some(decision) = decision {
            let agrees =
                self.logged.get("approval.decision").map(actions::of_decision) == Some(actions::of_decision(decision));
            sink(
                agrees,
                Trial { did: did.as_deref(), sent: Some(decision), ..self.trial(Rule::Decision, "approval.decision") },
            );
            self.equal(Rule::Decision, "approval.required", Some("true"), sink);
            self.equal(Rule::Decision, "approval.reason", self.record.get("source"), sink);
        }
    }

    fn is_copy(&self, original: &str, field: &str, limit: usize) -> bool {
        self.fidelity.is_copy(original, self.logged.text(field), limit)
    }

    fn prompt(&self, sink: &mut Sink<'_>) {
        match (self.record.name == "user_prompt", self.record.get("prompt")) {
            (true, Some(prompt)) => sink(
                self.is_copy(prompt, "prompt.text", TEXT_LIMIT),
                Trial { sent: Some(prompt), ..self.trial(Rule::Prompt, "prompt.text") },
            ),
            (false, None) => self.equal(Rule::Prompt, "prompt.text", None, sink),
            _ => {}
        }
    }

    fn command(&self, sink: &mut Sink<'_>) {
        let forms = self.record.commands();
        let did = self.call.and_then(|call| call.command.as_deref());
        let fullest = forms.first().map(|(_, command)| command.as_str());
        for field in ["command.command", "tool.command"] {
            let logged = self.logged.get(field);
            if !self.is_shell() && logged.is_none() {
                continue;
            }
            let original = did.or(fullest);
            let kept = original.map_or(logged.is_none(), |original| self.is_copy(original, field, TEXT_LIMIT));
            // The fields are twins; one fault in both is reported once.
            if field == "tool.command" && logged == self.logged.get("command.command") {
                continue;
            }
            let source =
                forms.iter().find(|(_, form)| !kept && self.is_copy(form, field, TEXT_LIMIT)).map(|(place, _)| *place);
            let enough = |original: &str| {
                let needed = &original[..original.floor_char_boundary(TEXT_LIMIT)];
                forms.iter().any(|(_, form)| form.starts_with(needed))
            };
            let never_sent =
                original.is_some_and(|original| !enough(original)) && (source.is_some() || logged.is_none());
            let hop = if never_sent { Hop::DidToSent } else { Hop::SentToLogged };
            sink(kept, Trial { hop, did, sent: fullest, copy_of: source, ..self.trial(Rule::Command, field) });
        }
    }

    /// Claude Code resolves `~` and relative paths, and sends a path with the result only.
    fn path(&self, sink: &mut Sink<'_>) {
        let (did, sent) = (self.call.and_then(|call| call.path.as_deref()), self.record.path());
        let is_file_tool = actions::of_tool(self.tool_name()).is_some_and(|(_, operation)| operation.is_some());
        if self.is_shell() || !self.record.name.starts_with("tool_") {
            self.equal(Rule::Path, "file.path", None, sink);
        }
        if !self.is_result() || !is_file_tool {
            return;
        }
        let (file, tool) = (self.logged.get("file.path"), self.logged.get("tool.path"));
        let hop = if sent.is_none() && did.is_some() { Hop::DidToSent } else { Hop::SentToLogged };
        let trial = |field| Trial { hop, did, sent: sent.as_deref(), ..self.trial(Rule::Path, field) };
        sink(sent.is_some() && file == sent.as_deref(), trial("file.path"));
        if tool != file {
            sink(sent.as_ref().is_some_and(|sent| self.is_copy(sent, "tool.path", PATH_LIMIT)), trial("tool.path"));
        }
    }

    fn mcp(&self, sink: &mut Sink<'_>) {
        if self.record.get("tool_name").is_none() {
            return;
        }
        let (did, sent) = (self.call.and_then(|call| split_mcp_name(&call.tool)), self.record.mcp_names());
        for (at, field) in ["mcp.server", "mcp.tool"].into_iter().enumerate() {
            let [did, sent] = [&did, &sent].map(|names| names.as_ref().map(|names| names[at].as_str()));
            let logged = self.logged.get(field);
            if logged.is_some() || (self.is_result() && did.or(sent).is_some()) {
                let hop = if sent.is_none() && logged.is_none() { Hop::DidToSent } else { Hop::SentToLogged };
                sink(
                    logged.is_some() && (logged == sent || logged == did),
                    Trial { hop, did, sent, ..self.trial(Rule::Mcp, field) },
                );
            }
        }
    }

    fn tool(&self, sink: &mut Sink<'_>) {
        let Some(sent) = self.record.get("tool_name").filter(|_| self.record.name.starts_with("tool_")) else { return };
        let did = self.call.map(|call| call.tool.as_str());
        let mcp_tool = self.record.mcp_names().map(|[_, tool]| tool);
        for field in ["tool.name", "gen_ai.tool.name"] {
            let logged = self.logged.get(field);
            let kept = logged.is_some() && [Some(sent), did, mcp_tool.as_deref()].contains(&logged);
            sink(kept, Trial { did, sent: Some(sent), ..self.trial(Rule::Field, field) });
        }
        self.equal_if_logged(Rule::Field, "gen_ai.tool.call.id", self.record.get("tool_use_id"), sink);
        let duration = self.record.number("duration_ms").map(|ms| ms.trunc().to_string());
        // Beacon leaves out a duration of zero.
        if self.is_result()
            && self.logged.action() == "command.executed"
            && actions::of_tool(sent).is_some()
            && duration.as_deref() != Some("0")
        {
            self.equal(Rule::Field, "command.duration_ms", duration.as_deref(), sink);
        } else {
            self.equal_if_logged(Rule::Field, "command.duration_ms", duration.as_deref(), sink);
        }
    }

    fn usage(&self, sink: &mut Sink<'_>) {
        let is_request = self.record.name == "api_request";
        if is_request {
            self.equal(Rule::Field, "model", self.record.get("model"), sink);
        } else {
            self.equal_if_logged(Rule::Field, "model", self.record.get("model"), sink);
        }
        for measure in Measure::iter() {
            let (attribute, field) = measure.names();
            let (sent, logged) = (self.record.number(attribute), self.logged.number(field));
            // Beacon takes the cost from the metric alone.
            if logged.is_some() || (is_request && measure != Measure::Cost) {
                let kept = same_amount(sent.unwrap_or(0.0), logged.unwrap_or(0.0));
                sink(kept, Trial { sent: self.record.get(attribute), ..self.trial(Rule::Usage, field) });
            }
        }
    }

    fn failure(&self, sink: &mut Sink<'_>) {
        let Some(success) = self.record.get("success") else { return };
        let signs = [
            self.logged.get("error.type").map(|_| "error.type"),
            self.logged.get("command.exit_code").filter(|code| *code != "0").map(|_| "command.exit_code"),
            (self.logged.action() == "tool.failed").then_some("event.action"),
        ];
        let sign = signs.into_iter().flatten().next();
        let did = self.call.map(|call| call.fate).filter(|fate| *fate != Fate::Unfinished).map(|fate| fate.to_string());
        let sent = format!("success: {success}");
        let trial =
            Trial { did: did.as_deref(), sent: Some(&sent), ..self.trial(Rule::Failure, sign.unwrap_or("error.type")) };
        sink(sign.is_some() == (success == "false"), trial);
    }
}
