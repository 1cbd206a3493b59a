//! The user of a conversation: gives each prompt, answers questions, and interrupts.

use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::launcher;
use super::run::ActiveRun;
use crate::agent::{AgentStdinMessage, ResumeArguments};
use crate::base::error::Result;
use crate::base::text::excerpt;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine, PermissionRequest};
use crate::format::record::user_action::{PermissionAnswer, SessionUserAction};
use crate::format::scenario::{NativeToolCall, PromptExchange, ScriptCall, all_calls};
use crate::guest::model::scripted::ScriptPlayer;
use crate::guest::provider::{self, Guest, GuestCommand, GuestProcess};

const POLL: Duration = Duration::from_millis(25);
/// How far the transcript may be behind the guest.
pub const MAX_TRANSCRIPT_LAG: Duration = Duration::from_secs(2);
/// How long an agent may take to start answering the news that a background task has ended.
const SECOND_WIND: Duration = Duration::from_millis(700);

/// The user, while the agent runs.
pub struct SimulatedUser<'a> {
    pub run: &'a ActiveRun,
    pub guest: &'a Guest,
    pub playback: ScriptPlayer,
    /// What the agent prints.
    pub agent_lines: UnboundedReceiver<AgentOutputLine>,
    /// Each act is told here before the agent learns of it.
    pub action_sender: UnboundedSender<SessionUserAction>,
}

/// How the answer to one prompt stands.
struct PendingExchange<'a> {
    /// The calls of the script that the agent has not asked about, and those that it has.
    unasked: Vec<&'a ScriptCall>,
    asked: Vec<&'a ScriptCall>,
    interrupt_when: Option<&'a str>,
    /// The ids of the calls that have begun and not ended, oldest first.
    open_calls: Vec<String>,
    tasks: HashSet<String>,
    is_answered: bool,
    session: Option<String>,
}

