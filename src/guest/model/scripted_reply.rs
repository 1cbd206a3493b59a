//! The replies of the scripted (fake) model, in a form that does not depend on any vendor's API.

use crate::format::scenario::NativeToolCall;

/// A number of input tokens that leaves no room in any model's context window.
const FULL_CONTEXT_TOKENS: usize = 995_000;
/// The number of turns after which the made-up token counts repeat.
const TOKEN_COUNT_PERIOD: usize = 13;

/// The scripted model's reply to one request.
#[derive(Clone, Debug)]
pub enum ScriptedReply {
    /// The request succeeds, and the model takes this turn.
    Turn(ScriptedTurn),
    /// The request fails with this HTTP status.
    Failure(u16),
}

/// One message from the model. A turn without tool calls ends the answer to the user's prompt.
#[derive(Clone, Debug, Default)]
pub struct ScriptedTurn {
    /// The thinking blocks that open the message.
    pub thoughts: Vec<String>,
    /// What the model says to the user, if anything.
    pub text: Option<String>,
    /// The tools that the agent must call.
    pub calls: Vec<CallWithId<NativeToolCall>>,
    /// Whether the agent asked for its own use, such as for a title.
    pub is_side_request: bool,
    /// How many turns the model has taken before this one, in all conversations.
    pub number: usize,
    /// Whether the token counts must show a full context, which makes the agent summarise the
    /// conversation.
    pub fills_context: bool,
}

/// A tool call, and the id by which the agent refers to it when it sends the result.
#[derive(Clone, Debug)]
pub struct CallWithId<C> {
    pub id: String,
    pub call: C,
}

impl<C> CallWithId<C> {
    /// Assigns a new random id to a call.
    pub fn new(call: C) -> Self {
        Self {
            id: random_id("toolu"),
            call,
        }
    }
}

/// The made-up token usage that is reported for one turn.
pub struct ScriptedTokenCounts {
    pub uncached_input: usize,
    pub output: usize,
    /// The input tokens that were read from the prompt cache.
    pub cache_read: usize,
    /// The input tokens that were written to the prompt cache.
    pub cache_creation: usize,
}

impl ScriptedTokenCounts {
    /// Returns the uncached input tokens plus those read from the cache, which is how OpenAI and
    /// Gemini report the input. `cache_creation` is left out, because only our Anthropic replies
    /// report it.
    pub fn input_including_cached(&self) -> usize {
        self.uncached_input + self.cache_read
    }
}

impl ScriptedTurn {
    /// Returns the token usage to report. The four counts differ from each other and vary by turn,
    /// so that a swapped or repeated count is noticed in Beacon's log.
    pub fn token_counts(&self) -> ScriptedTokenCounts {
        let variation = self.number % TOKEN_COUNT_PERIOD;
        let cache_read = if self.fills_context {
            FULL_CONTEXT_TOKENS
        } else {
            503 + variation
        };
        ScriptedTokenCounts {
            uncached_input: 211 + variation,
            output: 37 + variation,
            cache_read,
            cache_creation: 89 + variation,
        }
    }
}

/// Returns a unique id in the style of the model APIs, such as `msg_` followed by 32 hex digits.
pub fn random_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}
