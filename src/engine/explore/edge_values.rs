//! Generates the texts and file paths of a random session. They are edge cases, such as special
//! characters, made-up secrets and lengths near a limit. Each is kept in parts, so that shrinking
//! (reducing a failing session to a minimal one) can remove one part at a time.
//!
//! A seed must always produce the same session, so neither the order of the random draws nor the
//! contents of the tables here may change.

use std::fmt;

use fastrand::Rng;

/// The lengths in bytes at which an agent or Beacon truncates or drops a value.
pub const TRUNCATION_LIMITS: [usize; 7] = [128, 256, 512, 1024, 2048, 4096, 20_000];

/// How far below a limit a padded length may be. A command adds about twenty bytes around its text,
/// so a text this much shorter can still bring the command to the limit.
const MAX_BYTES_BELOW_LIMIT: usize = 24;

/// The number of different lengths that are generated around each limit.
pub const LENGTHS_PER_LIMIT: usize = 32;

/// How far above a limit the longest of those lengths is. The `- 1` accounts for the length that is
/// exactly at the limit.
pub const MAX_BYTES_ABOVE_LIMIT: usize = LENGTHS_PER_LIMIT - MAX_BYTES_BELOW_LIMIT - 1;

/// Texts that careless escaping, parsing or classifying would mishandle. None is a command.
#[rustfmt::skip]
const SPECIAL_TEXTS: &[&str] = &[
    "it's", "\"quoted\"", "back\\slash", "ends\\", "two\nlines", "a\ttab", "wide   gap", "é ñ ü",
    "日本語", "🙂", "e\u{301}", "עברית", "line\u{2028}mark", "<b>&amp;</b>", "100% %s %d",
    "{\"a\": [1, null]}", "a=b,c=d", "$NAME", "x;y|z&w", "#hash", "--flag",
    "https://example.invalid/a?b=c", "null", "007", "\\u0041\\n", "MiXeD", "error failed denied",
    "mcp read write edit",
];

/// Ways of writing a secret that Beacon should redact. `@` stands for the secret's value.
#[rustfmt::skip]
const SECRET_TEMPLATES: &[&str] = &[
    "api_key=@", "API-KEY: @", "token=@", "password = @", "client_secret=@",
    "Authorization: Bearer @", "bearer @", "sk-@", "token=@ then @", "TOKEN=\"@\"",
    "{\"password\":\"@\"}", "AWS_SECRET_ACCESS_KEY=@", "sk-ant-@",
];

const SECRET_LENGTH: usize = 24;

#[rustfmt::skip]
const FILE_NAMES: &[&str] = &[
    "a.py", "main.go", "UPPER.MD", "no-ending", ".hidden", "two.dots.ts", "with space.py",
    "it's.txt", "naïve 日本.py", "🙂.js", "-dash.txt", "100%.txt", "a&b;c.txt", "[id].tsx",
    "sub/dir/deep.rs",
];

/// The plain file name that shrinking puts in place of one of [`FILE_NAMES`].
pub const DEFAULT_FILE_NAME: &str = "a.txt";

/// The numbers of bytes by which a long path is padded. Even with the work directory in front, a
/// path stays under Linux's limit of 4096 bytes.
const PATH_PADDING_LENGTHS: [usize; 3] = [250, 600, 2100];

/// The length of each folder that pads a path, including its slash.
const PADDING_FOLDER_BYTES: usize = 50;

/// Returns a random item of `values`, which must not be empty.
pub fn pick<T: Copy>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.u32(..values.len() as u32) as usize]
}

/// Returns true with a probability of 1 in `odds`.
pub fn one_in(rng: &mut Rng, odds: u32) -> bool {
    rng.u32(..odds) == 0
}

/// A random text. It is displayed as the word `note`, followed by its pieces and its padding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GeneratedText {
    pub pieces: Vec<GeneratedTextPiece>,
    pub padding: Option<GeneratedTextPadding>,
}

/// One part of a [`GeneratedText`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GeneratedTextPiece {
    /// One of [`SPECIAL_TEXTS`].
    SpecialText(&'static str),
    /// A fake secret, which Beacon must never log. `value` is random letters and digits, and
    /// replaces the `@` in `template`, one of [`SECRET_TEMPLATES`].
    Secret {
        template: &'static str,
        value: String,
    },
}

/// A string of filler letters that brings a [`GeneratedText`] to a length near a truncation limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GeneratedTextPadding {
    /// The length in bytes that the whole text is padded to.
    pub text_length: usize,
    /// Whether each filler letter takes two bytes.
    pub is_multibyte: bool,
    /// Whether the filler comes before the pieces, which puts the pieces at the limit.
    pub is_before_pieces: bool,
}

impl GeneratedText {
    pub fn generate(rng: &mut Rng) -> Self {
        let mut text = Self::default();
        let piece_count = rng.u32(..4);
        for _ in 0..piece_count {
            text.pieces.push(GeneratedTextPiece::generate(rng));
        }
        if one_in(rng, 4) {
            text.padding = Some(GeneratedTextPadding::generate(rng));
        }
        text
    }

