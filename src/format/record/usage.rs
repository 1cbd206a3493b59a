//! The usage of a model: how many tokens of each type were used, and what they cost.

use std::iter::Sum;

use strum::{EnumCount, IntoEnumIterator};

/// The difference below which two amounts count as equal.
const AMOUNT_TOLERANCE: f64 = 1e-7;
/// The factor with which an amount is rounded to eight decimal places.
const ROUNDING_SCALE: f64 = 1e8;

/// One of the quantities in which usage is measured: a type of token, or the cost.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter, EnumCount,
)]
pub enum UsageMeasure {
    #[strum(serialize = "input tokens")]
    Input,
    #[strum(serialize = "output tokens")]
    Output,
    /// The input tokens that were read from the model's prompt cache.
    #[strum(serialize = "cache read tokens")]
    CacheRead,
    /// The input tokens that were written to the model's prompt cache.
    #[strum(serialize = "cache creation tokens")]
    CacheCreation,
    /// The cost in US dollars.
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

    /// Returns the dotted path of the field that holds this measure in Beacon's log.
    pub const fn log_field(self) -> &'static str {
        match self {
            Self::Input => "gen_ai.usage.input_tokens",
            Self::Output => "gen_ai.usage.output_tokens",
            Self::CacheRead => "gen_ai.usage.cache_read.input_tokens",
            Self::CacheCreation => "gen_ai.usage.cache_creation.input_tokens",
            Self::Cost => "gen_ai.usage.cost_usd",
        }
    }

    /// Converts an agent's name for a type of token, ignoring case and underscores, so that both
    /// `cacheRead` and `cache_read` are accepted. Returns `None` for an unknown type.
    pub fn from_token_type(name: &str) -> Option<Self> {
        let normalized_name = name.replace('_', "").to_lowercase();
        match normalized_name.as_str() {
            "input" => Some(Self::Input),
            "output" => Some(Self::Output),
            "cacheread" | "cachedinput" | "cache" => Some(Self::CacheRead),
            "cachecreation" | "cachewriteinput" => Some(Self::CacheCreation),
            _ => None,
        }
    }
}

/// An amount for each [`UsageMeasure`]. An amount may be unknown, which is not the same as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ModelUsage([Option<f64>; UsageMeasure::COUNT]);

impl ModelUsage {
    /// Builds a usage by calling `amount_of` once for each measure.
    pub fn from_fn(amount_of: impl Fn(UsageMeasure) -> Option<f64>) -> Self {
        let mut amounts = [None; UsageMeasure::COUNT];
        for measure in UsageMeasure::iter() {
            amounts[measure as usize] = amount_of(measure);
        }
        Self(amounts)
    }

    /// Returns the amount of one measure, or `None` if it is unknown.
    pub fn get(&self, measure: UsageMeasure) -> Option<f64> {
        self.0[measure as usize]
    }

    /// Returns the sum of the known token counts of every type.
    pub fn total_tokens(&self) -> u64 {
        let total: f64 = UsageMeasure::iter()
            .filter(|measure| *measure != UsageMeasure::Cost)
            .filter_map(|measure| self.get(measure))
            .sum();
        total as u64
    }

    /// Returns the number of tokens that were read from the prompt cache or written to it.
    pub fn cached_tokens(&self) -> f64 {
        let read = self.get(UsageMeasure::CacheRead).unwrap_or_default();
        let written = self.get(UsageMeasure::CacheCreation).unwrap_or_default();
        read + written
    }

    /// Subtracts the cached tokens from an input count that includes them.
    #[must_use]
    pub fn with_uncached_input(self) -> Self {
        Self::from_fn(|measure| match measure {
            UsageMeasure::Input => Some(self.get(measure)? - self.cached_tokens()),
            _ => self.get(measure),
        })
    }

    /// Returns this usage less `other`. A measure that `other` lacks stays as it is.
    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self::from_fn(|measure| Some(self.get(measure)? - other.get(measure).unwrap_or_default()))
    }

    /// Applies `combine` to the two amounts of each measure. If only one is known, it is kept.
    #[must_use]
    pub fn merge(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(|measure| match (self.get(measure), other.get(measure)) {
            (Some(left), Some(right)) => Some(combine(left, right)),
            (left, right) => left.or(right),
        })
    }
}

/// Adds up each measure. A measure stays unknown only if it is unknown in every usage.
impl Sum for ModelUsage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        let mut total = Self::default();
        for usage in usages {
            total = total.merge(usage, |left, right| left + right);
        }
        total
    }
}

/// Whether two amounts are equal, apart from the rounding errors in a sum of floating-point costs.
pub fn is_same_amount(left: f64, right: f64) -> bool {
    (left - right).abs() < AMOUNT_TOLERANCE
}

/// Formats an amount with at most eight decimal places, which hides rounding errors.
pub fn format_amount(amount: f64) -> String {
    let rounded = (amount * ROUNDING_SCALE).round() / ROUNDING_SCALE;
    // Adding zero turns a negative zero, which would print as `-0`, into a positive one.
    (rounded + 0.0).to_string()
}
