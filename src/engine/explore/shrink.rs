//! The sessions that are a little smaller than another, the smallest first.

use super::session::{Deed, Ending, Move, PLAIN_TOOL, Session, Work};
use super::wording::{FileName, LIMITS, PLAIN_NAME, Padding, Text};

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

impl Session {
    pub fn smaller(&self) -> Vec<Self> {
        let with_moves = |moves| Self {
            moves,
            ..self.clone()
        };
        let with_prompt = |prompt| Self {
            prompt,
            ..self.clone()
        };
        let fewer = shorter(&self.moves).into_iter().map(with_moves);
        let plainer = self.prompt.simpler().into_iter().map(with_prompt);
        fewer
            .chain(plainer)
            .chain(
                with_simpler(&self.moves, Move::simpler)
                    .into_iter()
                    .map(with_moves),
            )
            .collect()
    }
}

impl Move {
    fn simpler(&self) -> Vec<Self> {
        let of_group = |deeds: &[Deed], group: fn(Vec<Deed>) -> Self| {
            let fewer = shorter(deeds).into_iter().filter(|deeds| !deeds.is_empty());
            let groups = fewer.chain(with_simpler(deeds, Deed::simpler)).map(group);
            deeds
                .iter()
                .cloned()
                .map(Self::Alone)
                .chain(groups)
                .collect()
        };
        match self {
            Self::Alone(deed) => deed.simpler().into_iter().map(Self::Alone).collect(),
            Self::Together(deeds) => of_group(deeds, Self::Together),
            Self::Subagent(deeds) => of_group(deeds, Self::Subagent),
            Self::Think(text) => text.simpler().into_iter().map(Self::Think).collect(),
            Self::Prompt(text) => text.simpler().into_iter().map(Self::Prompt).collect(),
            Self::Resume(text) => text.simpler().into_iter().map(Self::Resume).collect(),
        }
    }
}

impl Deed {
    fn simpler(&self) -> Vec<Self> {
        let once = (self.times > 1).then(|| Self {
            times: 1,
            ..self.clone()
        });
        let unasked = self.answer.map(|_| Self {
            answer: None,
            ..self.clone()
        });
        let works = self.work.simpler().into_iter().map(|work| Self {
            work,
            ..self.clone()
        });
        once.into_iter().chain(unasked).chain(works).collect()
    }
}

impl Work {
    fn simpler(&self) -> Vec<Self> {
        let of_both = |file: &FileName, text: &Text, work: fn(FileName, Text) -> Self| {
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
                let quiet =
                    (*ending != Ending::Quiet).then(|| Self::Shell(Ending::Quiet, text.clone()));
                text.simpler()
                    .into_iter()
                    .map(|text| Self::Shell(*ending, text))
                    .chain(quiet)
                    .collect()
            }
            Self::Read(file) => file.simpler().into_iter().map(Self::Read).collect(),
            Self::ReadAbsent(file) => file
                .simpler()
                .into_iter()
                .map(Self::ReadAbsent)
                .chain([Self::Read(file.clone())])
                .collect(),
            Self::Write(file, text) => of_both(file, text, Self::Write),
            Self::Edit(file, text) => of_both(file, text, Self::Edit),
            Self::Mcp(tool, text) => {
                let plain = (*tool != PLAIN_TOOL).then(|| Self::Mcp(PLAIN_TOOL, text.clone()));
                text.simpler()
                    .into_iter()
                    .map(|text| Self::Mcp(tool, text))
                    .chain(plain)
                    .collect()
            }
        }
    }
}

impl FileName {
    fn simpler(&self) -> Vec<Self> {
        let plain = (self.name != PLAIN_NAME).then(|| Self {
            name: PLAIN_NAME,
            ..self.clone()
        });
        plain.into_iter().chain(self.shallower()).collect()
    }
}

impl Text {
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
            let lengths = LIMITS
                .iter()
                .map(|limit| limit + 7)
                .filter(|length| length + 32 < padding.length);
            let paddings = lengths
                .map(|length| Padding { length, ..padding })
                .chain([Padding {
                    is_wide: false,
                    ..padding
                }]);
            texts.extend(paddings.map(Some).map(with_padding));
        }
        texts.retain(|text| text != self);
        texts
    }
}
