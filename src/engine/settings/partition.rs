//! Splits a batch between machines, for a CI matrix.

use std::str::FromStr;

/// One machine's share of a batch, as `--partition K/N` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchPartition {
    /// K, counted from 1.
    number: usize,
    /// N.
    count: usize,
}

impl BatchPartition {
    /// Keeps this share of `items`, which must be in the same order on every machine, with the
    /// slowest first. Each item goes to the share that has the least work so far.
    pub fn keep_share<T>(self, items: &mut Vec<T>, expected_time: impl Fn(&T) -> u64) {
        let mut time_by_share = vec![0_u64; self.count.min(items.len())];
        items.retain(|item| {
            let shares = time_by_share.iter_mut().enumerate();
            let Some((index, time)) = shares.min_by_key(|(_, time)| **time) else {
                return false;
            };
            *time = time.saturating_add(expected_time(item).max(1));
            index + 1 == self.number
        });
    }
}

impl FromStr for BatchPartition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((number, count)) = text.split_once('/')
            && let (Ok(number), Ok(count)) = (number.trim().parse(), count.trim().parse())
            && (1..=count).contains(&number)
        {
            return Ok(Self { number, count });
        }
        Err("write K/N with K from 1 to N, such as 2/4 for the second of four machines".to_owned())
    }
}

impl std::fmt::Display for BatchPartition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(partition: &str, times: &[u64]) -> Vec<u64> {
        let mut items = times.to_vec();
        let partition: BatchPartition = partition.parse().unwrap();
        partition.keep_share(&mut items, |time| *time);
        items
    }

    #[test]
    fn every_item_is_in_one_share_and_the_shares_take_as_long() {
        let times = [20, 9, 6, 3, 2];
        assert_eq!(share("1/2", &times), [20]);
        assert_eq!(share("2/2", &times), [9, 6, 3, 2]);
        assert_eq!(share("1/1", &times), times);
    }

    #[test]
    fn a_share_is_empty_if_there_are_more_machines_than_items() {
        assert_eq!(share("2/999999999999", &[5, 0]), [0]);
        assert!(share("3/999999999999", &[5, 0]).is_empty());
    }

    #[test]
    fn a_share_outside_the_count_is_refused() {
        for text in ["0/2", "3/2", "1/0", "2", "a/b", "-1/2", ""] {
            assert!(text.parse::<BatchPartition>().is_err(), "{text}");
        }
    }
}
