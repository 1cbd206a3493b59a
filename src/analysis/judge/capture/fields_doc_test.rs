//! The test that keeps the table in `docs/fields.md` true. `UPDATE_DOCS=1 cargo test --lib fields_page` rewrites it.

use strum::IntoEnumIterator;

use super::field_table::{
    ALL_KINDS, CALL_KINDS, EventHeaderFact, EventKindSet, FIELD_SPECS, FieldValueSource, GuestFact,
    HOOK_KINDS, SENT_KINDS, ToolCallFact,
};
use crate::format::record::ReportedEventKind;

const START: &str = "| Field | Rule | Held to | Required on | Also allowed on |";

/// The kinds that are in `kinds` and not in `besides`, with the largest groups by their names.
fn names(kinds: EventKindSet, besides: Option<EventKindSet>) -> String {
    let mut left: Vec<ReportedEventKind> = ReportedEventKind::iter()
        .filter(|kind| kinds.contains(*kind) && !besides.is_some_and(|other| other.contains(*kind)))
        .collect();
    let mut named = Vec::new();
    for (name, group) in [
        ("all", ALL_KINDS),
        ("sent", SENT_KINDS),
        ("hooks", HOOK_KINDS),
        ("calls", CALL_KINDS),
    ] {
        if ReportedEventKind::iter()
            .filter(|kind| group.contains(*kind))
            .all(|kind| left.contains(&kind))
        {
            left.retain(|kind| !group.contains(*kind));
            named.push(name.to_owned());
        }
    }
    named.extend(left.iter().map(|kind| format!("`{kind}`")));
    named.join(", ")
}

#[test]
fn the_fields_page_has_this_table() {
    let rows = FIELD_SPECS.iter().map(|field| {
        let (required, allowed) = (
            names(field.required_on, None),
            names(field.also_allowed_on, Some(field.required_on)),
        );
        format!(
            "| `{}` | `{}` | {} | {required} | {allowed} |\n",
            field.path,
            field.rule,
            field.value_source.describe()
        )
    });
    let table = format!(
        "{START}\n|---|---|---|---|---|\n{}",
        rows.collect::<String>()
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/fields.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (before, written) = page.split_at(page.find(START).unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, format!("{before}{table}")).unwrap();
    }
    assert_eq!(written, table);
}

impl FieldValueSource {
    /// Its name in the docs.
    fn describe(self) -> String {
        let words = match self {
            Self::Constant(value) => return format!("always `{value}`"),
            Self::Usage(measure) => return format!("the {measure} sent, as an increment"),
            Self::Header(header) => header.describe(),
            Self::Guest(fact) => fact.describe(),
            Self::Call(fact) => fact.describe(),
            Self::Envelope(_) => "the OTLP record",
            Self::Prompt => "the prompt",
            Self::Model => "the model that was sent, or that the session used",
            Self::TokenType => "the type of token that was sent",
            Self::AlwaysAbsent => "nothing in a run",
        };
        words.to_owned()
    }
}

impl EventHeaderFact {
    fn describe(self) -> &'static str {
        match self {
            Self::Time => "the time that was sent; for a hook, the model's turns before and after",
            Self::Action => "the kind of event, and the kind of tool",
            Self::Category => "the event's action",
            Self::Severity => "`info`; `high` for a call that is logged as failed",
            Self::Message => "the record's name; for a hook, plain words that name its step",
            Self::Harness => "the agent; `endpoint` for Beacon's own event",
            Self::Session => "the session",
            Self::Truncated => "the size of what was sent or done",
        }
    }
}

impl GuestFact {
    fn describe(self) -> &'static str {
        match self {
            Self::Hostname => "the guest's host name",
            Self::UserName | Self::UserId => "the user who wrote the event",
            Self::Origin => "`local`, or `ci` under `ci exec`",
            Self::BeaconVersion => "the version that `endpoint status` gives",
            Self::AgentVersion => "the agent's version",
            Self::Directory => "the session's directory",
            Self::Branch => "the git branch of the session's directory",
            Self::Destinations => "`local_jsonl`, and each destination",
            Self::DestinationModes => "`file`, and `hec` for each destination",
        }
    }
}

impl ToolCallFact {
    fn describe(self) -> &'static str {
        match self {
            Self::Name | Self::GenAiName => "the tool's name",
            Self::Id => "the call's id",
            Self::Operation => "`execute_tool`; required for MCP",
            Self::Arguments => "the call's input; required for MCP",
            Self::Answer => "an MCP tool's answer",
            Self::Command => "the command",
            Self::Output => "the command's output, if that is short",
            Self::Duration => "the duration that was sent",
            Self::ExitCode => "the command's exit code",
            Self::ErrorType => "the failure; required if no other field shows it",
            Self::Path => "the path",
            Self::FileOperation => "what the tool does to a file",
            Self::Language => "the extension of `file.path`",
            Self::Diff => "the text that was written",
            Self::DiffHash | Self::DiffBytes => "`file.diff`",
            Self::McpServer | Self::McpTool => "the MCP tool's name",
            Self::McpMethod => "`tools/call`",
            Self::NeedsApproval => "always true",
            Self::Decision => "the decision",
            Self::DecisionReason => "who decided; for a hook, its message",
            Self::SubagentId | Self::SubagentRole => "the subagent",
        }
    }
}
