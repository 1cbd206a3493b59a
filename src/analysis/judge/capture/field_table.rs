//! The table of the fields that an event in Beacon's log may have. Each row says where the field's
//! right value comes from, and which kinds of event must or may have the field.
//!
//! The judge (which checks a saved run) reads this table, and so does `--mutate` (which damages a
//! copy of a run to test the judge). `docs/fields.md` is generated from it.
//!
//! A field is a failure on a kind of event that its row does not allow. A field that is not in the
//! table is listed as unchecked.

use crate::format::record::{ReportedEventKind, UsageMeasure};
use crate::format::scenario::JudgeRule;

/// A set of event kinds, with one bit for each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventKindSet(u64);

impl EventKindSet {
    /// Returns the set that holds only this kind.
    const fn one(kind: ReportedEventKind) -> Self {
        Self(1 << kind as u32)
    }

    /// Returns the kinds from `first` to `last` inclusive, in the order of their declaration. For
    /// example, bits 1 to 3 are `0b10000 - 0b10`, which is `0b1110`.
    const fn range(first: ReportedEventKind, last: ReportedEventKind) -> Self {
        Self((2 << last as u32) - (1 << first as u32))
    }

    /// Returns the union of the two sets.
    const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, kind: ReportedEventKind) -> bool {
        self.0 & Self::one(kind).0 != 0
    }
}

const NONE: EventKindSet = EventKindSet(0);
const PROMPTS: EventKindSet = EventKindSet::one(ReportedEventKind::Prompt)
    .union(EventKindSet::one(ReportedEventKind::HookPrompt));
const DECISION: EventKindSet = EventKindSet::one(ReportedEventKind::Decision);
const RESULT: EventKindSet = EventKindSet::one(ReportedEventKind::Result);
const REQUEST: EventKindSet = EventKindSet::one(ReportedEventKind::Request);
const TOKENS: EventKindSet = EventKindSet::one(ReportedEventKind::Tokens);
/// A telemetry record that repeats a call or a token count that another record reports.
const REPEAT: EventKindSet = EventKindSet::one(ReportedEventKind::Repeat);
/// A hook's report of one response of the model.
const TURN: EventKindSet = EventKindSet::one(ReportedEventKind::HookTurn);
/// The kinds that report what one request to the model used.
const REQUEST_USAGE_KINDS: EventKindSet = REQUEST
    .union(EventKindSet::one(ReportedEventKind::Prompt))
    .union(TURN);
/// The kinds in which a hook may report that the model or the session failed.
const MODEL_FAILURES: EventKindSet = TURN.union(EventKindSet::range(
    ReportedEventKind::HookRetry,
    ReportedEventKind::HookError,
));
/// A hook's report of the end of a tool call.
const AFTER: EventKindSet = EventKindSet::one(ReportedEventKind::HookAfter);
const INSTALL: EventKindSet = EventKindSet::one(ReportedEventKind::Install);
/// The OTLP log records of which the judge reads only the name and the usage.
pub const NAME_ONLY_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::Error, ReportedEventKind::Activity);
/// The data points of the token and cost metrics.
const USAGE_POINTS: EventKindSet =
    EventKindSet::range(ReportedEventKind::Tokens, ReportedEventKind::Cost);
/// The kinds that the agent sends to the collector as OTLP.
pub const SENT_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::Prompt, ReportedEventKind::Span);
/// The kinds that Beacon's hooks log.
pub const HOOK_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::HookStart, ReportedEventKind::HookEnd);
/// The kinds that hooks log about a tool call.
const CALL_HOOKS: EventKindSet =
    EventKindSet::range(ReportedEventKind::HookBefore, ReportedEventKind::HookAfter);
const SUBAGENT_HOOKS: EventKindSet = EventKindSet::range(
    ReportedEventKind::HookSubagentStart,
    ReportedEventKind::HookSubagentStop,
);
/// The kinds that are about a tool call, whether a hook or the collector logs them.
pub const CALL_KINDS: EventKindSet = DECISION.union(RESULT).union(CALL_HOOKS);
/// The kinds that may report how a tool call ended.
const CALL_ENDS: EventKindSet = RESULT.union(REPEAT).union(EventKindSet::range(
    ReportedEventKind::HookEffect,
    ReportedEventKind::HookAfter,
));
/// The kinds that report a request for permission or a decision on one.
const APPROVALS: EventKindSet = DECISION.union(EventKindSet::range(
    ReportedEventKind::HookPermission,
    ReportedEventKind::HookDecision,
));
/// The kinds that report the agent's activity, which is all but Beacon's own install.
const AGENT_ACTIVITY: EventKindSet = SENT_KINDS.union(HOOK_KINDS);
pub const ALL_KINDS: EventKindSet = AGENT_ACTIVITY.union(INSTALL);

