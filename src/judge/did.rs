//! What the agent did, from its transcript.

use std::collections::HashMap;

use serde_json::Value;

use crate::event::lines::{MAX_RECORD_LINE, each_line};
use crate::event::transcript::{self, Final, Item};
use crate::problem::Result;
use crate::store::{CLAUDE_RESULT, SavedRun, TRANSCRIPT};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    Succeeded,
    Failed,
    Denied,
    /// Turned down before any decision, so nothing is sent.
    Refused,
    Unfinished,
}

#[derive(Clone, Debug)]
pub struct DidCall {
    pub line: usize,
    pub tool: String,
    pub command: Option<String>,
    pub path: Option<String>,
    pub subject: String,
    pub in_subagent: bool,
    pub fate: Fate,
}

#[derive(Debug, Default)]
pub struct Did {
    /// Whether there is a transcript. The Go tool kept only the final result.
    pub recorded: bool,
    /// The first line that could not be read.
    pub damaged_line: Option<usize>,
    pub session: Option<String>,
    pub calls: Vec<DidCall>,
    pub by_id: HashMap<String, usize>,
    pub result: Option<Final>,
}

impl Did {
    pub fn read(run: &SavedRun) -> Result<Self> {
        let mut did = Self { recorded: run.has(TRANSCRIPT), ..Self::default() };
        if !did.recorded {
            did.result = run.read::<Value>(CLAUDE_RESULT).ok().flatten().as_ref().map(Final::read);
            return Ok(did);
        }
        each_line(&run.file(TRANSCRIPT), MAX_RECORD_LINE, |line| match transcript::parse(&line.text) {
            Some(items) => items.into_iter().for_each(|item| did.take(line.number, item)),
            None => did.damaged_line = did.damaged_line.or(Some(line.number)),
        })?;
        Ok(did)
    }

    fn take(&mut self, line: usize, item: Item) {
        match item {
            Item::Init { session_id, .. } => self.session = Some(session_id),
            Item::Call(call) if !self.by_id.contains_key(&call.id) => {
                self.by_id.insert(call.id.clone(), self.calls.len());
                self.calls.push(DidCall {
                    line,
                    command: call.command().map(str::to_owned),
                    path: call.path().map(str::to_owned),
                    subject: call.subject().chars().take(400).collect(),
                    in_subagent: call.parent.is_some(),
                    fate: Fate::Unfinished,
                    tool: call.tool,
                });
            }
            Item::Result(result) if result.refused() => self.settle(&result.id, Fate::Refused),
            Item::Result(result) => {
                self.settle(&result.id, if result.is_error { Fate::Failed } else { Fate::Succeeded })
            }
            Item::Final(result) => {
                result.denied.iter().for_each(|id| self.settle(id, Fate::Denied));
                self.result = Some(result);
            }
            _ => {}
        }
    }

    fn settle(&mut self, id: &str, fate: Fate) {
        if let Some(&index) = self.by_id.get(id)
            && self.calls[index].fate != Fate::Refused
        {
            self.calls[index].fate = fate;
        }
    }

    /// What a finding calls the call with this index.
    pub fn name_of(&self, index: usize) -> String {
        format!("call {} ({})", index + 1, crate::text::excerpt(&self.calls[index].tool, 60))
    }

    /// Whether every call that the agent made is in `calls`.
    pub fn is_whole(&self) -> bool {
        self.recorded && self.damaged_line.is_none() && self.result.is_some()
    }

    /// Whether it is known that no call got as far as a decision.
    pub fn used_no_tool(&self) -> bool {
        if self.recorded {
            self.is_whole() && self.calls.iter().all(|call| call.fate == Fate::Refused)
        } else {
            self.result.as_ref().is_some_and(|result| result.turns == Some(1))
        }
    }
}