    /// Returns the values of the secrets in the text.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            GeneratedTextPiece::Secret { value, .. } => Some(value.as_str()),
            GeneratedTextPiece::SpecialText(_) => None,
        })
    }

    /// Returns a label for each edge case in the text: each piece, each truncation limit that the
    /// text may reach, and multibyte padding. `explore` uses the labels to describe a failure, and
    /// to group the sessions that fail for the same reason.
    pub fn feature_labels(&self) -> Vec<String> {
        let mut labels = Vec::new();
        for piece in &self.pieces {
            labels.push(match piece {
                GeneratedTextPiece::SpecialText(text) => format!("{text:?}"),
                GeneratedTextPiece::Secret { template, .. } => template.replace('@', "SECRET"),
            });
        }
        if let Some(padding) = self.padding {
            for limit in TRUNCATION_LIMITS {
                if padding.text_length + MAX_BYTES_BELOW_LIMIT >= limit {
                    labels.push(format!("{limit} bytes"));
                }
            }
            if padding.is_multibyte {
                labels.push("wide letters".to_owned());
            }
        }
        labels
    }
}

impl GeneratedTextPiece {
    fn generate(rng: &mut Rng) -> Self {
        if one_in(rng, 4) {
            let template = pick(rng, SECRET_TEMPLATES);
            let value = (0..SECRET_LENGTH).map(|_| rng.alphanumeric()).collect();
            Self::Secret { template, value }
        } else {
            Self::SpecialText(pick(rng, SPECIAL_TEXTS))
        }
    }
}

impl GeneratedTextPadding {
    fn generate(rng: &mut Rng) -> Self {
        let shortest_length = pick(rng, &TRUNCATION_LIMITS) - MAX_BYTES_BELOW_LIMIT;
        let text_length = shortest_length + rng.u32(..LENGTHS_PER_LIMIT as u32) as usize;
        let is_multibyte = one_in(rng, 3);
        let is_before_pieces = rng.bool();
        Self {
            text_length,
            is_multibyte,
            is_before_pieces,
        }
    }
}

impl fmt::Display for GeneratedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pieces = String::new();
        for piece in &self.pieces {
            pieces.push(' ');
            match piece {
                GeneratedTextPiece::SpecialText(text) => pieces += text,
                GeneratedTextPiece::Secret { template, value } => {
                    pieces += &template.replace('@', value);
                }
            }
        }

        let Some(padding) = self.padding else {
            return write!(f, "note{pieces}");
        };
        let letter = if padding.is_multibyte { "é" } else { "x" };
        let unpadded_length = "note ".len() + pieces.len();
        let filler_bytes = padding.text_length.saturating_sub(unpadded_length);
        let filler = letter.repeat(filler_bytes / letter.len());
        if padding.is_before_pieces {
            write!(f, "note {filler}{pieces}")
        } else {
            write!(f, "note{pieces} {filler}")
        }
    }
}

/// A random file path, relative to the work directory. It is displayed as, for example,
/// `d42/main.go`, with any padding folders before the file name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratedFilePath {
    /// The number in the name of the first folder. Tool calls with equal paths work on the same
    /// file.
    pub folder_number: u32,
    pub name: &'static str,
    /// How many bytes of extra folders make the path long: 0, or one of [`PATH_PADDING_LENGTHS`].
    pub padding_bytes: usize,
}

impl GeneratedFilePath {
    pub fn generate(rng: &mut Rng) -> Self {
        let padding_bytes = if one_in(rng, 8) {
            pick(rng, &PATH_PADDING_LENGTHS)
        } else {
            0
        };
        let folder_number = rng.u32(..100);
        let name = pick(rng, FILE_NAMES);
        Self {
            folder_number,
            name,
            padding_bytes,
        }
    }

    /// Returns a label for each edge case in the path: each length that it reaches, and its file
    /// name unless that is the plain one.
    pub fn feature_labels(&self) -> Vec<String> {
        let mut labels = Vec::new();
        for length in PATH_PADDING_LENGTHS {
            if self.padding_bytes >= length {
                labels.push(format!("a path of {length} bytes"));
            }
        }
        if self.name != DEFAULT_FILE_NAME {
            labels.push(self.name.to_owned());
        }
        labels
    }

    /// Returns the path with the next shorter padding, or `None` if it has no padding.
    pub fn with_less_padding(&self) -> Option<Self> {
        if self.padding_bytes == 0 {
            return None;
        }
        let padding_bytes = PATH_PADDING_LENGTHS
            .into_iter()
            .rfind(|length| *length < self.padding_bytes)
            .unwrap_or(0);
        Some(Self {
            padding_bytes,
            ..self.clone()
        })
    }
}

impl fmt::Display for GeneratedFilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let padding_folder = format!("{}/", "f".repeat(PADDING_FOLDER_BYTES - 1));
        let padding = padding_folder.repeat(self.padding_bytes / PADDING_FOLDER_BYTES);
        write!(f, "d{}/{padding}{}", self.folder_number, self.name)
    }
}
