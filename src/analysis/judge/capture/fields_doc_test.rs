//! Checks that the table in `docs/fields.md` matches [`FIELD_SPECS`], the table that logged events
//! are checked against. `UPDATE_DOCS=1 cargo test --lib fields_page` rewrites the page.

use strum::IntoEnumIterator;

use super::field_table::{
    ALL_KINDS, CALL_KINDS, EventHeaderFact, EventKindSet, FIELD_SPECS, FieldValueSource, GuestFact,
    HOOK_KINDS, SENT_KINDS, ToolCallFact,
};
use crate::format::record::ReportedEventKind;

/// The first line of the table, which runs to the end of the page.
const TABLE_HEADER: &str = "| Field | Rule | Held to | Required on | Also allowed on |";

/// The sets of kinds that the page calls by one name, with the largest first.
const NAMED_KIND_SETS: [(&str, EventKindSet); 4] = [
    ("all", ALL_KINDS),
    ("sent", SENT_KINDS),
    ("hooks", HOOK_KINDS),
    ("calls", CALL_KINDS),
];

#[test]
fn the_fields_page_matches_the_field_table() {
    let table = render_table();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/fields.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (introduction, documented_table) = page.split_at(page.find(TABLE_HEADER).unwrap());

    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, format!("{introduction}{table}")).unwrap();
    } else {
        assert_eq!(documented_table, table);
    }
}

fn render_table() -> String {
    let mut table = format!("{TABLE_HEADER}\n|---|---|---|---|---|\n");
    for field in FIELD_SPECS {
        let required = describe_kinds(|kind| field.required_on.contains(kind));
        let also_allowed = describe_kinds(|kind| {
            field.also_allowed_on.contains(kind) && !field.required_on.contains(kind)
        });
        table.push_str(&format!(
            "| `{}` | `{}` | {} | {required} | {also_allowed} |\n",
            field.path,
            field.rule,
            field.value_source.describe()
        ));
    }
    table
}

/// Lists the kinds that `is_included` accepts, using the name of a set if all its kinds are there.
fn describe_kinds(is_included: impl Fn(ReportedEventKind) -> bool) -> String {
    let mut remaining: Vec<ReportedEventKind> = ReportedEventKind::iter()
        .filter(|kind| is_included(*kind))
        .collect();

    let mut names = Vec::new();
    for (name, set) in NAMED_KIND_SETS {
        let mut members = ReportedEventKind::iter().filter(|kind| set.contains(*kind));
        if members.all(|kind| remaining.contains(&kind)) {
            remaining.retain(|kind| !set.contains(*kind));
            names.push(name.to_owned());
        }
    }
    names.extend(remaining.iter().map(|kind| format!("`{kind}`")));
    names.join(", ")
}

impl FieldValueSource {
    /// Returns the text of the "Held to" column, which says what the field is checked against.
    fn describe(self) -> String {
        let description = match self {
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
        description.to_owned()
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
            Self::Result => "an MCP tool's answer",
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
