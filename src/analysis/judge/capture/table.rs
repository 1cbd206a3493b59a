//! What an event may hold: each field, its source, and the kinds of event that have it.
//!
//! The judge, `--mutate` and `docs/fields.md` all read this table. A field that is on another kind of event than
//! these is out of place, and one that is not in the table is listed as unchecked.

use crate::format::record::{Kind, Measure};
use crate::format::scenario::Rule;

/// A set of kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u64);

impl Kinds {
    const fn one(kind: Kind) -> Self {
        Self(1 << kind as u32)
    }

    /// In the order of their declaration, with both ends.
    const fn range(first: Kind, last: Kind) -> Self {
        Self((2 << last as u32) - (1 << first as u32))
    }

    const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 & Self::one(kind).0 != 0
    }
}

const NONE: Kinds = Kinds(0);
const PROMPTS: Kinds = Kinds::one(Kind::Prompt).and(Kinds::one(Kind::HookPrompt));
const DECISION: Kinds = Kinds::one(Kind::Decision);
const RESULT: Kinds = Kinds::one(Kind::Result);
const REQUEST: Kinds = Kinds::one(Kind::Request);
const TOKENS: Kinds = Kinds::one(Kind::Tokens);
const REPEAT: Kinds = Kinds::one(Kind::Repeat);
const TURN: Kinds = Kinds::one(Kind::HookTurn);
/// The kinds that tell what a request used.
const REQUESTS: Kinds = REQUEST.and(Kinds::one(Kind::Prompt)).and(TURN);
const MISHAPS: Kinds = TURN.and(Kinds::range(Kind::HookRetry, Kind::HookError));
const AFTER: Kinds = Kinds::one(Kind::HookAfter);
const INSTALL: Kinds = Kinds::one(Kind::Install);
/// The log records of which we read nothing but the name.
pub const UNREAD: Kinds = Kinds::range(Kind::Error, Kind::Activity);
const POINTS: Kinds = Kinds::range(Kind::Tokens, Kind::Cost);
pub const SENT: Kinds = Kinds::range(Kind::Prompt, Kind::Span);
pub const HOOKS: Kinds = Kinds::range(Kind::HookStart, Kind::HookEnd);
const CALL_HOOKS: Kinds = Kinds::range(Kind::HookBefore, Kind::HookAfter);
const SUBAGENT_HOOKS: Kinds = Kinds::range(Kind::HookSubagentStart, Kind::HookSubagentStop);
pub const CALLS: Kinds = DECISION.and(RESULT).and(CALL_HOOKS);
const CALL_ENDS: Kinds = RESULT
    .and(REPEAT)
    .and(Kinds::range(Kind::HookEffect, Kind::HookAfter));
const APPROVALS: Kinds = DECISION.and(Kinds::range(Kind::HookPermission, Kind::HookDecision));
const AGENTS: Kinds = SENT.and(HOOKS);
pub const ALL: Kinds = AGENTS.and(INSTALL);

/// Where a field's right value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    Constant(&'static str),
    Header(Header),
    Guest(GuestFact),
    Call(CallFact),
    Envelope(EnvelopeFact),
    Prompt,
    Model,
    TokenType,
    Usage(Measure),
    /// Nothing that a run does could rightly fill it.
    Nothing,
}

/// What every event says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    Time,
    Action,
    Category,
    Severity,
    Message,
    Harness,
    Session,
    Truncated,
}

/// A fact of the guest, or of what was installed in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuestFact {
    Hostname,
    UserName,
    UserId,
    Origin,
    BeaconVersion,
    AgentVersion,
    Directory,
    Branch,
    Destinations,
    DestinationModes,
}

/// A fact of a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallFact {
    Name,
    /// The name as `gen_ai` has it, which hooks fill only for MCP.
    StandardName,
    Id,
    Operation,
    Arguments,
    Answer,
    Command,
    Output,
    Duration,
    ExitCode,
    ErrorType,
    Path,
    FileOperation,
    Language,
    Diff,
    DiffHash,
    DiffBytes,
    McpServer,
    McpTool,
    McpMethod,
    NeedsApproval,
    Decision,
    DecisionReason,
    SubagentId,
    SubagentRole,
}

/// What OTLP says of a record, besides its attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnvelopeFact {
    Signal,
    Severity,
    SpanName,
    MetricName,
    Description,
    Unit,
    Value,
    Shape,
    Temporality,
    Monotonic,
    TraceId,
    SpanId,
    ParentSpanId,
}

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub path: &'static str,
    /// The rule that a wrong value breaks.
    pub rule: Rule,
    pub truth: Truth,
    /// The kinds that must have it, wherever its source has a value.
    pub required: Kinds,
    /// The further kinds that may.
    pub allowed: Kinds,
}

