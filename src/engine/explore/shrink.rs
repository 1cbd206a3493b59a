//! Shrinks a generated session: lists the sessions that are one change smaller or simpler, so that
//! a failure can be reduced to a minimal example.
//!
//! Each `shrink_candidates` method returns the biggest reductions first.

use super::edge_values::{
    DEFAULT_FILE_NAME, GeneratedFilePath, GeneratedText, GeneratedTextPadding, LENGTHS_PER_LIMIT,
    MAX_BYTES_ABOVE_LIMIT, TRUNCATION_LIMITS,
};
use super::session::{
    DEFAULT_MCP_TOOL, GeneratedAction, GeneratedCall, GeneratedSession, GeneratedShellBehavior,
    GeneratedStep,
};

impl GeneratedSession {
    /// Returns the sessions with fewer steps, then those with a simpler prompt, and then those with
    /// one simpler step.
    pub fn shrink_candidates(&self) -> Vec<Self> {
        let mut candidates = Vec::new();
        for steps in shorter_lists(&self.steps) {
            candidates.push(Self {
                steps,
                ..self.clone()
            });
        }
        for prompt in self.prompt.shrink_candidates() {
            candidates.push(Self {
                prompt,
                ..self.clone()
            });
        }
        for steps in lists_with_one_item_shrunk(&self.steps, GeneratedStep::shrink_candidates) {
            candidates.push(Self {
                steps,
                ..self.clone()
            });
        }
        candidates
    }
}

impl GeneratedStep {
    fn shrink_candidates(&self) -> Vec<Self> {
        match self {
            Self::Single(call) => wrap_each(call.shrink_candidates(), Self::Single),
            Self::Parallel(calls) => shrink_call_group(calls, Self::Parallel),
            Self::Subagent(calls) => shrink_call_group(calls, Self::Subagent),
            Self::Think(text) => wrap_each(text.shrink_candidates(), Self::Think),
            Self::Prompt(text) => wrap_each(text.shrink_candidates(), Self::Prompt),
            Self::Resume(text) => wrap_each(text.shrink_candidates(), Self::Resume),
        }
    }
}

/// Shrinks a step that `make_step` builds from several calls. Returns each call as a step of its
/// own, then the step with fewer calls, and then the step with one simpler call.
fn shrink_call_group(
    calls: &[GeneratedCall],
    make_step: fn(Vec<GeneratedCall>) -> GeneratedStep,
) -> Vec<GeneratedStep> {
    let mut candidates = wrap_each(calls.to_vec(), GeneratedStep::Single);
    for fewer_calls in shorter_lists(calls) {
        if !fewer_calls.is_empty() {
            candidates.push(make_step(fewer_calls));
        }
    }
    for simpler_calls in lists_with_one_item_shrunk(calls, GeneratedCall::shrink_candidates) {
        candidates.push(make_step(simpler_calls));
    }
    candidates
}

impl GeneratedCall {
    fn shrink_candidates(&self) -> Vec<Self> {
        let mut candidates = Vec::new();
        if self.repeat_count > 1 {
            candidates.push(Self {
                repeat_count: 1,
                ..self.clone()
            });
        }
        if self.answer.is_some() {
            candidates.push(Self {
                answer: None,
                ..self.clone()
            });
        }
        for action in self.action.shrink_candidates() {
            candidates.push(Self {
                action,
                ..self.clone()
            });
        }
        candidates
    }
}

impl GeneratedAction {
    fn shrink_candidates(&self) -> Vec<Self> {
        match self {
            Self::Shell(behavior, text) => {
                let mut candidates = wrap_each(text.shrink_candidates(), |text| {
                    Self::Shell(*behavior, text)
                });
                if *behavior != GeneratedShellBehavior::Quiet {
                    candidates.push(Self::Shell(GeneratedShellBehavior::Quiet, text.clone()));
                }
                candidates
            }
            Self::Read(file) => wrap_each(file.shrink_candidates(), Self::Read),
            Self::ReadMissing(file) => {
                let mut candidates = wrap_each(file.shrink_candidates(), Self::ReadMissing);
                candidates.push(Self::Read(file.clone()));
                candidates
            }
            Self::Write(file, text) => shrink_file_change(file, text, Self::Write),
            Self::Edit(file, text) => shrink_file_change(file, text, Self::Edit),
            Self::Mcp(tool, text) => {
                let mut candidates =
                    wrap_each(text.shrink_candidates(), |text| Self::Mcp(tool, text));
                if *tool != DEFAULT_MCP_TOOL {
                    candidates.push(Self::Mcp(DEFAULT_MCP_TOOL, text.clone()));
                }
                candidates
            }
        }
    }
}

