//! Computes what a call to Anthropic's Messages API costs: an estimate before it is sent, and the
//! actual cost from the token usage in its response.
//!
//! A request's size is only estimated, and web searches are priced afterwards, so one call can
//! exceed the budget by that error. Fast mode and US-only inference are counted, and Haiku 5.5
//! always has its price for long prompts.

use serde_json::{Map, Value};

use super::prices::{ModelPricing, TokenPrices};

/// The price of writing a token to the prompt cache, as a multiple of the input price.
const CACHE_WRITE_FACTOR: f64 = 1.25;
/// The same multiple for a cache entry that lasts an hour.
const HOUR_CACHE_WRITE_FACTOR: f64 = 2.0;
const USD_PER_WEB_SEARCH: f64 = 0.01;
/// How many bytes are taken to be one token, where the API has given no count.
const ESTIMATED_BYTES_PER_TOKEN: f64 = 3.0;
/// Each of the [`TokenPrices`] is the price of this many tokens.
const TOKENS_PER_PRICE: f64 = 1e6;

impl TokenPrices {
    /// Returns the most that the input of a request of this size is likely to cost, which is when
    /// all of it is written to the prompt cache.
    pub fn estimate_request_usd(self, request_bytes: usize) -> f64 {
        let tokens = request_bytes as f64 / ESTIMATED_BYTES_PER_TOKEN;
        tokens * self.input * CACHE_WRITE_FACTOR / TOKENS_PER_PRICE
    }

    /// Returns how many output tokens this amount pays for, or zero if it is negative.
    pub fn affordable_output_tokens(self, usd: f64) -> u64 {
        (usd / self.output * TOKENS_PER_PRICE) as u64
    }
}

/// A meter that reads the body of one response as it passes through, and computes its cost. The
/// body may be a stream of server-sent events or a single JSON object.
pub struct ResponseCostMeter {
    pricing: ModelPricing,
    /// The last, incomplete line of an event stream, or all of a JSON body so far.
    unread: Vec<u8>,
    /// The latest value of each field of `usage`. Later events report totals, not increments.
    usage: Map<String, Value>,
    /// The size of the text, thinking and tool input that the model has streamed.
    streamed_output_bytes: usize,
    /// Whether the final usage has arrived, which includes the number of output tokens.
    has_final_usage: bool,
}

impl ResponseCostMeter {
    pub fn new(pricing: ModelPricing) -> Self {
        Self {
            pricing,
            unread: Vec::new(),
            usage: Map::new(),
            streamed_output_bytes: 0,
            has_final_usage: false,
        }
    }

    /// Consumes the next bytes of the response body.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
        // A body that starts with `{` is a single JSON object, which `finish` parses as a whole.
        while !self.unread.starts_with(b"{")
            && let Some(line_end) = memchr::memchr(b'\n', &self.unread)
        {
            let line: Vec<u8> = self.unread.drain(..=line_end).collect();
            if let Some(json) = line.strip_prefix(b"data:") {
                self.read_event(json);
            }
        }
    }

    /// Notes the usage and the output in one event, or in a whole body. Invalid JSON is ignored.
    fn read_event(&mut self, json: &[u8]) {
        let Ok(event) = serde_json::from_slice::<Value>(json) else {
            return;
        };

        for field in ["text", "partial_json", "thinking"] {
            if let Some(output) = event["delta"][field].as_str() {
                self.streamed_output_bytes += output.len();
            }
        }

        if let Some(initial_usage) = event["message"]["usage"].as_object() {
            self.merge_usage(initial_usage);
        }
        if let Some(final_usage) = event["usage"].as_object() {
            self.merge_usage(final_usage);
            self.has_final_usage = true;
        }
    }

    /// Overwrites the stored counts with newer ones. A field that is null keeps its earlier value.
    fn merge_usage(&mut self, usage: &Map<String, Value>) {
        for (field, value) in usage {
            if !value.is_null() {
                self.usage.insert(field.clone(), value.clone());
            }
        }
    }

    /// Returns the cost of the call in US dollars, once the body has ended or been cut off. Returns
    /// `None` if the response reported no usage.
    pub fn finish(&mut self) -> Option<f64> {
        let remainder = std::mem::take(&mut self.unread);
        self.read_event(&remainder);
        if !self.usage.contains_key("input_tokens") {
            return None;
        }

        let usage = Value::Object(std::mem::take(&mut self.usage));
        let count_at = |json_pointer: &str| {
            usage
                .pointer(json_pointer)
                .and_then(Value::as_f64)
                .unwrap_or_default()
        };
        // A response that was cut off is billed too, so its output has to be estimated.
        let output_tokens = if self.has_final_usage {
            count_at("/output_tokens")
        } else {
            self.streamed_output_bytes as f64 / ESTIMATED_BYTES_PER_TOKEN
        };
        // The count of cache writes includes those that last an hour, which add only a surcharge.
        let hour_surcharge = HOUR_CACHE_WRITE_FACTOR - CACHE_WRITE_FACTOR;
        let weighted_input_tokens = count_at("/input_tokens")
            + count_at("/cache_creation_input_tokens") * CACHE_WRITE_FACTOR
            + count_at("/cache_creation/ephemeral_1h_input_tokens") * hour_surcharge;

        let prices = self.pricing.prices_for(&usage);
        let token_usd = (weighted_input_tokens * prices.input
            + output_tokens * prices.output
            + count_at("/cache_read_input_tokens") * prices.cache_read)
            / TOKENS_PER_PRICE;
        let search_usd = count_at("/server_tool_use/web_search_requests") * USD_PER_WEB_SEARCH;
        Some(token_usd + search_usd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure_in_chunks(body: &str, chunk_size: usize) -> Option<f64> {
        let mut meter = ResponseCostMeter::new(ModelPricing::for_model("claude-opus-5"));
        for chunk in body.as_bytes().chunks(chunk_size) {
            meter.feed(chunk);
        }
        meter.finish()
    }

    #[test]
    fn a_response_costs_the_same_whether_streamed_or_not_and_however_it_is_split() {
        let streamed = "event: message_start\r\n\
            data: {\"message\":{\"usage\":{\"input_tokens\":1000000,\"output_tokens\":1,\
            \"cache_read_input_tokens\":2000000}}}\r\n\r\n\
            data: {\"usage\":{\"input_tokens\":null,\"output_tokens\":40000}}\n\n";
        let whole = "{\n\"usage\": {\"input_tokens\":1000000,\"output_tokens\":40000,\
            \"cache_read_input_tokens\":2000000}\n}";
        for chunk_size in [1, 7, 4096] {
            assert_eq!(measure_in_chunks(streamed, chunk_size), Some(7.0));
            assert_eq!(measure_in_chunks(whole, chunk_size), Some(7.0));
        }
    }

    #[test]
    fn a_response_without_usage_has_no_known_cost() {
        assert_eq!(measure_in_chunks("data: {}\n", 3), None);
    }
}