/// Where a field's right value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValueSource {
    /// The field always holds this text.
    Constant(&'static str),
    Header(EventHeaderFact),
    Guest(GuestFact),
    Call(ToolCallFact),
    Envelope(OtlpEnvelopeFact),
    /// The text of the prompt.
    Prompt,
    /// The name of the model.
    Model,
    /// The type of token that a data point counts, such as input or output.
    TokenType,
    /// A count of tokens or a cost, as an increment.
    Usage(UsageMeasure),
    /// The field must be absent, since nothing in a run gives Beacon a reason to fill it.
    AlwaysAbsent,
}

/// A fact that any event states about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventHeaderFact {
    Time,
    Action,
    Category,
    Severity,
    Message,
    /// Beacon's name for the agent, or `endpoint` on Beacon's own event.
    Harness,
    Session,
    /// Whether Beacon dropped fields to keep the event within its size limit.
    Truncated,
}

/// A fact about the guest, which is the machine that the agent ran in, or about its software.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuestFact {
    Hostname,
    UserName,
    UserId,
    /// Whether the event is from a local machine or from CI.
    Origin,
    BeaconVersion,
    AgentVersion,
    /// The session's working directory.
    Directory,
    /// The git branch of the session's working directory.
    Branch,
    /// The list of places that Beacon was installed to write events to.
    Destinations,
    /// The list of the ways in which it writes to each of those places.
    DestinationModes,
}

/// A fact about a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolCallFact {
    Name,
    /// The tool's name in the `gen_ai` fields, which hooks fill only for MCP tools.
    GenAiName,
    Id,
    /// OpenTelemetry's name for the operation, which is always `execute_tool`.
    Operation,
    Arguments,
    /// What an MCP tool returned.
    Result,
    Command,
    /// What a shell command printed.
    Output,
    Duration,
    ExitCode,
    ErrorType,
    Path,
    FileOperation,
    /// The extension of the file that the call used.
    Language,
    Diff,
    DiffHash,
    DiffBytes,
    McpServer,
    McpTool,
    McpMethod,
    NeedsApproval,
    Decision,
    /// Who or what made the permission decision.
    DecisionReason,
    SubagentId,
    /// The type of the subagent that the call started.
    SubagentRole,
}

/// A fact that OTLP carries about a record, besides the record's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtlpEnvelopeFact {
    /// Whether the record is a log record, a metric or a span.
    Signal,
    Severity,
    SpanName,
    MetricName,
    Description,
    Unit,
    /// The value of a metric's data point.
    Value,
    MetricType,
    /// Whether a data point is an increment or a running total.
    Temporality,
    Monotonic,
    TraceId,
    SpanId,
    ParentSpanId,
}

/// One row of the table: a field, and what is expected of it.
#[derive(Clone, Copy, Debug)]
pub struct EventFieldSpec {
    /// The field's dotted path in an event.
    pub path: &'static str,
    /// The rule that a wrong value breaks.
    pub rule: JudgeRule,
    pub value_source: FieldValueSource,
    /// The kinds of event that must have the field, if the thing that they report has such a value.
    /// For example, `command.command` is not required of a call that reads a file.
    pub required_on: EventKindSet,
    /// The other kinds of event that may have the field.
    pub also_allowed_on: EventKindSet,
}

impl EventFieldSpec {
    pub fn is_allowed_on(&self, kind: ReportedEventKind) -> bool {
        self.required_on.contains(kind) || self.also_allowed_on.contains(kind)
    }
}

/// The path of the object that holds a copy of every attribute that was sent.
pub const RAW_ATTRIBUTES: &str = "raw.attributes";

const fn row(
    path: &'static str,
    rule: JudgeRule,
    value_source: FieldValueSource,
    required_on: EventKindSet,
    also_allowed_on: EventKindSet,
) -> EventFieldSpec {
    EventFieldSpec {
        path,
        rule,
        value_source,
        required_on,
        also_allowed_on,
    }
}

/// Returns the row for a count of tokens or a cost.
const fn usage_row(measure: UsageMeasure, required_on: EventKindSet) -> EventFieldSpec {
    row(
        measure.log_field(),
        JudgeRule::Usage,
        FieldValueSource::Usage(measure),
        required_on,
        REQUEST_USAGE_KINDS,
    )
}

/// Returns the row for a field that no event of a run may have.
const fn forbidden_row(path: &'static str, rule: JudgeRule) -> EventFieldSpec {
    row(path, rule, FieldValueSource::AlwaysAbsent, NONE, NONE)
}

