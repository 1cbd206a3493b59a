//! The facts of a run that a field of Beacon's log can hold. A mapping names one after `from`, and
//! the judge (which checks a saved run) works out its value for each event.

use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::format::record::UsageMeasure;
use crate::format::scenario::JudgeRule;

/// Something that is known about the source of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventFact {
    Header(EventHeaderFact),
    Text(TextFact),
    Call(ToolCallFact),
    Model(ModelFact),
    /// A count of tokens or a cost, as an increment.
    Usage(UsageMeasure),
    Guest(GuestFact),
    Envelope(OtlpEnvelopeFact),
}

/// A fact that any event states about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub enum EventHeaderFact {
    #[strum(serialize = "time")]
    Time,
    /// Any action whose meaning is true of the source.
    #[strum(serialize = "action")]
    Action,
    /// The first word of the logged action.
    #[strum(serialize = "action.family")]
    ActionFamily,
    /// Beacon's name for the agent, or `endpoint` on Beacon's own event.
    #[strum(serialize = "harness")]
    Harness,
    #[strum(serialize = "session.id")]
    Session,
    /// Whether the event may be over Beacon's size limit, so that it may drop fields.
    #[strum(serialize = "oversized")]
    Oversized,
    /// The decision of a policy. There is none unless a hook changed what the agent did.
    #[strum(serialize = "policy")]
    Policy,
}

/// A text of the conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub enum TextFact {
    #[strum(serialize = "prompt.text")]
    Prompt,
    /// What the model wrote for the user.
    #[strum(serialize = "answer.text")]
    Answer,
    /// Any texts that the source holds, or that were said in its session.
    #[strum(serialize = "any.text")]
    AnyText,
}

/// A fact about the model and its tokens, other than a plain count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub enum ModelFact {
    /// The name of the model, as it was sent.
    #[strum(serialize = "model")]
    Name,
    /// That name in lower case, without any prefix up to a `/`.
    #[strum(serialize = "model.short")]
    ShortName,
    /// That name, or a model of the session if the record names none.
    #[strum(serialize = "session.model")]
    SessionModel,
    /// The type of token that a data point counts, such as input or output.
    #[strum(serialize = "usage.token_type")]
    TokenType,
    /// The output tokens that the model spent on reasoning.
    #[strum(serialize = "usage.reasoning")]
    ReasoningTokens,
}

/// A fact about the guest, which is the machine that the agent ran in, or about its software.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub enum GuestFact {
    #[strum(serialize = "guest.os")]
    OperatingSystem,
    #[strum(serialize = "guest.hostname")]
    Hostname,
    /// The user whose process wrote the event to the log.
    #[strum(serialize = "writer.name")]
    WriterName,
    #[strum(serialize = "writer.uid")]
    WriterId,
    /// The user whose process gave the source to Beacon.
    #[strum(serialize = "sender.name")]
    SenderName,
    #[strum(serialize = "sender.uid")]
    SenderId,
    /// Whether the event is from a local machine or from CI.
    #[strum(serialize = "origin")]
    Origin,
    #[strum(serialize = "beacon.version")]
    BeaconVersion,
    #[strum(serialize = "agent.version")]
    AgentVersion,
    /// The session's working directory.
    #[strum(serialize = "session.directory")]
    Directory,
    /// The git branch of the session's working directory.
    #[strum(serialize = "session.branch")]
    Branch,
}

/// A fact about a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub enum ToolCallFact {
    #[strum(serialize = "call.tool")]
    Name,
    #[strum(serialize = "call.id")]
    Id,
    #[strum(serialize = "call.command")]
    Command,
    #[strum(serialize = "call.path")]
    Path,
    #[strum(serialize = "call.input")]
    Arguments,
    /// What a shell command printed.
    #[strum(serialize = "call.output")]
    Output,
    /// What any tool returned.
    #[strum(serialize = "call.result")]
    Result,
    /// How many milliseconds a shell command took.
    #[strum(serialize = "call.duration")]
    Duration,
    #[strum(serialize = "call.exit_code")]
    ExitCode,
    /// Any word, if the call or the model failed.
    #[strum(serialize = "call.error")]
    ErrorType,
    /// What the call does to a file: `read`, `create`, `modify` or `delete`.
    #[strum(serialize = "call.operation")]
    FileOperation,
    /// The extension of the logged file path.
    #[strum(serialize = "call.extension")]
    Extension,
    #[strum(serialize = "call.diff")]
    Diff,
    #[strum(serialize = "call.diff_hash")]
    DiffHash,
    #[strum(serialize = "call.diff_bytes")]
    DiffBytes,
    #[strum(serialize = "call.mcp_server")]
    McpServer,
    #[strum(serialize = "call.mcp_tool")]
    McpTool,
    #[strum(serialize = "call.decision")]
    Decision,
    /// Who or what made the permission decision.
    #[strum(serialize = "call.decided_by")]
    DecidedBy,
    #[strum(serialize = "subagent.id")]
    SubagentId,
    /// The type of the subagent that the call started.
    #[strum(serialize = "subagent.type")]
    SubagentRole,
}