/// Shrinks a write or an edit, which `make_action` builds: first its text, and then its path.
fn shrink_file_change(
    file: &GeneratedFilePath,
    text: &GeneratedText,
    make_action: fn(GeneratedFilePath, GeneratedText) -> GeneratedAction,
) -> Vec<GeneratedAction> {
    let mut candidates = Vec::new();
    for simpler_text in text.shrink_candidates() {
        candidates.push(make_action(file.clone(), simpler_text));
    }
    for simpler_file in file.shrink_candidates() {
        candidates.push(make_action(simpler_file, text.clone()));
    }
    candidates
}

impl GeneratedFilePath {
    fn shrink_candidates(&self) -> Vec<Self> {
        let mut candidates = Vec::new();
        if self.name != DEFAULT_FILE_NAME {
            candidates.push(Self {
                name: DEFAULT_FILE_NAME,
                ..self.clone()
            });
        }
        if let Some(shorter_path) = self.with_less_padding() {
            candidates.push(shorter_path);
        }
        candidates
    }
}

impl GeneratedText {
    fn shrink_candidates(&self) -> Vec<Self> {
        let mut candidates = vec![Self::default(), self.with_padding(None)];
        for pieces in shorter_lists(&self.pieces) {
            candidates.push(Self {
                pieces,
                padding: self.padding,
            });
        }
        if let Some(padding) = self.padding {
            for simpler_padding in padding.shrink_candidates() {
                candidates.push(self.with_padding(Some(simpler_padding)));
            }
        }
        // A candidate equal to the original would make shrinking go on for ever.
        candidates.retain(|candidate| candidate != self);
        candidates
    }

    fn with_padding(&self, padding: Option<GeneratedTextPadding>) -> Self {
        Self {
            pieces: self.pieces.clone(),
            padding,
        }
    }
}

impl GeneratedTextPadding {
    /// Returns one shorter padding for each truncation limit below the current one, which makes the
    /// text end just past that limit. The last candidate keeps the length, but uses single-byte
    /// letters.
    fn shrink_candidates(self) -> Vec<Self> {
        let mut candidates = Vec::new();
        for limit in TRUNCATION_LIMITS {
            let text_length = limit + MAX_BYTES_ABOVE_LIMIT;
            // The margin leaves out the limit that the current length is already near.
            let is_lower_limit = text_length + LENGTHS_PER_LIMIT < self.text_length;
            if is_lower_limit {
                candidates.push(Self {
                    text_length,
                    ..self
                });
            }
        }
        candidates.push(Self {
            is_multibyte: false,
            ..self
        });
        candidates
    }
}

/// Returns the two halves of the list, if it has more than two items, and then every copy of it
/// that lacks one item. For `abc`, these are `a`, `bc`, and then `bc`, `ac`, `ab`.
fn shorter_lists<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let mut lists = Vec::new();
    if items.len() > 2 {
        let (first_half, second_half) = items.split_at(items.len() / 2);
        lists.push(first_half.to_vec());
        lists.push(second_half.to_vec());
    }
    for index in 0..items.len() {
        let mut list = items.to_vec();
        list.remove(index);
        lists.push(list);
    }
    lists
}

/// Returns every copy of a list in which one item is replaced by one of its own shrink candidates.
fn lists_with_one_item_shrunk<T: Clone>(items: &[T], shrink: fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let mut lists = Vec::new();
    for (index, item) in items.iter().enumerate() {
        for replacement in shrink(item) {
            let mut list = items.to_vec();
            list[index] = replacement;
            lists.push(list);
        }
    }
    lists
}

/// Applies `wrap`, usually an enum's constructor, to each item.
fn wrap_each<T, U>(items: Vec<T>, wrap: impl Fn(T) -> U) -> Vec<U> {
    items.into_iter().map(wrap).collect()
}
