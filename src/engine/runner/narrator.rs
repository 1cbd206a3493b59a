//! Turns a transcript into what a front shows, for a running session or a saved one.

use super::events::{Activity, Totals};
use crate::base::text::excerpt;
use crate::format::record::Fate;
use crate::format::record::output::{Item, Line};
use crate::format::record::user::Act;

const SHOWN: usize = 240;

/// Counts a session as it tells of it.
#[derive(Default)]
pub struct Narrator {
    /// Its cost is the caller's to fill: only they know whether anybody paid.
    pub totals: Totals,
    last_turn: String,
}

impl Narrator {
    /// `mask` sees each text whole, before it is cut short.
    pub fn tell(
        &mut self,
        line: &Line,
        item: &Item,
        mask: impl Fn(&str) -> String,
    ) -> Option<Activity> {
        let shown = |text: &str| excerpt(&mask(text), SHOWN);
        Some(match item {
            Item::Started { .. }
            | Item::Prompt { .. }
            | Item::Rewritten { .. }
            | Item::HookRan
            | Item::Counted(_)
            | Item::Exited { .. }
            | Item::Task { .. } => {
                return None;
            }
            Item::User(Act::Prompt { text }) => Activity::Prompted {
                text: shown(text),
                resumed: false,
            },
            Item::User(Act::Resume { text }) => Activity::Prompted {
                text: shown(text),
                resumed: true,
            },
            Item::User(Act::Answer { answer, .. }) => Activity::Answered { answer: *answer },
            Item::User(Act::Interrupt { .. }) => Activity::Interrupted,
            Item::Question(question) => Activity::Asked {
                tool: shown(&question.call.tool.name),
                subject: shown(&question.call.subject()),
            },
            Item::Compacted => Activity::Compacted,
            Item::Thought(text) => Activity::Thought { text: shown(text) },
            Item::Turn { id, usage, .. } => {
                if self.last_turn != *id {
                    self.last_turn.clone_from(id);
                    self.totals.turns += 1;
                    self.totals.tokens = self.totals.tokens.saturating_add(usage.tokens());
                }
                return None;
            }
            Item::Text(text) => Activity::Said { text: shown(text) },
            Item::Call(call) => {
                self.totals.calls += 1;
                Activity::Called {
                    tool: shown(&call.tool.name),
                    subject: shown(&call.subject()),
                    by_subagent: line.subagent.is_some(),
                }
            }
            Item::Result(result) => Activity::Returned {
                failed: result.fate != Fate::Succeeded,
                text: shown(&result.text),
            },
            Item::Retry { attempt, status } => Activity::Retried {
                attempt: *attempt,
                status: *status,
            },
            Item::Ended(ending) => {
                self.totals.tokens = self.totals.tokens.max(ending.usage.tokens());
                Activity::Ended
            }
        })
    }
}
