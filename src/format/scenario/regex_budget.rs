//! Validates the regular expressions of one file, and bounds the time that compiling them takes.

use regex_automata::Input;
use regex_automata::meta::Regex;

/// The most memory that a file's compiled patterns may use together. Compile time grows with
/// compiled size, so this limits time too.
const MAX_COMPILED_BYTES: usize = 48 << 20;

/// Tracks the memory used by the patterns of one file that have been compiled so far.
#[derive(Default)]
pub struct RegexSizeBudget {
    used_bytes: usize,
}

impl RegexSizeBudget {
    /// Compiles `pattern` and adds its size to the total.
    ///
    /// Fails with `[message, fix]` if the pattern has a syntax error or takes the total over the
    /// limit. The limit is reported once: later patterns are accepted without being compiled.
    pub fn check(&mut self, pattern: &str) -> Result<(), [String; 2]> {
        if self.is_exceeded() {
            return Ok(());
        }

        let compiled_bytes = match Regex::new(pattern) {
            Ok(regex) => regex.memory_usage(),
            Err(error) => {
                if let Some(syntax_error) = error.syntax_error() {
                    let details = syntax_error.to_string();
                    let message = format!("bad regular expression: {}", extract_reason(&details));
                    let fix = "correct it; in double quotes, YAML needs `\\\\` for `\\`";
                    return Err([message, fix.to_owned()]);
                }
                // A pattern with valid syntax fails to compile only when it is too large.
                usize::MAX
            }
        };

        self.used_bytes = self.used_bytes.saturating_add(compiled_bytes);
        if self.is_exceeded() {
            let message = "the file's regular expressions exceed the size limit when compiled";
            let fix = "use smaller repeat counts, or `[[:word:]]` instead of `\\w`, which covers \
                all of Unicode";
            return Err([message.to_owned(), fix.to_owned()]);
        }
        Ok(())
    }

    /// Whether a pattern that has passed [`Self::check`] matches every text, as `a|` and `a*` do.
    /// They do so by matching no characters, at the text's start or at its end.
    pub fn matches_every_text(&self, pattern: &str) -> bool {
        if self.is_exceeded() {
            return false;
        }
        let Ok(regex) = Regex::new(pattern) else {
            return false;
        };

        // An empty match depends only on the kind of character next to it, and these are all kinds.
        let texts = ["", "a", "é", " ", "\n", "\r"];
        let matches_at = |text: &str, offset| regex.is_match(Input::new(text).span(offset..offset));
        texts.iter().all(|text| matches_at(text, 0))
            || texts.iter().all(|text| matches_at(text, text.len()))
    }

    fn is_exceeded(&self) -> bool {
        self.used_bytes > MAX_COMPILED_BYTES
    }
}

/// Returns the reason from a regex syntax error. It is on the last line, after some lines that
/// only repeat and underline the pattern.
fn extract_reason(syntax_error: &str) -> &str {
    let last_line = syntax_error.lines().last().unwrap_or_default();
    last_line.trim_start_matches("error: ")
}
