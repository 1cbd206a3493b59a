//! What Messages API calls cost, from the usage in their answers.

use serde_json::Value;

use super::prices::{ModelPricing, TokenPrices};

const CACHE_WRITE: f64 = 1.25;
const HOUR_CACHE_WRITE: f64 = 2.0;
const USD_PER_SEARCH: f64 = 0.01;
const BYTES_PER_TOKEN: f64 = 3.0;

impl TokenPrices {
    /// The most that sending a request of this size is likely to cost.
    pub fn estimate_request_usd(self, request_bytes: usize) -> f64 {
        request_bytes as f64 / BYTES_PER_TOKEN * self.input * CACHE_WRITE / 1e6
    }

    pub fn affordable_output_tokens(self, usd: f64) -> u64 {
        (usd / self.output * 1e6) as u64
    }
}

/// Reads one answer, streamed or whole, as it passes.
pub struct ResponseCostMeter {
    tariff: ModelPricing,
    unread: Vec<u8>,
    /// The latest value of each count; later events give totals.
    usage: serde_json::Map<String, Value>,
    answer_bytes: usize,
    complete: bool,
}

impl ResponseCostMeter {
    pub fn new(tariff: ModelPricing) -> Self {
        Self {
            tariff,
            unread: Vec::new(),
            usage: serde_json::Map::new(),
            answer_bytes: 0,
            complete: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
        while let Some(end) =
            memchr::memchr(b'\n', &self.unread).filter(|_| !self.unread.starts_with(b"{"))
        {
            let line: Vec<u8> = self.unread.drain(..=end).collect();
            self.read(line.strip_prefix(b"data:").unwrap_or_default());
        }
    }

    fn read(&mut self, json: &[u8]) {
        let Ok(event) = serde_json::from_slice::<Value>(json) else {
            return;
        };
        let said = ["text", "partial_json", "thinking"]
            .map(|kind| event["delta"][kind].as_str().map_or(0, str::len));
        self.answer_bytes += said.iter().sum::<usize>();
        self.complete |= event["usage"].is_object();
        for usage in [&event["message"]["usage"], &event["usage"]]
            .into_iter()
            .filter_map(Value::as_object)
        {
            self.usage.extend(
                usage
                    .clone()
                    .into_iter()
                    .filter(|(_, count)| !count.is_null()),
            );
        }
    }

    /// `None` if the answer told no usage.
    pub fn finish(&mut self) -> Option<f64> {
        let rest = std::mem::take(&mut self.unread);
        self.read(&rest);
        let usage = Value::Object(std::mem::take(&mut self.usage));
        usage.get("input_tokens")?;
        let count = |path: &str| {
            usage
                .pointer(path)
                .and_then(Value::as_f64)
                .unwrap_or_default()
        };
        // An answer that was broken off is paid for too.
        let output = if self.complete {
            count("/output_tokens")
        } else {
            self.answer_bytes as f64 / BYTES_PER_TOKEN
        };
        let as_input = count("/input_tokens")
            + count("/cache_creation_input_tokens") * CACHE_WRITE
            + count("/cache_creation/ephemeral_1h_input_tokens") * (HOUR_CACHE_WRITE - CACHE_WRITE);
        let TokenPrices {
            input,
            output: per_output,
            cache_read,
        } = self.tariff.prices(&usage);
        let tokens =
            as_input * input + output * per_output + count("/cache_read_input_tokens") * cache_read;
        Some(tokens / 1e6 + count("/server_tool_use/web_search_requests") * USD_PER_SEARCH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(answer: &str, piece: usize) -> Option<f64> {
        let mut meter = ResponseCostMeter::new(ModelPricing::for_model("claude-opus-5"));
        answer
            .as_bytes()
            .chunks(piece)
            .for_each(|piece| meter.feed(piece));
        meter.finish()
    }

    #[test]
    fn an_answer_costs_the_same_streamed_in_any_pieces_or_whole() {
        let streamed = "event: message_start\r\ndata: {\"message\":{\"usage\":{\"input_tokens\":1000000,\"output_tokens\":1,\
            \"cache_read_input_tokens\":2000000}}}\r\n\r\ndata: {\"usage\":{\"input_tokens\":null,\"output_tokens\":40000}}\n\n";
        let whole = "{\n\"usage\": {\"input_tokens\":1000000,\"output_tokens\":40000,\"cache_read_input_tokens\":2000000}\n}";
        for piece in [1, 7, 4096] {
            assert_eq!(
                (cost(streamed, piece), cost(whole, piece)),
                (Some(7.0), Some(7.0))
            );
        }
        assert_eq!(cost("data: {}\n", 3), None);
    }
}
