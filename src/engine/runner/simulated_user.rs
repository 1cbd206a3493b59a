//! Plays the human in a session: sends the agent each prompt, answers its permission requests, and
//! interrupts it where the scenario says so.
//!
//! An exchange is one prompt and all that the agent does in response. The transcript is the agent's
//! output, which `output_watcher` follows and passes on to us line by line.

use std::collections::HashSet;
use std::time::Duration;

use super::guest_files::{has_file, input_path, resume_file_path, write_as_agent};
use super::output_watcher::SimulatedUserChannels;
use super::run::ActiveRun;
use crate::agent::{AgentStdinMessage, ResumeArguments};
use crate::base::error::Result;
use crate::base::text::excerpt;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine, PermissionRequest};
use crate::format::record::user_action::{PermissionAnswer, SessionUserAction};
use crate::format::scenario::{NativeToolCall, PromptExchange, ScriptCall, all_calls};
use crate::guest::model::scripted::ScriptPlayer;
use crate::guest::provider::{
    GuestCommand, GuestCommandOutput, GuestConnection, GuestProcess, GuestUser,
};

/// The longest time that the transcript on the host is expected to lag behind the guest.
pub const MAX_TRANSCRIPT_LAG: Duration = Duration::from_secs(2);
/// How often the guest is checked for the file that triggers an interrupt.
const FILE_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// How long an agent may take to start responding again after a background task has ended.
const BACKGROUND_TASK_GRACE: Duration = Duration::from_millis(700);
/// The length to which a tool call's input is shortened in a message.
const MAX_INPUT_EXCERPT_LENGTH: usize = 120;

/// Acts as the agent's user for one session.
///
/// It writes to the agent through an `input` process in the guest, which copies its own standard
/// input to the named pipe that the agent reads.
pub struct SimulatedUser<'a> {
    pub run: &'a ActiveRun,
    pub guest: &'a GuestConnection,
    /// The scripted model's position in the script. The simulated user tells it when each prompt
    /// begins.
    pub script_player: ScriptPlayer,
    pub channels: SimulatedUserChannels,
}

