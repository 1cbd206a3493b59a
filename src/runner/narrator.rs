//! Turns a transcript into what a front shows, for a running session or a saved one.

use super::events::{Activity, Totals};
use crate::event::transcript::Item;
use crate::text::excerpt;

const SHOWN: usize = 240;

#[derive(Default)]
pub struct Narrator {
    /// Its cost is the caller's to fill: only they know whether anybody paid.
    pub totals: Totals,
    last_turn: String,
}

impl Narrator {
    /// `mask` sees each text whole, before it is cut short.
    pub fn tell(&mut self, item: &Item, mask: impl Fn(&str) -> String) -> Option<Activity> {
        let shown = |text: &str| excerpt(&mask(text), SHOWN);
        Some(match item {
            Item::Init { .. } => return None,
            Item::Turn { message_id, usage } => {
                if self.last_turn != *message_id {
                    self.last_turn.clone_from(message_id);
                    self.totals.turns += 1;
                    self.totals.tokens = self.totals.tokens.saturating_add(usage.total());
                }
                return None;
            }
            Item::Text { text, .. } => Activity::Said { text: shown(text) },
            Item::Call(call) => {
                self.totals.calls += 1;
                Activity::Called {
                    tool: shown(&call.tool),
                    subject: shown(&call.subject()),
                    by_subagent: call.parent.is_some(),
                }
            }
            Item::Result(result) => Activity::Returned { failed: result.is_error, text: shown(&result.text) },
            Item::Retry { attempt, status } => Activity::Retried { attempt: *attempt, status: *status },
            Item::Final(result) => {
                self.totals.tokens = result.usage.map_or(self.totals.tokens, |usage| usage.total());
                Activity::Ended
            }
        })
    }
}
