//! A set of runs, each given by its position in a list, and its compact form in a file.

use std::collections::BTreeSet;
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

/// A set of runs. It is written as ranges, such as `0-3,7`.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr,
)]
pub struct RunNumbers(pub BTreeSet<u16>);

impl RunNumbers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    #[must_use]
    pub fn shared_with(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }
}

impl FromIterator<u16> for RunNumbers {
    fn from_iter<T: IntoIterator<Item = u16>>(numbers: T) -> Self {
        Self(numbers.into_iter().collect())
    }
}

impl fmt::Display for RunNumbers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = Vec::from_iter(self.0.iter().copied());
        let mut ranges = Vec::new();
        for range in numbers.chunk_by(|left, right| right - left == 1) {
            match range {
                [first, .., last] => ranges.push(format!("{first}-{last}")),
                [only] => ranges.push(only.to_string()),
                [] => {}
            }
        }
        formatter.write_str(&ranges.join(","))
    }
}

impl FromStr for RunNumbers {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut numbers = Vec::new();
        for range in text.split_terminator(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            numbers.extend(first.parse::<u16>()?..=last.parse()?);
        }
        Ok(numbers.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_they_are_written() {
        for text in ["", "4", "0-3,7,9-10"] {
            assert_eq!(text.parse::<RunNumbers>().unwrap().to_string(), text);
        }
    }
}