/// A fact that OTLP carries about a record, besides the record's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub enum OtlpEnvelopeFact {
    /// The body of a log record, or the name of a span or a metric.
    #[strum(serialize = "otlp.message")]
    Message,
    /// Whether the record is a log record, a metric or a span.
    #[strum(serialize = "otlp.signal")]
    Signal,
    #[strum(serialize = "otlp.severity")]
    Severity,
    #[strum(serialize = "otlp.span_name")]
    SpanName,
    #[strum(serialize = "otlp.metric_name")]
    MetricName,
    #[strum(serialize = "otlp.description")]
    Description,
    #[strum(serialize = "otlp.unit")]
    Unit,
    /// The value of a metric's data point.
    #[strum(serialize = "otlp.value")]
    Value,
    #[strum(serialize = "otlp.metric_type")]
    MetricType,
    /// Whether a data point is an increment or a running total.
    #[strum(serialize = "otlp.temporality")]
    Temporality,
    #[strum(serialize = "otlp.monotonic")]
    Monotonic,
    #[strum(serialize = "otlp.trace_id")]
    TraceId,
    #[strum(serialize = "otlp.span_id")]
    SpanId,
    #[strum(serialize = "otlp.parent_span_id")]
    ParentSpanId,
}

impl EventFact {
    pub fn all() -> Vec<Self> {
        let mut facts = Vec::new();
        facts.extend(EventHeaderFact::iter().map(Self::Header));
        facts.extend(TextFact::iter().map(Self::Text));
        facts.extend(ToolCallFact::iter().map(Self::Call));
        facts.extend(UsageMeasure::iter().map(Self::Usage));
        facts.extend(ModelFact::iter().map(Self::Model));
        facts.extend(GuestFact::iter().map(Self::Guest));
        facts.extend(OtlpEnvelopeFact::iter().map(Self::Envelope));
        facts
    }

    /// Returns the name that a mapping has for the fact, such as `call.command`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Header(fact) => fact.into(),
            Self::Text(fact) => fact.into(),
            Self::Call(fact) => fact.into(),
            Self::Model(fact) => fact.into(),
            Self::Guest(fact) => fact.into(),
            Self::Envelope(fact) => fact.into(),
            Self::Usage(UsageMeasure::Input) => "usage.input",
            Self::Usage(UsageMeasure::Output) => "usage.output",
            Self::Usage(UsageMeasure::CacheRead) => "usage.cache_read",
            Self::Usage(UsageMeasure::CacheCreation) => "usage.cache_creation",
            Self::Usage(UsageMeasure::Cost) => "usage.cost",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|fact| fact.name() == name)
    }

    /// Returns the other facts that are just as true in a field for this one. Which of them Beacon
    /// logs is a convention.
    pub fn alternatives(self) -> &'static [Self] {
        match self {
            Self::Guest(GuestFact::WriterName) => &[Self::Guest(GuestFact::SenderName)],
            Self::Guest(GuestFact::WriterId) => &[Self::Guest(GuestFact::SenderId)],
            Self::Model(ModelFact::Name) => &[
                Self::Model(ModelFact::ShortName),
                Self::Model(ModelFact::SessionModel),
            ],
            _ => &[],
        }
    }

    /// Whether an event that leaves this fact out fails to say what happened.
    pub fn is_essential(self) -> bool {
        use {EventHeaderFact as Header, ToolCallFact as Call};
        match self {
            Self::Header(fact) => matches!(
                fact,
                Header::Time | Header::Action | Header::Harness | Header::Session
            ),
            Self::Call(fact) => matches!(
                fact,
                Call::Name
                    | Call::Command
                    | Call::Path
                    | Call::ExitCode
                    | Call::ErrorType
                    | Call::McpServer
                    | Call::McpTool
                    | Call::Decision
            ),
            Self::Text(fact) => fact == TextFact::Prompt,
            Self::Usage(_) => true,
            Self::Model(_) | Self::Guest(_) | Self::Envelope(_) => false,
        }
    }

    /// Whether the fact has one value for every source of a run.
    pub fn is_same_throughout_run(self) -> bool {
        matches!(
            self,
            Self::Guest(
                GuestFact::OperatingSystem
                    | GuestFact::Hostname
                    | GuestFact::Origin
                    | GuestFact::BeaconVersion
                    | GuestFact::AgentVersion
            )
        )
    }

    /// Returns the rule that a wrong value of this fact breaks.
    pub fn rule(self) -> JudgeRule {
        use {EventHeaderFact as Header, ToolCallFact as Call};
        match self {
            Self::Header(Header::Time) => JudgeRule::Time,
            Self::Header(Header::Action | Header::ActionFamily)
            | Self::Call(Call::FileOperation) => JudgeRule::Action,
            Self::Header(Header::Harness | Header::Session) => JudgeRule::Session,
            Self::Header(Header::Policy) | Self::Call(Call::Decision | Call::DecidedBy) => {
                JudgeRule::Decision
            }
            Self::Text(TextFact::Prompt) => JudgeRule::Prompt,
            Self::Call(Call::Command) => JudgeRule::Command,
            Self::Call(Call::Path) => JudgeRule::Path,
            Self::Call(Call::ExitCode | Call::ErrorType) => JudgeRule::Failure,
            Self::Call(Call::McpServer | Call::McpTool) => JudgeRule::Mcp,
            Self::Usage(_)
            | Self::Model(ModelFact::TokenType | ModelFact::ReasoningTokens)
            | Self::Envelope(OtlpEnvelopeFact::Value) => JudgeRule::Usage,
            _ => JudgeRule::Field,
        }
    }
}
