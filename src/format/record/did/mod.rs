//! The "did" record: what the agent did during a run, according to its own output and session
//! files. It is the ground truth that the agent's telemetry and Beacon's log are checked against.

mod items;
mod record;

pub use items::{
    DidAnswer, DidCall, DidPrompt, DidSession, DidTurn, MAX_SUBJECT_CHARS, PromptAuthor,
    RunFileLine,
};
pub use record::DidRecord;
