//! The kinds of thing that an event in Beacon's log can report.

/// What an event reports, and whether it reached Beacon as telemetry or through a hook.
///
/// Two kinds of file name these in kebab case, such as `hook-start`: gaps, which describe known
/// faults, and mappings, which declare that a field has changed on purpose.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum ReportedEventKind {
    // These come from the agent's OpenTelemetry data.
    /// The agent received a prompt.
    Prompt,
    /// A tool call was allowed or denied.
    Decision,
    /// A tool call ended.
    Result,
    /// A session began.
    Start,
    /// The model answered a request.
    Request,
    /// A request to the model failed, or the agent had an internal error.
    Error,
    /// The session's status changed, as when its permission mode did.
    Status,
    /// The agent connected to an MCP server.
    Connection,
    /// Any other log record.
    Activity,
    /// A data point of the token metric, or a span that only adds up the tokens of several requests.
    Tokens,
    /// A data point of the cost metric.
    Cost,
    /// Any other metric, with all of its data points.
    Metric,
    /// A second report of a call or of token counts that another log record, span or metric already
    /// reports.
    Repeat,
    /// Anything that a program other than the agent sent.
    OtherService,
    /// A span that we do not recognise.
    Span,

    // These come from calls of Beacon's hooks, the programs that the agent runs around each step.
    // `is_hook` needs them to stay together, from `HookStart` to `HookEnd`.
    /// A session began.
    HookStart,
    /// The agent received a prompt.
    HookPrompt,
    /// A tool call is about to run.
    HookBefore,
    /// The agent asked for permission to make a tool call.
    HookPermission,
    /// A tool call was allowed or denied.
    HookDecision,
    /// A tool call had a side effect, such as deleting a file.
    HookEffect,
    /// A tool call ended.
    HookAfter,
    /// The model answered a request.
    HookTurn,
    /// The model wrote text for the user.
    HookWords,
    /// The model wrote its reasoning.
    HookThought,
    /// The session's status changed, as when it became idle.
    HookStatus,
    /// The agent is retrying a failed request to the model.
    HookRetry,
    /// The session had an error.
    HookError,
    /// The agent finished answering a prompt.
    HookAnswer,
    HookSubagentStart,
    HookSubagentStop,
    /// A session ended.
    HookEnd,

    /// Beacon was installed. It logs this event itself.
    Install,
}

impl ReportedEventKind {
    /// Whether nothing says which action and fields Beacon should make of such a record.
    pub fn is_unrecognised(self) -> bool {
        matches!(self, Self::Span | Self::OtherService)
    }

    /// Whether this kind of event reaches Beacon through a hook.
    pub fn is_hook(self) -> bool {
        (Self::HookStart..=Self::HookEnd).contains(&self)
    }
}