impl SimulatedUser<'_> {
    /// Plays the user's part in the session. A description is added to `unplayed` for each thing
    /// that the script asks of the user, but that the agent gave no opportunity for.
    pub async fn play(self, unplayed: &mut Vec<String>) -> Result<()> {
        let scenario = &self.run.scenario;
        if scenario.conversation().is_interactive() {
            return self.run_conversation(unplayed).await;
        }

        // The launch script feeds the only prompt to the agent from a file. All that is left to do
        // is to add that prompt to the transcript.
        let action = SessionUserAction::Prompt {
            text: scenario.prompt.clone(),
        };
        let _ = self.channels.own_lines.send(action.to_transcript_line());
        Ok(())
    }

    /// Sends each prompt in turn, and restarts the agent for those that resume the session.
    async fn run_conversation(mut self, unplayed: &mut Vec<String>) -> Result<()> {
        let exchanges = self.run.scenario.conversation().exchanges();
        let mut process_index = 0;
        let mut session_id = String::new();
        let mut input = self.open_input(process_index).await?;

        for (index, exchange) in exchanges.iter().enumerate() {
            // This is added in advance, so that it remains if the agent ends without answering.
            unplayed.push(format!(
                "prompt {} of {} was not answered",
                index + 1,
                exchanges.len()
            ));

            if exchange.resumes_session {
                process_index += 1;
                // The launch script looks for this file as soon as the previous process exits, so
                // it must be written before that process's input is closed.
                let resume_file = resume_file_path(process_index);
                write_as_agent(self.guest, &resume_file, session_id.as_bytes()).await?;
                self.close_input(input).await?;
                input = self.open_input(process_index).await?;
            }
            let answered = self.run_exchange(exchange, &input).await?;

            unplayed.pop();
            unplayed.extend(answered.describe_unplayed_actions(self.run));
            if let Some(id) = answered.session_id {
                session_id = id;
            }
        }

        self.close_input(input).await
    }

    /// Whether the agent takes a single prompt in each process. Such an agent starts working only
    /// when its input has ended.
    fn is_single_prompt_agent(&self) -> bool {
        matches!(
            self.run.agent().resume_arguments(),
            ResumeArguments::LatestSession(_)
        )
    }

    /// Starts the process that writes to the input of one of the agent's processes.
    ///
    /// This returns when the agent has opened its end of the pipe. By then, any earlier process of
    /// the agent has printed all of its output.
    async fn open_input(&mut self, process_index: usize) -> Result<GuestProcess> {
        // Opening a named pipe blocks until it has a reader, and `echo open` signals that moment.
        let script = r#"exec 3> "$1" && echo open && exec cat >&3"#;
        let command =
            GuestCommand::shell(GuestUser::Agent, script).args([input_path(process_index)]);
        let mut input = self.guest.spawn(&command).await?;
        // This waits for the word `open`.
        input.next_event().await?;
        Ok(input)
    }

    /// Ends the agent's input. This waits for the pipe to drain, because dropping the process would
    /// kill it.
    async fn close_input(&mut self, mut input: GuestProcess) -> Result<()> {
        // The input of a single-prompt agent was ended right after its prompt.
        if !self.is_single_prompt_agent() {
            input.stdin().send_eof().await?;
        }
        let mut ignored_output = GuestCommandOutput::default();
        input.collect_output(&mut ignored_output).await
    }

    /// Records `action` in the transcript, and then sends the agent the matching `message`.
    async fn send_action(
        &self,
        action: SessionUserAction,
        message: AgentStdinMessage<'_>,
        input: &GuestProcess,
    ) -> Result<()> {
        let _ = self.channels.own_lines.send(action.to_transcript_line());
        let encoded = self.run.agent().encode_stdin_message(message);
        input.stdin().write(encoded.as_bytes()).await
    }

    /// Sends one prompt, and reacts to the agent until it has answered and its background tasks
    /// have ended. Returns the final state of the exchange.
    async fn run_exchange<'e>(
        &mut self,
        exchange: &'e PromptExchange<'e>,
        input: &GuestProcess,
    ) -> Result<PendingExchange<'e>> {
        self.script_player.begin_prompt(exchange.steps);
        let text = exchange.prompt.to_owned();
        let action = if exchange.resumes_session {
            SessionUserAction::Resume { text }
        } else {
            SessionUserAction::Prompt { text }
        };
        self.send_action(action, AgentStdinMessage::Prompt(exchange.prompt), input)
            .await?;
        if self.is_single_prompt_agent() {
            input.stdin().send_eof().await?;
        }

        let mut pending = PendingExchange::new(exchange);
        // Nothing has been asked yet, so `unasked_calls` has all the calls of the exchange.
        let has_background_calls = pending.unasked_calls.iter().any(|call| call.background);
        let grace = if has_background_calls {
            BACKGROUND_TASK_GRACE
        } else {
            Duration::ZERO
        };
        loop {
            let is_finished = pending.is_answered && pending.background_task_ids.is_empty();
            tokio::select! {
                biased;
                Some(line) = self.channels.agent_lines.recv() => {
                    self.handle_line(line, &mut pending, input).await?;
                }
                () = tokio::time::sleep(grace), if is_finished => return Ok(pending),
                appeared = wait_for_file(self.guest, pending.interrupt_file), if !is_finished => {
                    appeared?;
                    pending.interrupt_file = None;
                    let call = self.find_call_to_interrupt(&mut pending, input).await?;
                    let action = SessionUserAction::Interrupt { call };
                    self.send_action(action, AgentStdinMessage::Interrupt, input).await?;
                }
            }
        }
    }

    /// Returns the id of the running tool call that the script wants interrupted, or `None` if the
    /// agent reports no such call in time.
    ///
    /// This may have to read more output, because the file that triggers the interrupt can be seen
    /// before the line that reports the call.
    async fn find_call_to_interrupt(
        &mut self,
        pending: &mut PendingExchange<'_>,
        input: &GuestProcess,
    ) -> Result<Option<String>> {
        loop {
            // Any call that the script does not know, such as a live model's, could be the one.
            let may_be_target = |id: &&String| {
                let scripted_call = self.script_player.call_by_id(id);
                scripted_call.is_none_or(|call| call.interrupt_when.is_some())
            };
            if let Some(id) = pending.open_call_ids.iter().rfind(may_be_target) {
                return Ok(Some(id.clone()));
            }

            let next_line = self.channels.agent_lines.recv();
            let Ok(Some(line)) = tokio::time::timeout(MAX_TRANSCRIPT_LAG, next_line).await else {
                return Ok(None);
            };
            self.handle_line(line, pending, input).await?;
        }
    }

    /// Updates the exchange for one line of output, and answers any permission request in it.
    async fn handle_line(
        &self,
        line: AgentOutputLine,
        pending: &mut PendingExchange<'_>,
        input: &GuestProcess,
    ) -> Result<()> {
        for item in line.items {
            match item {
                AgentOutputItem::ProcessStarted { .. } => {
                    pending.is_answered = false;
                    pending.session_id = line.session.clone();
                }
                AgentOutputItem::CallStarted(call) => pending.open_call_ids.push(call.id),
                AgentOutputItem::CallEnded(result) => {
                    pending.open_call_ids.retain(|id| *id != result.id);
                }
                AgentOutputItem::AnswerEnded(_) => pending.is_answered = true,
                AgentOutputItem::BackgroundTask { id, is_running } => {
                    if is_running {
                        pending.background_task_ids.insert(id);
                    } else {
                        pending.background_task_ids.remove(&id);
                    }
                }
                AgentOutputItem::PermissionRequested(request) => {
                    self.answer_permission_request(&request, pending, input)
                        .await?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Allows or denies the call, as the script's `answer` for it says. Without one, it is allowed.
    async fn answer_permission_request(
        &self,
        request: &PermissionRequest,
        pending: &mut PendingExchange<'_>,
        input: &GuestProcess,
    ) -> Result<()> {
        let scripted_call = self
            .script_player
            .call_by_id(&request.call.id)
            .or_else(|| pending.find_most_similar_call(request, self.run));
        if let Some(call) = &scripted_call {
            pending.mark_as_asked(call);
        }

        let answer = scripted_call
            .and_then(|call| call.answer)
            .unwrap_or(PermissionAnswer::Allow);
        let action = SessionUserAction::Answer {
            call: request.call.id.clone(),
            answer,
        };
        self.send_action(action, AgentStdinMessage::Answer(request, answer), input)
            .await
    }
}

/// Waits until the file at `path` exists in the guest. If `path` is `None`, this never returns.
async fn wait_for_file(guest: &GuestConnection, path: Option<&str>) -> Result<()> {
    let Some(path) = path else {
        return std::future::pending().await;
    };
    while !has_file(guest, path).await? {
        tokio::time::sleep(FILE_POLL_INTERVAL).await;
    }
    Ok(())
}

/// The state of the agent's response to one prompt.
struct PendingExchange<'a> {
    /// The script's tool calls for which the agent has not asked permission.
    unasked_calls: Vec<&'a ScriptCall>,
    /// The script's tool calls for which the agent has asked permission.
    asked_calls: Vec<&'a ScriptCall>,
    /// The file whose appearance makes the user interrupt. `None` if no interrupt is planned, or if
    /// it has already happened.
    interrupt_file: Option<&'a str>,
    /// The ids of the tool calls that have started and not ended, oldest first.
    open_call_ids: Vec<String>,
    /// The ids of the background tasks that are running.
    background_task_ids: HashSet<String>,
    /// Whether the agent has finished its response.
    is_answered: bool,
    /// The session id that the agent announced during this exchange, if any.
    session_id: Option<String>,
}

impl<'a> PendingExchange<'a> {
    fn new(exchange: &'a PromptExchange<'a>) -> Self {
        Self {
            unasked_calls: all_calls(exchange.steps),
            asked_calls: Vec::new(),
            interrupt_file: exchange.interrupt_trigger_file(),
            open_call_ids: Vec::new(),
            background_task_ids: HashSet::new(),
            is_answered: false,
            session_id: None,
        }
    }

    /// Returns the script's call that is most similar to the one in `request`, or `None` if no call
    /// uses the same tool. This is needed because a live model words its calls in its own way.
    ///
    /// A tie goes to the first call for which permission has not been asked yet.
    fn find_most_similar_call(
        &self,
        request: &PermissionRequest,
        run: &ActiveRun,
    ) -> Option<ScriptCall> {
        let requested = NativeToolCall::new(&request.call.tool.name, request.call.input.clone());
        let mut best_call = None;
        let mut best_score = f64::NEG_INFINITY;
        for &call in self.unasked_calls.iter().chain(&self.asked_calls) {
            if let Some(score) = similarity(&run.agent().to_native_call(call), &requested)
                && score > best_score
            {
                best_call = Some(call);
                best_score = score;
            }
        }
        best_call.cloned()
    }

    /// Moves the first unasked call that equals `call`, if there is one, to `asked_calls`.
    fn mark_as_asked(&mut self, call: &ScriptCall) {
        let mut unasked_calls = self.unasked_calls.iter();
        if let Some(index) = unasked_calls.position(|unasked| *unasked == call) {
            self.asked_calls.push(self.unasked_calls.remove(index));
        }
    }

    /// Returns a message for each scripted permission answer or interrupt that never took place.
    fn describe_unplayed_actions(&self, run: &ActiveRun) -> Vec<String> {
        let mut messages = Vec::new();
        for call in &self.unasked_calls {
            if call.answer.is_some() {
                let NativeToolCall { tool, input } = run.agent().to_native_call(call);
                let input = excerpt(&input.to_string(), MAX_INPUT_EXCERPT_LENGTH);
                messages.push(format!(
                    "the agent never asked the user for permission to run {tool} {input}"
                ));
            }
        }
        if let Some(file) = self.interrupt_file {
            messages.push(format!(
                "the scripted interrupt never happened, because the file {file} did not appear"
            ));
        }
        messages
    }
}

/// Scores how closely an actual tool call matches a scripted one. Each scripted argument adds from
/// 0 (nothing in common) to 1 (the same text). Returns `None` if they use different tools, or the
/// scripted input is not an object.
fn similarity(scripted: &NativeToolCall, actual: &NativeToolCall) -> Option<f64> {
    if scripted.tool != actual.tool {
        return None;
    }

    let mut score = 0.0;
    for (name, value) in scripted.input.as_object()? {
        score += strsim::sorensen_dice(&value.to_string(), &actual.input[name].to_string());
    }
    Some(score)
}