impl SimulatedUser<'_> {
    /// Plays the user's part to its end. What the script asked for and the agent gave no chance for goes in `missed`.
    pub async fn run_conversation(mut self, missed: &mut Vec<String>) -> Result<()> {
        let exchanges = self.run.scenario.conversation().exchanges();
        let (mut process, mut session) = (0, String::new());
        let mut keyboard = self.open_input(process).await?;
        for (index, exchange) in exchanges.iter().enumerate() {
            // So that it stands if the agent ends before this prompt is answered.
            missed.push(format!(
                "prompt {} of {} was not answered",
                index + 1,
                exchanges.len()
            ));
            if exchange.resumes_session {
                process += 1;
                let file = launcher::resume_file_path(process);
                self.guest
                    .write_file(&file, session.as_bytes(), 0o644, provider::GuestUser::Agent)
                    .await?;
                self.close(keyboard).await?;
                keyboard = self.open_input(process).await?;
            }
            let waited = self.exchange(exchange, &keyboard).await?;
            missed.pop();
            missed.extend(waited.missed(self.run));
            session = waited.session.unwrap_or(session);
        }
        self.close(keyboard).await
    }

    /// Such an agent starts only once its input has ended.
    fn takes_one_prompt(&self) -> bool {
        matches!(
            self.run.agent().resume_arguments(),
            ResumeArguments::LatestSession(_)
        )
    }

    /// Waits for the pipe to drain, since dropping the process would kill it.
    async fn close(&mut self, mut keyboard: GuestProcess) -> Result<()> {
        if !self.takes_one_prompt() {
            keyboard.stdin().send_eof().await?;
        }
        keyboard
            .collect_output(&mut provider::GuestCommandOutput::default())
            .await
    }

    /// Returns once the agent's process has opened its end, and so once any earlier one has printed all it will.
    async fn open_input(&mut self, process: usize) -> Result<GuestProcess> {
        let script = r#"exec 3> "$1" && echo open && exec cat >&3"#;
        let command = GuestCommand::shell(provider::GuestUser::Agent, script)
            .args([launcher::input_path(process)]);
        let mut keyboard = self.guest.spawn(&command).await?;
        keyboard.next_event().await?;
        Ok(keyboard)
    }

    async fn act(
        &self,
        act: SessionUserAction,
        input: AgentStdinMessage<'_>,
        keyboard: &GuestProcess,
    ) -> Result<()> {
        let _ = self.action_sender.send(act);
        keyboard
            .stdin()
            .write(self.run.agent().encode_stdin_message(input).as_bytes())
            .await
    }

    async fn exchange<'e>(
        &mut self,
        exchange: &'e PromptExchange<'e>,
        keyboard: &GuestProcess,
    ) -> Result<PendingExchange<'e>> {
        self.playback.begin_prompt(exchange.steps);
        let text = exchange.prompt.to_owned();
        let act = if exchange.resumes_session {
            SessionUserAction::Resume { text }
        } else {
            SessionUserAction::Prompt { text }
        };
        self.act(act, AgentStdinMessage::Prompt(exchange.prompt), keyboard)
            .await?;
        if self.takes_one_prompt() {
            keyboard.stdin().send_eof().await?;
        }

        let mut waiting = PendingExchange::for_answer_to(exchange);
        let grace = if waiting.unasked.iter().any(|call| call.background) {
            SECOND_WIND
        } else {
            Duration::ZERO
        };
        loop {
            let is_over = waiting.is_answered && waiting.tasks.is_empty();
            tokio::select! {
                biased;
                Some(line) = self.agent_lines.recv() => self.hear(line, &mut waiting, keyboard).await?,
                () = tokio::time::sleep(grace), if is_over => return Ok(waiting),
                appeared = appears(self.guest, waiting.interrupt_when), if !is_over => {
                    appeared?;
                    waiting.interrupt_when = None;
                    let call = self.running_call(&mut waiting, keyboard).await?;
                    self.act(SessionUserAction::Interrupt { call }, AgentStdinMessage::Interrupt, keyboard).await?;
                }
            }
        }
    }

    /// The id of the call that is to be interrupted. The file that it made may be seen before the line that tells of it.
    async fn running_call(
        &mut self,
        waiting: &mut PendingExchange<'_>,
        keyboard: &GuestProcess,
    ) -> Result<Option<String>> {
        loop {
            let is_meant = |id: &&String| {
                self.playback
                    .call_by_id(id)
                    .is_none_or(|call| call.interrupt_when.is_some())
            };
            if let Some(id) = waiting.open_calls.iter().rfind(is_meant) {
                return Ok(Some(id.clone()));
            }
            match tokio::time::timeout(MAX_TRANSCRIPT_LAG, self.agent_lines.recv()).await {
                Ok(Some(line)) => self.hear(line, waiting, keyboard).await?,
                _ => return Ok(None),
            }
        }
    }

    async fn hear(
        &self,
        line: AgentOutputLine,
        waiting: &mut PendingExchange<'_>,
        keyboard: &GuestProcess,
    ) -> Result<()> {
        for item in line.items {
            match item {
                AgentOutputItem::ProcessStarted { .. } => {
                    (waiting.is_answered, waiting.session) = (false, line.session.clone())
                }
                AgentOutputItem::CallStarted(call) => waiting.open_calls.push(call.id),
                AgentOutputItem::CallEnded(end) => waiting.open_calls.retain(|id| *id != end.id),
                AgentOutputItem::AnswerEnded(_) => waiting.is_answered = true,
                AgentOutputItem::BackgroundTask {
                    id,
                    is_running: true,
                } => _ = waiting.tasks.insert(id),
                AgentOutputItem::BackgroundTask {
                    id,
                    is_running: false,
                } => _ = waiting.tasks.remove(&id),
                AgentOutputItem::PermissionRequested(question) => {
                    let call = self
                        .playback
                        .call_by_id(&question.call.id)
                        .or_else(|| waiting.most_like(&question, self.run));
                    let answer = waiting.answer(call);
                    let act = SessionUserAction::Answer {
                        call: question.call.id.clone(),
                        answer,
                    };
                    self.act(act, AgentStdinMessage::Answer(&question, answer), keyboard)
                        .await?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Returns once the file exists, and so never without one.
async fn appears(guest: &Guest, file: Option<&str>) -> Result<()> {
    let Some(file) = file else {
        return std::future::pending().await;
    };
    while guest.read_file(file, 1).await?.is_none() {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

impl<'a> PendingExchange<'a> {
    fn for_answer_to(exchange: &'a PromptExchange<'a>) -> Self {
        Self {
            unasked: all_calls(exchange.steps),
            asked: Vec::new(),
            interrupt_when: exchange.interrupt_when(),
            open_calls: Vec::new(),
            tasks: HashSet::new(),
            is_answered: false,
            session: None,
        }
    }

    /// A live model words its calls in its own way. Of equals, the first that was not asked about yet is taken.
    fn most_like(&self, question: &PermissionRequest, run: &ActiveRun) -> Option<ScriptCall> {
        let asked = NativeToolCall::new(&question.call.tool.name, question.call.input.clone());
        let scored = |call: &&'a ScriptCall| {
            Some((*call, likeness(&run.agent().to_native_call(call), &asked)?))
        };
        let candidates = self.unasked.iter().chain(&self.asked).filter_map(scored);
        candidates
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
            .map(|(call, _)| call.clone())
    }

    /// Where the script has no answer, the user allows.
    fn answer(&mut self, call: Option<ScriptCall>) -> PermissionAnswer {
        if let Some(index) = self
            .unasked
            .iter()
            .position(|unasked| Some(*unasked) == call.as_ref())
        {
            self.asked.push(self.unasked.remove(index));
        }
        call.and_then(|call| call.answer)
            .unwrap_or(PermissionAnswer::Allow)
    }

    fn missed(&self, run: &ActiveRun) -> Vec<String> {
        let question = |call: &&ScriptCall| {
            let NativeToolCall { tool, input } = run.agent().to_native_call(call);
            call.answer.map(|_| {
                format!(
                    "the user was never asked about {tool} {}",
                    excerpt(&input.to_string(), 120)
                )
            })
        };
        let interrupt = self
            .interrupt_when
            .map(|file| format!("the user never interrupted, since {file} did not appear"));
        self.unasked
            .iter()
            .filter_map(question)
            .chain(interrupt)
            .collect()
    }
}

/// How much of a script's call another has, up to 1 for each argument; `None` if it uses another tool.
fn likeness(scripted: &NativeToolCall, made: &NativeToolCall) -> Option<f64> {
    let arguments = scripted
        .input
        .as_object()
        .filter(|_| scripted.tool == made.tool)?;
    let alike = |(name, value): (&String, &serde_json::Value)| {
        strsim::sorensen_dice(&value.to_string(), &made.input[name].to_string())
    };
    Some(arguments.iter().map(alike).sum())
}