impl Field {
    pub fn belongs_on(&self, kind: Kind) -> bool {
        self.required.has(kind) || self.allowed.has(kind)
    }
}

/// The object that holds a copy of every attribute that was sent.
pub const RAW_ATTRIBUTES: &str = "raw.attributes";

const fn row(
    path: &'static str,
    rule: Rule,
    truth: Truth,
    required: Kinds,
    allowed: Kinds,
) -> Field {
    Field {
        path,
        rule,
        truth,
        required,
        allowed,
    }
}

const fn usage(measure: Measure, required: Kinds) -> Field {
    row(
        measure.field(),
        Rule::Usage,
        Truth::Usage(measure),
        required,
        REQUESTS,
    )
}

const fn never(path: &'static str, rule: Rule) -> Field {
    row(path, rule, Truth::Nothing, NONE, NONE)
}

#[rustfmt::skip]
pub const FIELDS: &[Field] = {
    use {CallFact as C, EnvelopeFact as E, GuestFact as G, Header as H, Rule as R};
    use Truth::{Call, Constant, Envelope, Guest, Header as Head};
    &[
        row("timestamp",                  R::Time,     Head(H::Time),              ALL, NONE),
        row("vendor",                     R::Field,    Constant("beacon"),         ALL, NONE),
        row("product",                    R::Field,    Constant("endpoint-agent"), ALL, NONE),
        row("schema_version",             R::Field,    Constant("1.0"),            ALL, NONE),
        row("event.kind",                 R::Field,    Constant("agent_runtime"),  ALL, NONE),
        row("event.action",               R::Action,   Head(H::Action),            ALL, NONE),
        row("event.category",             R::Action,   Head(H::Category),          ALL, NONE),
        row("severity",                   R::Field,    Head(H::Severity),          ALL, NONE),
        row("message",                    R::Field,    Head(H::Message),           ALL, NONE),
        row("field_truncated",            R::Field,    Head(H::Truncated),         NONE, AGENTS),
        row("harness.name",               R::Session,  Head(H::Harness),           ALL, NONE),
        row("session.id",                 R::Session,  Head(H::Session),           AGENTS, NONE),

        row("endpoint.os",                R::Field,    Constant("linux"),          ALL, NONE),
        row("endpoint.hostname",          R::Field,    Guest(G::Hostname),         ALL, NONE),
        row("endpoint.agent_version",     R::Field,    Guest(G::BeaconVersion),    INSTALL, AGENTS),
        row("user.name",                  R::Field,    Guest(G::UserName),         ALL, NONE),
        row("user.uid",                   R::Field,    Guest(G::UserId),           NONE, ALL),
        row("origin",                     R::Field,    Guest(G::Origin),           NONE, ALL),
        row("harness.version",            R::Field,    Guest(G::AgentVersion),     NONE, AGENTS),
        row("session.working_directory",  R::Field,    Guest(G::Directory),        HOOKS, SENT),
        row("repository",                 R::Field,    Guest(G::Directory),        HOOKS, SENT),
        row("branch",                     R::Field,    Guest(G::Branch),           HOOKS, SENT),

        row("prompt.text",                R::Prompt,   Truth::Prompt,              PROMPTS, NONE),
        row("model",                      R::Field,    Truth::Model,               SENT, HOOKS),
        row("gen_ai.request.model",       R::Field,    Truth::Model,               NONE, REQUEST.and(POINTS)),
        row("gen_ai.response.model",      R::Field,    Truth::Model,               NONE, REQUEST.and(POINTS)),
        row("gen_ai.token.type",          R::Usage,    Truth::TokenType,           TOKENS, NONE),
        usage(Measure::Input, REQUESTS.and(TOKENS)),
        usage(Measure::Output, REQUESTS.and(TOKENS)),
        usage(Measure::CacheRead, REQUESTS.and(TOKENS)),
        usage(Measure::CacheCreation, REQUESTS.and(TOKENS)),
        usage(Measure::Cost, Kinds::one(Kind::Cost).and(TURN)),

        row("tool.name",                  R::Field,    Call(C::Name),              CALLS, REPEAT),
        row("gen_ai.tool.name",           R::Field,    Call(C::StandardName),      CALLS, REPEAT),
        row("gen_ai.tool.call.id",        R::Field,    Call(C::Id),                NONE, CALLS.and(REPEAT)),
        row("gen_ai.operation.name",      R::Field,    Call(C::Operation),         CALL_HOOKS, CALLS.and(REPEAT)),
        row("gen_ai.tool.call.arguments", R::Field,    Call(C::Arguments),         CALL_HOOKS, CALLS.and(REPEAT)),
        row("gen_ai.tool.call.result",    R::Field,    Call(C::Answer),            NONE, CALL_ENDS),
        row("command.command",            R::Command,  Call(C::Command),           CALLS, REPEAT),
        row("tool.command",               R::Command,  Call(C::Command),           CALLS, REPEAT),
        row("command.output",             R::Field,    Call(C::Output),            NONE, CALL_ENDS),
        row("command.duration_ms",        R::Field,    Call(C::Duration),          RESULT, CALL_ENDS),
        row("command.exit_code",          R::Failure,  Call(C::ExitCode),          AFTER, CALL_ENDS),
        row("error.type",                 R::Failure,  Call(C::ErrorType),         RESULT, CALL_ENDS.and(MISHAPS)),
        row("file.path",                  R::Path,     Call(C::Path),              RESULT.and(CALL_HOOKS), DECISION.and(REPEAT)),
        row("tool.path",                  R::Path,     Call(C::Path),              RESULT.and(CALL_HOOKS), DECISION.and(REPEAT)),
        row("file.operation",             R::Action,   Call(C::FileOperation),     CALLS, REPEAT),
        row("file.language",              R::Field,    Call(C::Language),          CALL_HOOKS, CALLS.and(REPEAT)),
        row("file.diff",                  R::Field,    Call(C::Diff),              AFTER, NONE),
        row("file.diff_hash",             R::Field,    Call(C::DiffHash),          AFTER, NONE),
        row("file.diff_bytes",            R::Field,    Call(C::DiffBytes),         AFTER, NONE),
        row("mcp.server",                 R::Mcp,      Call(C::McpServer),         RESULT.and(CALL_HOOKS), DECISION.and(REPEAT)),
        row("mcp.tool",                   R::Mcp,      Call(C::McpTool),           RESULT.and(CALL_HOOKS), DECISION.and(REPEAT)),
        row("mcp.method.name",            R::Mcp,      Call(C::McpMethod),         CALL_HOOKS, CALLS.and(REPEAT)),
        row("approval.required",          R::Decision, Call(C::NeedsApproval),     APPROVALS, RESULT),
        row("approval.decision",          R::Decision, Call(C::Decision),          APPROVALS, RESULT),
        row("approval.reason",            R::Decision, Call(C::DecisionReason),    APPROVALS, RESULT),
        row("raw.subagent.id",            R::Field,    Call(C::SubagentId),        SUBAGENT_HOOKS, NONE),
        row("raw.subagent.type",          R::Field,    Call(C::SubagentRole),      SUBAGENT_HOOKS, NONE),

        row("trace.id",                   R::Field,    Envelope(E::TraceId),       SENT, NONE),
        row("trace.span_id",              R::Field,    Envelope(E::SpanId),        SENT, NONE),
        row("trace.parent_span_id",       R::Field,    Envelope(E::ParentSpanId),  SENT, NONE),
        row("raw.otel_signal",            R::Field,    Envelope(E::Signal),        SENT, NONE),
        row("raw.severity",               R::Field,    Envelope(E::Severity),      SENT, NONE),
        row("raw.span_name",              R::Field,    Envelope(E::SpanName),      SENT, NONE),
        row("raw.metric_name",            R::Field,    Envelope(E::MetricName),    SENT, NONE),
        row("raw.metric_description",     R::Field,    Envelope(E::Description),   SENT, NONE),
        row("raw.metric_unit",            R::Field,    Envelope(E::Unit),          SENT, NONE),
        row("raw.metric_value",           R::Usage,    Envelope(E::Value),         SENT, NONE),
        row("raw.metric_type",            R::Field,    Envelope(E::Shape),         SENT, NONE),
        row("raw.metric_temporality",     R::Field,    Envelope(E::Temporality),   SENT, NONE),
        row("raw.metric_monotonic",       R::Field,    Envelope(E::Monotonic),     SENT, NONE),

        row("destination.type",           R::Field,    Guest(G::Destinations),     INSTALL, NONE),
        row("destination.mode",           R::Field,    Guest(G::DestinationModes), INSTALL, NONE),
        row("destination.status",         R::Field,    Constant("configured"),     INSTALL, NONE),
        never("policy.id", R::Decision),
        never("policy.name", R::Decision),
        never("policy.decision", R::Decision),
        never("policy.enforcement", R::Decision),
        never("policy.reason", R::Decision),
        never("health.component", R::Field),
        never("health.status", R::Field),
        never("health.reason", R::Field),
    ]
};
