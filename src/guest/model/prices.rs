//! What Anthropic charges for each model.

use serde_json::Value;

/// Dollars a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenPrices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
}

/// Some models, and what they cost.
struct PriceListEntry {
    models: &'static [&'static str],
    prices: TokenPrices,
    /// By how much fast mode multiplies the prices.
    fast: f64,
}

const fn listed(
    models: &'static [&'static str],
    [input, output, cache_read]: [f64; 3],
    fast: f64,
) -> PriceListEntry {
    PriceListEntry {
        models,
        prices: TokenPrices {
            input,
            output,
            cache_read,
        },
        fast,
    }
}

const LIST: [PriceListEntry; 12] = [
    listed(&["fable-5", "mythos-5"], [10.0, 50.0, 1.0], 2.0),
    listed(&["fable-5-1", "mythos-5-1"], [10.0, 50.0, 0.25], 2.0),
    listed(&["fable-5-2", "mythos-5-2"], [8.0, 40.0, 0.2], 2.0),
    listed(&["opus-4", "opus-4-0", "opus-4-1"], [15.0, 75.0, 1.5], 1.0),
    listed(&["opus-4-5", "opus-4-6", "opus-4-7"], [5.0, 25.0, 0.5], 6.0),
    listed(&["opus-4-8", "opus-5"], [5.0, 25.0, 0.5], 2.0),
    listed(&["opus-5-5", "opus-5-6"], [4.0, 20.0, 0.2], 2.0),
    listed(
        &["sonnet-4", "sonnet-4-0", "sonnet-4-5", "sonnet-4-6"],
        [3.0, 15.0, 0.3],
        1.0,
    ),
    listed(&["sonnet-5"], [2.0, 10.0, 0.2], 1.0),
    listed(&["sonnet-5-5", "sonnet-5-6"], [2.0, 10.0, 0.1], 1.0),
    listed(&["haiku-4-5"], [1.0, 5.0, 0.1], 1.0),
    // Its price for long prompts, which is the higher.
    listed(&["haiku-5-5"], [0.5, 2.5, 0.05], 1.0),
];
/// High, so that a model that we do not know stops early rather than late.
const UNKNOWN: PriceListEntry = listed(&[], [15.0, 75.0, 1.5], 2.0);
const US_ONLY: f64 = 1.1;

/// The prices of one model.
#[derive(Clone, Copy)]
pub struct ModelPricing(&'static PriceListEntry);

impl ModelPricing {
    /// `model` may have a gateway's prefix, a date, or a suffix such as `[1m]`.
    pub fn for_model(model: &str) -> Self {
        let name = model
            .rsplit("claude-")
            .next()
            .and_then(|name| name.split(['[', '@']).next())
            .unwrap_or(model);
        let is_date = |part: &&str| part.len() == 8 && part.starts_with("20");
        let name = name
            .split('-')
            .take_while(|part| !is_date(part))
            .collect::<Vec<_>>()
            .join("-");
        Self(
            LIST.iter()
                .find(|listed| listed.models.contains(&name.as_str()))
                .unwrap_or(&UNKNOWN),
        )
    }

    pub fn is_estimate(self) -> bool {
        self.0.models.is_empty()
    }

    /// For a request, or for the usage in its answer. Both name the speed and the region by the same keys.
    pub fn prices(self, terms: &Value) -> TokenPrices {
        let speed = if terms["speed"] == "fast" {
            self.0.fast
        } else {
            1.0
        };
        let factor = speed
            * if terms["inference_geo"] == "us" {
                US_ONLY
            } else {
                1.0
            };
        let TokenPrices {
            input,
            output,
            cache_read,
        } = self.0.prices;
        TokenPrices {
            input: input * factor,
            output: output * factor,
            cache_read: cache_read * factor,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_model_has_its_own_price_whatever_its_date_speed_or_region() {
        let input = |model, terms| ModelPricing::for_model(model).prices(&terms).input;
        assert_eq!(input("claude-opus-4-5-20251101", json!({})), 5.0);
        assert_eq!(input("claude-opus-4-20250514", json!({})), 15.0);
        assert_eq!(input("team/claude-sonnet-5[1m]", json!({})), 2.0);
        assert_eq!(
            input(
                "claude-opus-5",
                json!({"speed": "fast", "inference_geo": "us"})
            ),
            11.0
        );
        assert!(
            ModelPricing::for_model("claude-opus-5-99").is_estimate()
                && !ModelPricing::for_model("claude-opus-4-8").is_estimate()
        );
    }
}
