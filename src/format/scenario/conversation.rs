//! A script seen from the user's side: the prompts, and what they ask of the agent and its surroundings.

use std::collections::{BTreeMap, BTreeSet};

use super::script::{ScriptAction, ScriptCall, ScriptStep, all_calls, all_steps};

/// One prompt, and the steps that answer it.
#[derive(Clone, Copy, Debug)]
pub struct PromptExchange<'a> {
    pub prompt: &'a str,
    /// It is given to a new process, which continues the session.
    pub resumes_session: bool,
    pub steps: &'a [ScriptStep],
}

impl PromptExchange<'_> {
    /// The file whose existence makes the user interrupt.
    pub fn interrupt_when(&self) -> Option<&str> {
        all_calls(self.steps)
            .into_iter()
            .find_map(|call| call.interrupt_when.as_deref())
    }
}

/// The first prompt of a scenario, and the script that follows it.
#[derive(Clone, Copy, Debug)]
pub struct ScenarioConversation<'a> {
    pub(super) prompt: &'a str,
    pub(super) steps: &'a [ScriptStep],
}

impl<'a> ScenarioConversation<'a> {
    fn calls(self) -> Vec<&'a ScriptCall> {
        all_calls(self.steps)
    }

    /// At least one: the first has the scenario's `prompt`.
    pub fn exchanges(self) -> Vec<PromptExchange<'a>> {
        let later = self.steps.iter().filter_map(|step| match step {
            ScriptStep::User(prompt) => Some((prompt.as_str(), false)),
            ScriptStep::Resume(prompt) => Some((prompt.as_str(), true)),
            _ => None,
        });
        let prompts = std::iter::once((self.prompt, false)).chain(later);
        let answers = self.steps.split(ScriptStep::is_prompt);
        prompts
            .zip(answers)
            .map(|((prompt, resumes), steps)| PromptExchange {
                prompt,
                resumes_session: resumes,
                steps,
            })
            .collect()
    }

    /// How many processes of the agent hold the session, one after the other.
    pub fn process_count(self) -> usize {
        1 + self
            .steps
            .iter()
            .filter(|step| matches!(step, ScriptStep::Resume(_)))
            .count()
    }

    /// Whether the user must stay, to answer, to interrupt, to wait or to say more.
    pub fn is_interactive(self) -> bool {
        let is_attended = |call: &&ScriptCall| call.interrupt_when.is_some() || call.background;
        self.has_permission_requests()
            || self.steps.iter().any(ScriptStep::is_prompt)
            || self.calls().iter().any(is_attended)
    }

    /// Whether the agent can put questions to the user.
    pub fn has_permission_requests(self) -> bool {
        self.starts_in_plan_mode() || self.calls().iter().any(|call| call.answer.is_some())
    }

    pub fn starts_in_plan_mode(self) -> bool {
        self.calls()
            .iter()
            .any(|call| matches!(call.action, ScriptAction::Plan(_)))
    }

    pub fn has_background_tasks(self) -> bool {
        self.calls().iter().any(|call| call.background)
    }

    /// How often the agent itself is to compact the session.
    pub fn compaction_count(self) -> usize {
        self.steps
            .iter()
            .filter(|step| **step == ScriptStep::Compact)
            .count()
    }

    /// The most times in a row that the model's API fails; `None` if it never does.
    pub fn max_consecutive_api_errors(self) -> Option<u32> {
        let times = |step: &&ScriptStep| {
            if let ScriptStep::ApiError { times, .. } = step {
                *times
            } else {
                0
            }
        };
        let steps = all_steps(self.steps);
        let outages = steps.split(|step| times(step) == 0);
        outages
            .map(|outage| outage.iter().map(times).fold(0, u32::saturating_add))
            .max()
            .filter(|times| *times > 0)
    }

    /// The tools of each MCP server that the run must bring.
    pub fn mcp_servers(self) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
        let mut servers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for call in self.calls() {
            if let ScriptAction::Mcp { server, tool, .. } = &call.action {
                servers.entry(server).or_default().insert(tool);
            }
        }
        servers
    }
}