/// The table. Its columns are the field's path, the rule that a wrong value breaks, where the
/// right value comes from, the kinds that must have the field, and the other kinds that may.
///
/// For example, the `prompt.text` row says that prompt events must have that field, that it must
/// hold the prompt, and that no other event may have it.
#[rustfmt::skip]
pub const FIELD_SPECS: &[EventFieldSpec] = {
    use {ToolCallFact as C, OtlpEnvelopeFact as E, GuestFact as G, EventHeaderFact as H, JudgeRule as R};
    use FieldValueSource::{Call, Constant, Envelope, Guest, Header as Head};
    &[
        row("timestamp",                  R::Time,     Head(H::Time),              ALL_KINDS, NONE),
        row("vendor",                     R::Field,    Constant("beacon"),         ALL_KINDS, NONE),
        row("product",                    R::Field,    Constant("endpoint-agent"), ALL_KINDS, NONE),
        row("schema_version",             R::Field,    Constant("1.0"),            ALL_KINDS, NONE),
        row("event.kind",                 R::Field,    Constant("agent_runtime"),  ALL_KINDS, NONE),
        row("event.action",               R::Action,   Head(H::Action),            ALL_KINDS, NONE),
        row("event.category",             R::Action,   Head(H::Category),          ALL_KINDS, NONE),
        row("severity",                   R::Field,    Head(H::Severity),          ALL_KINDS, NONE),
        row("message",                    R::Field,    Head(H::Message),           ALL_KINDS, NONE),
        row("field_truncated",            R::Field,    Head(H::Truncated),         NONE, AGENT_ACTIVITY),
        row("harness.name",               R::Session,  Head(H::Harness),           ALL_KINDS, NONE),
        row("session.id",                 R::Session,  Head(H::Session),           AGENT_ACTIVITY, NONE),

        row("endpoint.os",                R::Field,    Constant("linux"),          ALL_KINDS, NONE),
        row("endpoint.hostname",          R::Field,    Guest(G::Hostname),         ALL_KINDS, NONE),
        row("endpoint.agent_version",     R::Field,    Guest(G::BeaconVersion),    INSTALL, AGENT_ACTIVITY),
        row("user.name",                  R::Field,    Guest(G::UserName),         ALL_KINDS, NONE),
        row("user.uid",                   R::Field,    Guest(G::UserId),           NONE, ALL_KINDS),
        row("origin",                     R::Field,    Guest(G::Origin),           NONE, ALL_KINDS),
        row("harness.version",            R::Field,    Guest(G::AgentVersion),     NONE, AGENT_ACTIVITY),
        row("session.working_directory",  R::Field,    Guest(G::Directory),        HOOK_KINDS, SENT_KINDS),
        row("repository",                 R::Field,    Guest(G::Directory),        HOOK_KINDS, SENT_KINDS),
        row("branch",                     R::Field,    Guest(G::Branch),           HOOK_KINDS, SENT_KINDS),

        row("prompt.text",                R::Prompt,   FieldValueSource::Prompt,              PROMPTS, NONE),
        row("model",                      R::Field,    FieldValueSource::Model,               SENT_KINDS, HOOK_KINDS),
        row("gen_ai.request.model",       R::Field,    FieldValueSource::Model,               NONE, REQUEST.union(USAGE_POINTS)),
        row("gen_ai.response.model",      R::Field,    FieldValueSource::Model,               NONE, REQUEST.union(USAGE_POINTS)),
        row("gen_ai.token.type",          R::Usage,    FieldValueSource::TokenType,           TOKENS, NONE),
        usage_row(UsageMeasure::Input, REQUEST_USAGE_KINDS.union(TOKENS)),
        usage_row(UsageMeasure::Output, REQUEST_USAGE_KINDS.union(TOKENS)),
        usage_row(UsageMeasure::CacheRead, REQUEST_USAGE_KINDS.union(TOKENS)),
        usage_row(UsageMeasure::CacheCreation, REQUEST_USAGE_KINDS.union(TOKENS)),
        usage_row(UsageMeasure::Cost, EventKindSet::one(ReportedEventKind::Cost).union(TURN)),

        row("tool.name",                  R::Field,    Call(C::Name),              CALL_KINDS, REPEAT),
        row("gen_ai.tool.name",           R::Field,    Call(C::GenAiName),      CALL_KINDS, REPEAT),
        row("gen_ai.tool.call.id",        R::Field,    Call(C::Id),                NONE, CALL_KINDS.union(REPEAT)),
        row("gen_ai.operation.name",      R::Field,    Call(C::Operation),         CALL_HOOKS, CALL_KINDS.union(REPEAT)),
        row("gen_ai.tool.call.arguments", R::Field,    Call(C::Arguments),         CALL_HOOKS, CALL_KINDS.union(REPEAT)),
        row("gen_ai.tool.call.result",    R::Field,    Call(C::Result),            NONE, CALL_ENDS),
        row("command.command",            R::Command,  Call(C::Command),           CALL_KINDS, REPEAT),
        row("tool.command",               R::Command,  Call(C::Command),           CALL_KINDS, REPEAT),
        row("command.output",             R::Field,    Call(C::Output),            NONE, CALL_ENDS),
        row("command.duration_ms",        R::Field,    Call(C::Duration),          RESULT, CALL_ENDS),
        row("command.exit_code",          R::Failure,  Call(C::ExitCode),          AFTER, CALL_ENDS),
        row("error.type",                 R::Failure,  Call(C::ErrorType),         RESULT, CALL_ENDS.union(MODEL_FAILURES)),
        row("file.path",                  R::Path,     Call(C::Path),              RESULT.union(CALL_HOOKS), DECISION.union(REPEAT)),
        row("tool.path",                  R::Path,     Call(C::Path),              RESULT.union(CALL_HOOKS), DECISION.union(REPEAT)),
        row("file.operation",             R::Action,   Call(C::FileOperation),     CALL_KINDS, REPEAT),
        row("file.language",              R::Field,    Call(C::Language),          CALL_HOOKS, CALL_KINDS.union(REPEAT)),
        row("file.diff",                  R::Field,    Call(C::Diff),              AFTER, NONE),
        row("file.diff_hash",             R::Field,    Call(C::DiffHash),          AFTER, NONE),
        row("file.diff_bytes",            R::Field,    Call(C::DiffBytes),         AFTER, NONE),
        row("mcp.server",                 R::Mcp,      Call(C::McpServer),         RESULT.union(CALL_HOOKS), DECISION.union(REPEAT)),
        row("mcp.tool",                   R::Mcp,      Call(C::McpTool),           RESULT.union(CALL_HOOKS), DECISION.union(REPEAT)),
        row("mcp.method.name",            R::Mcp,      Call(C::McpMethod),         CALL_HOOKS, CALL_KINDS.union(REPEAT)),
        row("approval.required",          R::Decision, Call(C::NeedsApproval),     APPROVALS, RESULT),
        row("approval.decision",          R::Decision, Call(C::Decision),          APPROVALS, RESULT),
        row("approval.reason",            R::Decision, Call(C::DecisionReason),    APPROVALS, RESULT),
        row("raw.subagent.id",            R::Field,    Call(C::SubagentId),        SUBAGENT_HOOKS, NONE),
        row("raw.subagent.type",          R::Field,    Call(C::SubagentRole),      SUBAGENT_HOOKS, NONE),

        row("trace.id",                   R::Field,    Envelope(E::TraceId),       SENT_KINDS, NONE),
        row("trace.span_id",              R::Field,    Envelope(E::SpanId),        SENT_KINDS, NONE),
        row("trace.parent_span_id",       R::Field,    Envelope(E::ParentSpanId),  SENT_KINDS, NONE),
        row("raw.otel_signal",            R::Field,    Envelope(E::Signal),        SENT_KINDS, NONE),
        row("raw.severity",               R::Field,    Envelope(E::Severity),      SENT_KINDS, NONE),
        row("raw.span_name",              R::Field,    Envelope(E::SpanName),      SENT_KINDS, NONE),
        row("raw.metric_name",            R::Field,    Envelope(E::MetricName),    SENT_KINDS, NONE),
        row("raw.metric_description",     R::Field,    Envelope(E::Description),   SENT_KINDS, NONE),
        row("raw.metric_unit",            R::Field,    Envelope(E::Unit),          SENT_KINDS, NONE),
        row("raw.metric_value",           R::Usage,    Envelope(E::Value),         SENT_KINDS, NONE),
        row("raw.metric_type",            R::Field,    Envelope(E::MetricType),         SENT_KINDS, NONE),
        row("raw.metric_temporality",     R::Field,    Envelope(E::Temporality),   SENT_KINDS, NONE),
        row("raw.metric_monotonic",       R::Field,    Envelope(E::Monotonic),     SENT_KINDS, NONE),

        row("destination.type",           R::Field,    Guest(G::Destinations),     INSTALL, NONE),
        row("destination.mode",           R::Field,    Guest(G::DestinationModes), INSTALL, NONE),
        row("destination.status",         R::Field,    Constant("configured"),     INSTALL, NONE),
        forbidden_row("policy.id", R::Decision),
        forbidden_row("policy.name", R::Decision),
        forbidden_row("policy.decision", R::Decision),
        forbidden_row("policy.enforcement", R::Decision),
        forbidden_row("policy.reason", R::Decision),
        forbidden_row("health.component", R::Field),
        forbidden_row("health.status", R::Field),
        forbidden_row("health.reason", R::Field),
    ]
};
