//! The texts and file names of a generated session: values at the edges, made of parts that can be taken out again.

use fastrand::Rng;

/// Lengths in bytes at which an agent or Beacon cuts or drops something.
pub const TRUNCATION_LIMITS: [usize; 7] = [128, 256, 512, 1024, 2048, 4096, 20_000];

/// Text that a careless reader or writer would change. None of it is a command.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "it's", "\"quoted\"", "back\\slash", "ends\\", "two\nlines", "a\ttab", "wide   gap", "é ñ ü", "日本語", "🙂", "e\u{301}",
    "עברית", "line\u{2028}mark", "<b>&amp;</b>", "100% %s %d", "{\"a\": [1, null]}", "a=b,c=d", "$NAME", "x;y|z&w", "#hash",
    "--flag", "https://example.invalid/a?b=c", "null", "007", "\\u0041\\n", "MiXeD", "error failed denied", "mcp read write edit",
];

/// `@` stands for the value.
#[rustfmt::skip]
const SECRET_SHAPES: &[&str] = &[
    "api_key=@", "API-KEY: @", "token=@", "password = @", "client_secret=@", "Authorization: Bearer @", "bearer @", "sk-@",
    "token=@ then @", "TOKEN=\"@\"", "{\"password\":\"@\"}", "AWS_SECRET_ACCESS_KEY=@", "sk-ant-@",
];

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "a.py", "main.go", "UPPER.MD", "no-ending", ".hidden", "two.dots.ts", "with space.py", "it's.txt", "naïve 日本.py", "🙂.js",
    "-dash.txt", "100%.txt", "a&b;c.txt", "[id].tsx", "sub/dir/deep.rs",
];
pub const DEFAULT_FILE_NAME: &str = "a.txt";
/// Under the 4096 bytes of a path, with the work directory before it.
const PATH_LENGTHS: [usize; 3] = [250, 600, 2100];

/// One part of a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GeneratedTextPiece {
    SpecialText(&'static str),
    Secret { shape: &'static str, value: String },
}

/// A text, which is `note` if it has nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GeneratedText {
    pub pieces: Vec<GeneratedTextPiece>,
    pub padding: Option<GeneratedTextPadding>,
}

/// What brings a text to a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GeneratedTextPadding {
    pub length: usize,
    /// Its letters take two bytes each.
    pub is_multibyte: bool,
    /// It stands before the pieces, which puts those at the limit.
    pub is_before_pieces: bool,
}

pub fn pick<T: Copy>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.u32(..values.len() as u32) as usize]
}

/// True once in so many times.
pub fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

impl GeneratedText {
    pub fn generate(rng: &mut Rng) -> Self {
        let piece = |rng: &mut Rng| match one_in(rng, 4) {
            true => GeneratedTextPiece::Secret {
                shape: pick(rng, SECRET_SHAPES),
                value: (0..24).map(|_| rng.alphanumeric()).collect(),
            },
            false => GeneratedTextPiece::SpecialText(pick(rng, AWKWARD)),
        };
        let pieces = (0..rng.u32(..4)).map(|_| piece(rng)).collect();
        // A command has some twenty bytes around its text.
        let padding = one_in(rng, 4).then(|| GeneratedTextPadding {
            length: pick(rng, &TRUNCATION_LIMITS) + rng.u32(..32) as usize - 24,
            is_multibyte: one_in(rng, 3),
            is_before_pieces: rng.bool(),
        });
        Self { pieces, padding }
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| {
            if let GeneratedTextPiece::Secret { value, .. } = piece {
                Some(value.as_str())
            } else {
                None
            }
        })
    }

    /// What is special about it, in words.
    pub fn feature_labels(&self) -> Vec<String> {
        let of_piece = |piece: &GeneratedTextPiece| match piece {
            GeneratedTextPiece::SpecialText(text) => format!("{text:?}"),
            GeneratedTextPiece::Secret { shape, .. } => shape.replace('@', "SECRET"),
        };
        let length = self.padding.map_or(0, |padding| padding.length);
        let reached = TRUNCATION_LIMITS
            .iter()
            .filter(|limit| length + 24 >= **limit)
            .map(|limit| format!("{limit} bytes"));
        let wide = self
            .padding
            .filter(|padding| padding.is_multibyte)
            .map(|_| "wide letters".to_owned());
        self.pieces
            .iter()
            .map(of_piece)
            .chain(reached)
            .chain(wide)
            .collect()
    }
}

impl std::fmt::Display for GeneratedText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let written = |piece: &GeneratedTextPiece| match piece {
            GeneratedTextPiece::SpecialText(text) => format!(" {text}"),
            GeneratedTextPiece::Secret { shape, value } => {
                format!(" {}", shape.replace('@', value))
            }
        };
        let pieces: String = self.pieces.iter().map(written).collect();
        let Some(GeneratedTextPadding {
            length,
            is_multibyte: is_wide,
            is_before_pieces: is_first,
        }) = self.padding
        else {
            return write!(f, "note{pieces}");
        };
        let letter = if is_wide { "é" } else { "x" };
        let padding =
            letter.repeat(length.saturating_sub("note ".len() + pieces.len()) / letter.len());
        if is_first {
            write!(f, "note {padding}{pieces}")
        } else {
            write!(f, "note{pieces} {padding}")
        }
    }
}

/// A path under the work directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratedFilePath {
    /// Calls with the same folder and name meet on one file.
    pub folder_number: u32,
    pub name: &'static str,
    /// How many bytes of folders stand before the name.
    pub folder_bytes: usize,
}

impl GeneratedFilePath {
    pub fn generate(rng: &mut Rng) -> Self {
        let depth = if one_in(rng, 8) {
            pick(rng, &PATH_LENGTHS)
        } else {
            0
        };
        Self {
            folder_number: rng.u32(..100),
            name: pick(rng, NAMES),
            folder_bytes: depth,
        }
    }

    pub fn feature_labels(&self) -> Vec<String> {
        let reached = PATH_LENGTHS
            .iter()
            .filter(|length| self.folder_bytes >= **length)
            .map(|length| format!("a path of {length} bytes"));
        reached
            .chain((self.name != DEFAULT_FILE_NAME).then(|| self.name.to_owned()))
            .collect()
    }

    pub fn with_shorter_path(&self) -> Option<Self> {
        let depth = PATH_LENGTHS
            .into_iter()
            .rfind(|length| *length < self.folder_bytes);
        (self.folder_bytes > 0).then(|| Self {
            folder_bytes: depth.unwrap_or(0),
            ..self.clone()
        })
    }
}

impl std::fmt::Display for GeneratedFilePath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "d{}/{}{}",
            self.folder_number,
            format!("{}/", "f".repeat(49)).repeat(self.folder_bytes / 50),
            self.name
        )
    }
}
