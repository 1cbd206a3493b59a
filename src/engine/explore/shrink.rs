//! The sessions that are a little smaller than another, the smallest first.

use super::edge_values::{
    DEFAULT_FILE_NAME, GeneratedFilePath, GeneratedText, GeneratedTextPadding, TRUNCATION_LIMITS,
};
use super::session::{
    DEFAULT_MCP_TOOL, GeneratedAction, GeneratedCall, GeneratedSession, GeneratedShellBehavior,
    GeneratedStep,
};

/// Each half of a list, then the list without each item.
fn shorter<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let (front, back) = items.split_at(items.len() / 2);
    let halves = [front.to_vec(), back.to_vec()]
        .into_iter()
        .filter(|_| items.len() > 2);
    halves
        .chain((0..items.len()).map(|index| [&items[..index], &items[index + 1..]].concat()))
        .collect()
}

/// The list with one of its items replaced by a simpler one, in each way.
fn with_simpler<T: Clone>(items: &[T], simpler: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let replaced = |index: usize, new: T| [&items[..index], &[new], &items[index + 1..]].concat();
    let of_item = |(index, item)| {
        simpler(item)
            .into_iter()
            .map(move |new| replaced(index, new))
    };
    items.iter().enumerate().flat_map(of_item).collect()
}

impl GeneratedSession {
    pub fn shrink_candidates(&self) -> Vec<Self> {
        let with_moves = |moves| Self {
            steps: moves,
            ..self.clone()
        };
        let with_prompt = |prompt| Self {
            prompt,
            ..self.clone()
        };
        let fewer = shorter(&self.steps).into_iter().map(with_moves);
        let plainer = self.prompt.simpler().into_iter().map(with_prompt);
        fewer
            .chain(plainer)
            .chain(
                with_simpler(&self.steps, GeneratedStep::simpler)
                    .into_iter()
                    .map(with_moves),
            )
            .collect()
    }
}

impl GeneratedStep {
    fn simpler(&self) -> Vec<Self> {
        let of_group = |deeds: &[GeneratedCall], group: fn(Vec<GeneratedCall>) -> Self| {
            let fewer = shorter(deeds).into_iter().filter(|deeds| !deeds.is_empty());
            let groups = fewer
                .chain(with_simpler(deeds, GeneratedCall::simpler))
                .map(group);
            deeds
                .iter()
                .cloned()
                .map(Self::Single)
                .chain(groups)
                .collect()
        };
        match self {
            Self::Single(deed) => deed.simpler().into_iter().map(Self::Single).collect(),
            Self::Parallel(deeds) => of_group(deeds, Self::Parallel),
            Self::Subagent(deeds) => of_group(deeds, Self::Subagent),
            Self::Think(text) => text.simpler().into_iter().map(Self::Think).collect(),
            Self::Prompt(text) => text.simpler().into_iter().map(Self::Prompt).collect(),
            Self::Resume(text) => text.simpler().into_iter().map(Self::Resume).collect(),
        }
    }
}

impl GeneratedCall {
    fn simpler(&self) -> Vec<Self> {
        let once = (self.repeat_count > 1).then(|| Self {
            repeat_count: 1,
            ..self.clone()
        });
        let unasked = self.answer.map(|_| Self {
            answer: None,
            ..self.clone()
        });
        let works = self.action.simpler().into_iter().map(|work| Self {
            action: work,
            ..self.clone()
        });
        once.into_iter().chain(unasked).chain(works).collect()
    }
}

impl GeneratedAction {
    fn simpler(&self) -> Vec<Self> {
        let of_both = |file: &GeneratedFilePath,
                       text: &GeneratedText,
                       work: fn(GeneratedFilePath, GeneratedText) -> Self| {
            let texts = text
                .simpler()
                .into_iter()
                .map(|text| work(file.clone(), text));
            texts
                .chain(
                    file.simpler()
                        .into_iter()
                        .map(|file| work(file, text.clone())),
                )
                .collect()
        };
        match self {
            Self::Shell(ending, text) => {
                let quiet = (*ending != GeneratedShellBehavior::Quiet)
                    .then(|| Self::Shell(GeneratedShellBehavior::Quiet, text.clone()));
                text.simpler()
                    .into_iter()
                    .map(|text| Self::Shell(*ending, text))
                    .chain(quiet)
                    .collect()
            }
            Self::Read(file) => file.simpler().into_iter().map(Self::Read).collect(),
            Self::ReadMissing(file) => file
                .simpler()
                .into_iter()
                .map(Self::ReadMissing)
                .chain([Self::Read(file.clone())])
                .collect(),
            Self::Write(file, text) => of_both(file, text, Self::Write),
            Self::Edit(file, text) => of_both(file, text, Self::Edit),
            Self::Mcp(tool, text) => {
                let plain =
                    (*tool != DEFAULT_MCP_TOOL).then(|| Self::Mcp(DEFAULT_MCP_TOOL, text.clone()));
                text.simpler()
                    .into_iter()
                    .map(|text| Self::Mcp(tool, text))
                    .chain(plain)
                    .collect()
            }
        }
    }
}

impl GeneratedFilePath {
    fn simpler(&self) -> Vec<Self> {
        let plain = (self.name != DEFAULT_FILE_NAME).then(|| Self {
            name: DEFAULT_FILE_NAME,
            ..self.clone()
        });
        plain.into_iter().chain(self.with_shorter_path()).collect()
    }
}

impl GeneratedText {
    fn simpler(&self) -> Vec<Self> {
        let with_padding = |padding| Self {
            padding,
            ..self.clone()
        };
        let mut texts = vec![Self::default(), with_padding(None)];
        texts.extend(shorter(&self.pieces).into_iter().map(|pieces| Self {
            pieces,
            ..self.clone()
        }));
        if let Some(padding) = self.padding {
            // Just past each lower limit.
            let lengths = TRUNCATION_LIMITS
                .iter()
                .map(|limit| limit + 7)
                .filter(|length| length + 32 < padding.length);
            let paddings = lengths
                .map(|length| GeneratedTextPadding { length, ..padding })
                .chain([GeneratedTextPadding {
                    is_multibyte: false,
                    ..padding
                }]);
            texts.extend(paddings.map(Some).map(with_padding));
        }
        texts.retain(|text| text != self);
        texts
    }
}
