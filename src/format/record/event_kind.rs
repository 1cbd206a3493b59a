//! The kinds of thing that an event in Beacon's log can report.

/// What an event reports, and by which channel. Gaps and mappings name these.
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
    Prompt,
    /// A call was allowed or denied.
    Decision,
    /// A call ended.
    Result,
    /// A session began.
    Start,
    /// The model answered a request.
    Request,
    Error,
    Status,
    /// An MCP server was connected.
    Connection,
    /// Any other log record.
    Activity,
    /// A data point of the token metric.
    Tokens,
    /// A data point of the cost metric.
    Cost,
    /// Any other metric, with all its points.
    Metric,
    /// Tells again of a call or of tokens, which another record reports.
    Repeat,
    /// A span that we do not know.
    Span,

    HookStart,
    HookPrompt,
    HookBefore,
    HookPermission,
    /// A call was allowed or denied.
    HookDecision,
    /// Something more that a call did, such as deleting a file.
    HookEffect,
    HookAfter,
    /// The model answered a request.
    HookTurn,
    HookWords,
    HookThought,
    HookStatus,
    HookRetry,
    HookError,
    /// The agent finished an answer.
    HookAnswer,
    HookSubagentStart,
    HookSubagentStop,
    HookEnd,

    /// Beacon's own note of its install.
    Install,
}

impl ReportedEventKind {
    pub fn is_hook(self) -> bool {
        (Self::HookStart..=Self::HookEnd).contains(&self)
    }
}
