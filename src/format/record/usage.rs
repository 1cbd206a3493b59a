//! Tokens and money.

use strum::{EnumCount, IntoEnumIterator};

/// Something that is counted and paid for.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter, EnumCount,
)]
pub enum UsageMeasure {
    #[strum(serialize = "input tokens")]
    Input,
    #[strum(serialize = "output tokens")]
    Output,
    #[strum(serialize = "cache read tokens")]
    CacheRead,
    #[strum(serialize = "cache creation tokens")]
    CacheCreation,
    #[strum(serialize = "cost")]
    Cost,
}

impl UsageMeasure {
    pub const ALL: &[Self] = &[
        Self::Input,
        Self::Output,
        Self::CacheRead,
        Self::CacheCreation,
        Self::Cost,
    ];

    /// Its field in Beacon's log.
    pub const fn log_field(self) -> &'static str {
        match self {
            Self::Input => "gen_ai.usage.input_tokens",
            Self::Output => "gen_ai.usage.output_tokens",
            Self::CacheRead => "gen_ai.usage.cache_read.input_tokens",
            Self::CacheCreation => "gen_ai.usage.cache_creation.input_tokens",
            Self::Cost => "gen_ai.usage.cost_usd",
        }
    }

    /// Reads a token type in either spelling, such as `cacheRead` or `cache_read`.
    pub fn from_token_type(name: &str) -> Option<Self> {
        match name.replace('_', "").to_lowercase().as_str() {
            "input" => Some(Self::Input),
            "output" => Some(Self::Output),
            "cacheread" | "cachedinput" | "cache" => Some(Self::CacheRead),
            "cachecreation" | "cachewriteinput" => Some(Self::CacheCreation),
            _ => None,
        }
    }
}

/// An amount of each measure that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ModelUsage([Option<f64>; UsageMeasure::COUNT]);

impl ModelUsage {
    pub fn from_fn(amount: impl Fn(UsageMeasure) -> Option<f64>) -> Self {
        let mut usage = Self::default();
        UsageMeasure::iter().for_each(|measure| usage.0[measure as usize] = amount(measure));
        usage
    }

    pub fn get(&self, measure: UsageMeasure) -> Option<f64> {
        self.0[measure as usize]
    }

    pub fn total_tokens(&self) -> u64 {
        UsageMeasure::iter()
            .filter(|measure| *measure != UsageMeasure::Cost)
            .filter_map(|measure| self.get(measure))
            .sum::<f64>() as u64
    }

    /// Joins two amounts of each measure, or takes the one that is known.
    #[must_use]
    pub fn merge(self, other: Self, join: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(|measure| {
            self.get(measure)
                .into_iter()
                .chain(other.get(measure))
                .reduce(&join)
        })
    }
}

impl std::iter::Sum for ModelUsage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| sum.merge(part, |a, b| a + b))
    }
}

/// Sums of floating-point costs differ in their last digits.
pub fn is_same_amount(a: f64, b: f64) -> bool {
    (a - b).abs() < 1e-7
}

/// An amount as text, without those last digits.
pub fn format_amount(value: f64) -> String {
    ((value * 1e8).round() / 1e8 + 0.0).to_string()
}
