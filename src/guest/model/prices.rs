//! Anthropic's price list. A run that uses the live (real) model has a budget, and its calls are
//! charged against that at these prices.

use serde_json::Value;

/// The prices of each kind of token, in US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenPrices {
    pub input: f64,
    pub output: f64,
    /// The price of input that is read from the prompt cache.
    pub cache_read: f64,
}

/// A group of models that have the same prices.
struct PriceListEntry {
    /// The names of the models, without the `claude-` prefix and without a date.
    models: &'static [&'static str],
    prices: TokenPrices,
    /// The factor by which fast mode multiplies the prices.
    fast_mode_factor: f64,
}

const PRICE_LIST: [PriceListEntry; 12] = [
    PriceListEntry {
        models: &["fable-5", "mythos-5"],
        prices: TokenPrices {
            input: 10.0,
            output: 50.0,
            cache_read: 1.0,
        },
        fast_mode_factor: 2.0,
    },
    PriceListEntry {
        models: &["fable-5-1", "mythos-5-1"],
        prices: TokenPrices {
            input: 10.0,
            output: 50.0,
            cache_read: 0.25,
        },
        fast_mode_factor: 2.0,
    },
    PriceListEntry {
        models: &["fable-5-2", "mythos-5-2"],
        prices: TokenPrices {
            input: 8.0,
            output: 40.0,
            cache_read: 0.2,
        },
        fast_mode_factor: 2.0,
    },
    PriceListEntry {
        models: &["opus-4", "opus-4-0", "opus-4-1"],
        prices: TokenPrices {
            input: 15.0,
            output: 75.0,
            cache_read: 1.5,
        },
        fast_mode_factor: 1.0,
    },
    PriceListEntry {
        models: &["opus-4-5", "opus-4-6", "opus-4-7"],
        prices: TokenPrices {
            input: 5.0,
            output: 25.0,
            cache_read: 0.5,
        },
        fast_mode_factor: 6.0,
    },
    PriceListEntry {
        models: &["opus-4-8", "opus-5"],
        prices: TokenPrices {
            input: 5.0,
            output: 25.0,
            cache_read: 0.5,
        },
        fast_mode_factor: 2.0,
    },
    PriceListEntry {
        models: &["opus-5-5", "opus-5-6"],
        prices: TokenPrices {
            input: 4.0,
            output: 20.0,
            cache_read: 0.2,
        },
        fast_mode_factor: 2.0,
    },
    PriceListEntry {
        models: &["sonnet-4", "sonnet-4-0", "sonnet-4-5", "sonnet-4-6"],
        prices: TokenPrices {
            input: 3.0,
            output: 15.0,
            cache_read: 0.3,
        },
        fast_mode_factor: 1.0,
    },
    PriceListEntry {
        models: &["sonnet-5"],
        prices: TokenPrices {
            input: 2.0,
            output: 10.0,
            cache_read: 0.2,
        },
        fast_mode_factor: 1.0,
    },
    PriceListEntry {
        models: &["sonnet-5-5", "sonnet-5-6"],
        prices: TokenPrices {
            input: 2.0,
            output: 10.0,
            cache_read: 0.1,
        },
        fast_mode_factor: 1.0,
    },
    PriceListEntry {
        models: &["haiku-4-5"],
        prices: TokenPrices {
            input: 1.0,
            output: 5.0,
            cache_read: 0.1,
        },
        fast_mode_factor: 1.0,
    },
    // This model costs more for long prompts, and these are the higher prices.
    PriceListEntry {
        models: &["haiku-5-5"],
        prices: TokenPrices {
            input: 0.5,
            output: 2.5,
            cache_read: 0.05,
        },
        fast_mode_factor: 1.0,
    },
];

/// The prices that are assumed for a model that is not listed. They are high, so that a run with
/// such a model stops too early rather than too late.
const UNLISTED_MODEL_PRICES: PriceListEntry = PriceListEntry {
    models: &[],
    prices: TokenPrices {
        input: 15.0,
        output: 75.0,
        cache_read: 1.5,
    },
    fast_mode_factor: 2.0,
};

/// The factor by which the prices are multiplied when inference is restricted to the US.
const US_ONLY_FACTOR: f64 = 1.1;

/// The entry of the price list that applies to one model.
#[derive(Clone, Copy)]
pub struct ModelPricing(&'static PriceListEntry);

impl ModelPricing {
    /// Looks up a model by the id in a request. An unlisted model gets deliberately high prices.
    pub fn for_model(model_id: &str) -> Self {
        let name = price_list_name(model_id);
        let entry = PRICE_LIST
            .iter()
            .find(|entry| entry.models.contains(&name.as_str()));
        Self(entry.unwrap_or(&UNLISTED_MODEL_PRICES))
    }

    /// Returns whether the prices are only assumed, because the model is not listed.
    pub fn is_estimate(self) -> bool {
        self.0.models.is_empty()
    }

    /// Returns the prices for the speed and the region of a call. These are read from the body of
    /// the request or from the `usage` object of its response, which use the same keys.
    pub fn prices_for(self, request_or_usage: &Value) -> TokenPrices {
        let mut factor = 1.0;
        if request_or_usage["speed"] == "fast" {
            factor *= self.0.fast_mode_factor;
        }
        if request_or_usage["inference_geo"] == "us" {
            factor *= US_ONLY_FACTOR;
        }

        let base_prices = self.0.prices;
        TokenPrices {
            input: base_prices.input * factor,
            output: base_prices.output * factor,
            cache_read: base_prices.cache_read * factor,
        }
    }
}

/// Reduces a model id to its name in the price list, by removing any prefix, date and suffix. For
/// example, `team/claude-opus-4-5-20251101[1m]` becomes `opus-4-5`.
fn price_list_name(model_id: &str) -> String {
    let mut name = model_id;
    if let Some((_prefix, rest)) = name.rsplit_once("claude-") {
        name = rest;
    }
    if let Some((rest, _suffix)) = name.split_once(['[', '@']) {
        name = rest;
    }
    let parts: Vec<&str> = name.split('-').take_while(|part| !is_date(part)).collect();
    parts.join("-")
}

/// Returns whether part of a model id looks like a date such as `20251101`.
fn is_date(part: &str) -> bool {
    part.len() == 8 && part.starts_with("20")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn input_price(model_id: &str, request: &Value) -> f64 {
        ModelPricing::for_model(model_id).prices_for(request).input
    }

    #[test]
    fn a_model_is_found_despite_a_prefix_a_date_or_a_suffix() {
        assert_eq!(input_price("claude-opus-4-5-20251101", &json!({})), 5.0);
        assert_eq!(input_price("claude-opus-4-20250514", &json!({})), 15.0);
        assert_eq!(input_price("team/claude-sonnet-5[1m]", &json!({})), 2.0);
    }

    #[test]
    fn fast_mode_and_us_only_inference_multiply_the_price() {
        let request = json!({ "speed": "fast", "inference_geo": "us" });
        assert_eq!(input_price("claude-opus-5", &request), 11.0);
    }

    #[test]
    fn only_the_price_of_an_unlisted_model_is_an_estimate() {
        assert!(ModelPricing::for_model("claude-opus-5-99").is_estimate());
        assert!(!ModelPricing::for_model("claude-opus-4-8").is_estimate());
    }
}
