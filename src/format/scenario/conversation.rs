//! A scenario's script seen from the user's side: the prompts that are sent, and what a run must
//! provide so that the agent can respond to them.
//!
//! The script is the list of steps that our imitation of the model's API plays to a real agent. The
//! user is simulated too. A call's `answer` is that user's permission decision, such as `deny`.

use std::collections::{BTreeMap, BTreeSet};

use super::script::{ScriptAction, ScriptCall, ScriptStep, all_calls, all_steps};

/// One prompt, and the script steps that make up the agent's response to it.
#[derive(Clone, Copy, Debug)]
pub struct PromptExchange<'a> {
    pub prompt: &'a str,
    /// Whether the prompt goes to a new process of the agent, which continues the session.
    pub resumes_session: bool,
    pub steps: &'a [ScriptStep],
}

impl PromptExchange<'_> {
    /// Returns the path in a call's `interrupt_when`. Once that file exists on the agent's machine,
    /// the user interrupts the agent. Returns `None` if this response is not interrupted.
    pub fn interrupt_trigger_file(&self) -> Option<&str> {
        all_calls(self.steps)
            .into_iter()
            .find_map(|call| call.interrupt_when.as_deref())
    }
}

/// A scenario's first prompt and the script that follows it, which may hold further prompts.
#[derive(Clone, Copy, Debug)]
pub struct ScenarioConversation<'a> {
    pub(super) prompt: &'a str,
    pub(super) steps: &'a [ScriptStep],
}

impl<'a> ScenarioConversation<'a> {
    /// Splits the script at its prompts. There is always a first exchange, which has the
    /// scenario's `prompt`.
    pub fn exchanges(self) -> Vec<PromptExchange<'a>> {
        // Each item holds the steps between two prompts, which respond to the first of them.
        let mut answers = self.steps.split(ScriptStep::is_prompt);
        let mut exchanges = vec![PromptExchange {
            prompt: self.prompt,
            resumes_session: false,
            steps: answers.next().unwrap_or_default(),
        }];
        for step in self.steps {
            if let ScriptStep::User(prompt) | ScriptStep::Resume(prompt) = step {
                exchanges.push(PromptExchange {
                    prompt,
                    resumes_session: matches!(step, ScriptStep::Resume(_)),
                    steps: answers.next().unwrap_or_default(),
                });
            }
        }
        exchanges
    }

    /// Returns how many times the agent is started: once, and again for each `resume` step.
    pub fn process_count(self) -> usize {
        let resume_count = self
            .steps
            .iter()
            .filter(|step| matches!(step, ScriptStep::Resume(_)))
            .count();
        1 + resume_count
    }

    /// Whether the simulated user must stay after the first prompt: to decide on a permission
    /// request, send another prompt, interrupt a call or wait for a background task.
    pub fn is_interactive(self) -> bool {
        self.has_permission_requests()
            || self.steps.iter().any(ScriptStep::is_prompt)
            || self.has_call(|call| call.interrupt_when.is_some() || call.background)
    }

    /// Whether the agent may ask the user to approve a call or a plan.
    pub fn has_permission_requests(self) -> bool {
        self.starts_in_plan_mode() || self.has_call(|call| call.answer.is_some())
    }

    /// Whether the script has a `plan` step, which needs the agent to start in plan mode.
    pub fn starts_in_plan_mode(self) -> bool {
        self.has_call(|call| matches!(call.action, ScriptAction::Plan(_)))
    }

    pub fn has_background_tasks(self) -> bool {
        self.has_call(|call| call.background)
    }

    /// Returns how many times the main agent summarises its context. Subagents are not counted.
    pub fn compaction_count(self) -> usize {
        self.steps
            .iter()
            .filter(|step| **step == ScriptStep::Compact)
            .count()
    }

    /// Returns the length of the longest run of failed requests to the model's API, or `None` if
    /// the script has no `api_error` step. The agent must be allowed that many retries.
    ///
    /// Adjacent `api_error` steps add up: one with `repeat: 2` followed by a plain one gives 3.
    pub fn max_consecutive_api_errors(self) -> Option<u32> {
        let mut longest_streak = 0;
        let mut streak: u32 = 0;
        for step in all_steps(self.steps) {
            streak = match step {
                ScriptStep::ApiError { times, .. } if *times > 0 => streak.saturating_add(*times),
                _ => 0,
            };
            longest_streak = longest_streak.max(streak);
        }
        (longest_streak > 0).then_some(longest_streak)
    }

    /// Returns the names of the MCP tools that the script calls, by server name. The run must
    /// provide those servers.
    pub fn mcp_servers(self) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
        let mut tools_by_server: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for call in all_calls(self.steps) {
            if let ScriptAction::Mcp { server, tool, .. } = &call.action {
                tools_by_server.entry(server).or_default().insert(tool);
            }
        }
        tools_by_server
    }

    /// Whether any call, including those of subagents, satisfies `predicate`.
    fn has_call(self, predicate: impl Fn(&ScriptCall) -> bool) -> bool {
        all_calls(self.steps).into_iter().any(predicate)
    }
}
