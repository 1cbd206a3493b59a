//! The test that keeps the table in `docs/fields.md` true. `UPDATE_DOCS=1 cargo test --lib fields_page` rewrites it.

use strum::IntoEnumIterator;

use super::table::{ALL, CALLS, CallFact, FIELDS, GuestFact, HOOKS, Header, Kinds, SENT, Truth};
use crate::format::record::Kind;

const START: &str = "| Field | Rule | Held to | Required on | Also allowed on |";

/// The kinds that are in `kinds` and not in `besides`, with the largest groups by their names.
fn names(kinds: Kinds, besides: Option<Kinds>) -> String {
    let mut left: Vec<Kind> = Kind::iter()
        .filter(|kind| kinds.has(*kind) && !besides.is_some_and(|other| other.has(*kind)))
        .collect();
    let mut named = Vec::new();
    for (name, group) in [
        ("all", ALL),
        ("sent", SENT),
        ("hooks", HOOKS),
        ("calls", CALLS),
    ] {
        if Kind::iter()
            .filter(|kind| group.has(*kind))
            .all(|kind| left.contains(&kind))
        {
            left.retain(|kind| !group.has(*kind));
            named.push(name.to_owned());
        }
    }
    named.extend(left.iter().map(|kind| format!("`{kind}`")));
    named.join(", ")
}

#[test]
fn the_fields_page_has_this_table() {
    let rows = FIELDS.iter().map(|field| {
        let (required, allowed) = (
            names(field.required, None),
            names(field.allowed, Some(field.required)),
        );
        format!(
            "| `{}` | `{}` | {} | {required} | {allowed} |\n",
            field.path,
            field.rule,
            field.truth.describe()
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

impl Truth {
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
            Self::Nothing => "nothing in a run",
        };
        words.to_owned()
    }
}

impl Header {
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

impl CallFact {
    fn describe(self) -> &'static str {
        match self {
            Self::Name | Self::StandardName => "the tool's name",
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
