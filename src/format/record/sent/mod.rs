//! The "sent" record: every log record, span and metric that the agent sent to Beacon during a run,
//! with what each one means. Beacon's log is checked against it.

mod entry;
mod record;

pub use entry::{
    CALL_ARGUMENTS_LABEL, EVENT_NAME_ATTRIBUTE, InterpretedEntry, SentCall, SentDecision,
    SentEntry, SentEntryDetail, decision_allows_call, is_runtime_metric,
};
pub use record::SentRecord;
