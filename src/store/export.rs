//! Packing a run to share, with its secrets masked.
//!
//! Each secret gets one stand-in of its own shape and length in every file, so the archive is judged as the run was.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::{Captures, Regex};

use super::{FILES, SCENARIO, SavedRun, archive};
use crate::event::lines::{MAX_RECORD_LINE, each_line};
use crate::problem::{Context, Problem, Result};
use crate::scenario::Entry;
use crate::scenario::file::{open, read_text_up_to};
use crate::secret::Secret;

/// Keys that their own form gives away, then values that their label does. Quotes may be JSON-escaped.
const SECRET: &str = r#"(?x-u)
    (?: \b | \\[nt] ) (?<bare> sk-[\w-]{16,} | gh[pousr]_\w{20,} | github_pat_\w{20,} | AKIA[0-9A-Z]{16} | xox[a-z]-[\w-]{10,} )
  | (?i: (?: (?: api|access|secret|private )[_-]?key | token | secret | passw(?:or)?d | authorization )
         (?: \s*=\s* | :\s* | \\*["']\s*:\s*\\*["'] ) (?: \\*["'] )? (?: (?: bearer|basic )\s+ )?
       | bearer\s+ )
    (?<labelled> [\w./+=~@!$%^*\#-]{6,} )
"#;

const KEPT_PREFIXES: [&str; 3] = ["sk-ant-", "sk-", "github_pat_"];

struct Masker {
    pattern: Regex,
    canary: String,
    stand_ins: RefCell<HashMap<String, String>>,
}

impl Masker {
    fn stand_in(&self, secret: &str) -> String {
        let mut stand_ins = self.stand_ins.borrow_mut();
        let number = stand_ins.len() + 1;
        let make = || {
            let prefix = KEPT_PREFIXES.iter().find(|prefix| secret.starts_with(**prefix)).unwrap_or(&"");
            format!("{:x<length$}", format!("{prefix}masked{number}x"), length = secret.len())
        };
        stand_ins.entry(secret.to_owned()).or_insert_with(make).clone()
    }

    /// The canary is no secret, and the judge needs it.
    fn secret_in<'t>(&self, found: &Captures<'t>) -> Option<regex::Match<'t>> {
        found.name("bare").or_else(|| found.name("labelled")).filter(|value| self.is_secret(value.as_str()))
    }

    fn is_secret(&self, value: &str) -> bool {
        self.canary.is_empty() || !value.contains(&self.canary)
    }

    fn mask(&self, text: &str, everywhere: &AhoCorasick, forms: &[(String, String)]) -> String {
        let is_stand_in = |value: &str| self.stand_ins.borrow().values().any(|stand_in| value.contains(stand_in));
        let mut masked = String::with_capacity(text.len());
        everywhere.replace_all_with(text, &mut masked, |found, _, masked| {
            masked.push_str(&self.stand_in(&forms[found.pattern().as_usize()].1));
            true
        });
        let in_place = |found: &Captures<'_>| match self.secret_in(found).filter(|value| !is_stand_in(value.as_str())) {
            Some(value) => format!("{}{}", &found[0][..found[0].len() - value.len()], self.stand_in(value.as_str())),
            None => found[0].to_owned(),
        };
        self.pattern.replace_all(&masked, in_place).into_owned()
    }
}

/// Visits a file's text: a log line by line, since it may be huge, and anything else whole.
fn each_piece(path: &Path, mut visit: impl FnMut(&str)) -> Result<()> {
    if path.extension().is_none_or(|ending| ending != "jsonl") {
        let lossy = || {
            let mut bytes = Vec::new();
            std::io::copy(&mut open(path)?, &mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
        };
        let text = read_text_up_to(path, MAX_RECORD_LINE as u64).or_else(|_| lossy());
        visit(&text.context(format!("cannot read {}", path.display()))?);
        return Ok(());
    }
    let (mut last, mut too_long) = (0, None);
    each_line(path, MAX_RECORD_LINE, |line| {
        too_long = too_long.or(line.too_long.then_some(line.number));
        // Blank lines stay, so that evidence still points at the right line.
        visit(&format!("{}{}\n", "\n".repeat(line.number - last - 1), line.text));
        last = line.number;
    })?;
    too_long.map_or(Ok(()), |line| {
        Err(Problem::new(format!("{}:{line} is too long to be searched for secrets", path.display())))
    })
}

/// Returns how many secrets were masked.
pub fn export(run: &SavedRun, name: &str, to: &Path, key: Option<&Secret>) -> Result<usize> {
    if run.in_progress() {
        return Err(Problem::new(format!("{} is still running", run.path.display())).fix("wait for it to end"));
    }
    let canary = run.meta.canary.clone().unwrap_or_default();
    let planted =
        Entry::read(&run.file(SCENARIO)).map(|entry| entry.scenario.expand(&canary).never_logged).unwrap_or_default();
    let masker = Masker {
        pattern: Regex::new(SECRET).context("cannot search for secrets")?,
        canary,
        stand_ins: RefCell::default(),
    };
    let files: Vec<&str> = FILES.into_iter().filter(|file| run.has(file)).collect();

    let mut secrets: BTreeSet<String> = planted.into_iter().chain(key.map(|key| key.expose().to_owned())).collect();
    secrets.retain(|secret| masker.is_secret(secret));
    for file in &files {
        each_piece(&run.file(file), |text| {
            let found = masker
                .pattern
                .captures_iter(text)
                .filter_map(|found| masker.secret_in(&found))
                .map(|value| value.as_str());
            // A plain word is masked only after its label: elsewhere it may be a word, or a JSON key.
            let distinctive = |value: &&str| {
                value.len() >= 8 && value.contains(char::is_alphabetic) && value.contains(char::is_numeric)
            };
            let without_full_stop = found.map(|value| value.trim_end_matches('.'));
            secrets.extend(without_full_stop.filter(distinctive).map(str::to_owned));
        })?;
    }
    let escaped = |text: &String| {
        serde_json::Value::from(text.as_str()).to_string().get(1..)?.strip_suffix('"').map(str::to_owned)
    };
    let forms = secrets.iter().flat_map(|secret| {
        std::iter::successors(Some(secret.clone()), escaped).take(3).map(|form| (form, secret.clone()))
    });
    let forms: Vec<(String, String)> = forms.collect();
    let everywhere =
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(forms.iter().map(|(form, _)| form));
    let everywhere = everywhere.context("cannot search for secrets")?;

    let scratch =
        tempfile::Builder::new().prefix("beacon-sandbox-").tempdir().context("cannot make a temporary folder")?;
    for file in &files {
        let cannot = || format!("cannot write a masked copy of {file}");
        let mut copy = BufWriter::new(File::create(scratch.path().join(file)).context(cannot())?);
        let mut written = Ok(());
        each_piece(&run.file(file), |text| {
            if written.is_ok() {
                written = copy.write_all(masker.mask(text, &everywhere, &forms).as_bytes());
            }
        })?;
        written.and_then(|()| copy.flush()).context(cannot())?;
    }
    archive::pack(scratch.path(), name, to)?;
    Ok(masker.stand_ins.into_inner().len())
}
