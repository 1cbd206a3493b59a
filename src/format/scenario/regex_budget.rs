//! Checking the regular expressions of one file, in bounded time.

use regex_automata::meta::Regex;

/// What a file's patterns may take together once compiled. The time to compile them grows with it.
const MAX_COMPILED_BYTES: usize = 48 << 20;

/// What the patterns checked so far have taken.
#[derive(Default)]
pub struct RegexSizeBudget {
    spent: usize,
}

impl RegexSizeBudget {
    /// The error is what is wrong, and its fix. Past the limit nothing more is compiled or reported.
    pub fn check(&mut self, pattern: &str) -> Result<(), [String; 2]> {
        if self.spent > MAX_COMPILED_BYTES {
            return Ok(());
        }
        let compiled = Regex::new(pattern);
        if let Some(error) = compiled
            .as_ref()
            .err()
            .and_then(|error| error.syntax_error())
        {
            // The lines before the last draw the pattern.
            let message = error.to_string();
            let reason = message
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            let fix = "correct it; in double quotes, YAML needs `\\\\` for `\\`";
            return Err([format!("bad regular expression: {reason}"), fix.to_owned()]);
        }
        self.spent = self
            .spent
            .saturating_add(compiled.map_or(usize::MAX, |regex| regex.memory_usage()));
        if self.spent > MAX_COMPILED_BYTES {
            let fix =
                "use smaller counts, or `[[:word:]]` for `\\w`, which takes in all of Unicode";
            return Err([
                "the file's regular expressions are past the limit of their size".to_owned(),
                fix.to_owned(),
            ]);
        }
        Ok(())
    }
}
