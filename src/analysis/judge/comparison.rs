//! One comparison under one rule, as data. Gaps match it, and findings are worded from it.

use std::borrow::Cow;

use super::findings::visible;
use super::source::Source;
use crate::base::text::clip;
use crate::format::record::Hop;
use crate::format::record::did::Place;
use crate::format::scenario::Rule;
use crate::format::scenario::condition::Fact;

/// What a comparison is about.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    Source(Source<'a>),
    /// Something else, by name, such as a secret or an event that has no source.
    Named(&'a str),
}

/// Up to three values that should agree.
#[derive(Clone, Copy, Debug)]
pub struct Comparison<'a> {
    pub rule: Rule,
    pub hop: Hop,
    pub subject: Subject<'a>,
    pub place: Option<Place>,
    /// A dotted path in the log; empty if the comparison is of a whole event.
    pub field: &'a str,
    pub did: Option<&'a str>,
    pub sent: Option<&'a str>,
    pub logged: Option<&'a str>,
    pub forwarded: Option<&'a str>,
    /// What a wrong logged value is a copy of.
    pub copy_of: Option<&'a str>,
    /// The other channel that logged the same thing.
    pub also_by: Option<&'a str>,
}

/// How a comparison came out.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    #[default]
    Kept,
    /// By the gap with this id.
    Excused(String),
    Broken(Rule),
}

impl<'a> Comparison<'a> {
    pub fn new(rule: Rule, hop: Hop, subject: Subject<'a>) -> Self {
        Self {
            rule,
            hop,
            subject,
            place: None,
            field: "",
            did: None,
            sent: None,
            logged: None,
            forwarded: None,
            copy_of: None,
            also_by: None,
        }
    }

    /// At the hop that ends in the source's event.
    pub fn of(rule: Rule, source: Source<'a>) -> Self {
        Self::new(rule, source.hop(), Subject::Source(source))
    }

    pub fn source(&self) -> Option<&Source<'a>> {
        if let Subject::Source(source) = &self.subject {
            Some(source)
        } else {
            None
        }
    }

    pub fn fact(&self, fact: &Fact) -> Option<Cow<'a, str>> {
        let value = match fact {
            Fact::Did => self.did,
            Fact::Sent => self.sent,
            Fact::Logged => self.logged,
            Fact::Forwarded => self.forwarded,
            Fact::Subject => {
                if let Subject::Named(name) = self.subject {
                    Some(name)
                } else {
                    None
                }
            }
            Fact::Field => Some(self.field),
            Fact::CopyOf => self.copy_of,
            Fact::AlsoBy => self.also_by,
            _ => return self.source()?.fact(fact),
        };
        value.map(Cow::from)
    }
}

/// Shortens long values so that the place where they part still shows.
pub fn around_difference<const N: usize>(values: [Option<&str>; N]) -> [Option<String>; N] {
    let present: Vec<&str> = values.iter().flatten().copied().collect();
    let shared = |pair: &[&str]| {
        pair[0]
            .chars()
            .zip(pair[1].chars())
            .take_while(|(a, b)| a == b)
            .count()
    };
    let common = present
        .windows(2)
        .filter(|pair| pair[0] != pair[1])
        .map(shared)
        .min()
        .unwrap_or(0);
    let skipped = if common > 70 { common - 30 } else { 0 };
    values.map(|value| {
        let rest: String = value?.chars().skip(skipped).take(400).collect();
        Some(format!(
            "{}{}",
            if skipped > 0 { "…" } else { "" },
            clip(&visible(&rest), 110)
        ))
    })
}
