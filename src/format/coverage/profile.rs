//! Reads and writes Go's text coverage profile, which lists blocks of statements and says whether
//! each one ran.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// The file that we add to a build with coverage, so that its servers can be made to exit and write
/// their counters. It is no part of Beacon, so it is not counted.
pub const EXIT_HANDLER_FILE: &str = "cli/beacon/beacon_sandbox_exit_linux.go";

/// One of Beacon's three programs, built with coverage counters. It is displayed as, and parsed
/// from, the name of its executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
pub enum InstrumentedProgram {
    #[strum(serialize = "beacon")]
    Cli,
    #[strum(serialize = "beacon-otelcol")]
    Collector,
    #[strum(serialize = "beacon-hooks")]
    Hooks,
}

impl InstrumentedProgram {
    pub const ALL: [Self; 3] = [Self::Cli, Self::Collector, Self::Hooks];

    /// Returns the folders of the Beacon checkout that the program's code can come from: first its
    /// own, then the one that all programs share.
    pub fn source_folders(self) -> [&'static str; 2] {
        match self {
            Self::Cli => ["cli/beacon/", "pkg/"],
            Self::Collector => ["collector-builder/", "pkg/"],
            Self::Hooks => ["cli/beacon-hooks/", "pkg/"],
        }
    }
}

/// A position in a Go source file. Both numbers count from 1, and the column counts bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GoSourcePosition {
    pub line: usize,
    pub column: usize,
}

/// A range of Go statements that run together, and so share one coverage counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CoverageBlock {
    pub start: GoSourcePosition,
    /// The position just after the block's last byte.
    pub end: GoSourcePosition,
    pub statement_count: usize,
}

impl CoverageBlock {
    /// Returns the numbers of the lines that the block touches.
    pub(super) fn lines(&self) -> RangeInclusive<usize> {
        self.start.line..=self.end.line
    }
}

/// The blocks of one file in source order, each mapped to whether it ran.
pub type FileCoverageBlocks = BTreeMap<CoverageBlock, bool>;

/// The coverage blocks of each file, keyed by the file's path in the Beacon checkout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GoCoverageProfile(pub BTreeMap<String, FileCoverageBlocks>);

impl GoCoverageProfile {
    /// Parses a profile. `module` is the Go import path of the checkout's root. Lines about files
    /// outside it, and malformed lines, are skipped. A block may be listed several times, and has
    /// run if any of those entries says so.
    pub fn parse(text: &str, module: &str) -> Self {
        let mut profile = Self::default();
        for line in text.lines() {
            if let Some(parsed) = CoverageProfileLine::parse(line, module)
                && parsed.file != EXIT_HANDLER_FILE
            {
                let blocks = profile.0.entry(parsed.file.to_owned()).or_default();
                *blocks.entry(parsed.block).or_default() |= parsed.has_run;
            }
        }
        profile
    }

    /// Returns a profile with only the blocks that ran, in the format that [`Self::parse`] reads.
    pub fn format_executed_blocks(&self, module: &str) -> String {
        let mut text = "mode: set\n".to_owned();
        for (file, blocks) in &self.0 {
            for (block, has_run) in blocks {
                if !has_run {
                    continue;
                }
                let CoverageBlock {
                    start,
                    end,
                    statement_count,
                } = block;
                text += &format!(
                    "{module}/{file}:{}.{},{}.{} {statement_count} 1\n",
                    start.line, start.column, end.line, end.column
                );
            }
        }
        text
    }

    /// Adds the blocks of `other`. A block has run if it ran in either profile.
    pub fn merge(&mut self, other: &Self) {
        for (file, other_blocks) in &other.0 {
            let blocks = self.0.entry(file.clone()).or_default();
            for (block, has_run) in other_blocks {
                *blocks.entry(*block).or_default() |= has_run;
            }
        }
    }

    /// Returns the same blocks, all marked as not run.
    #[must_use]
    pub fn with_counts_cleared(mut self) -> Self {
        for blocks in self.0.values_mut() {
            for has_run in blocks.values_mut() {
                *has_run = false;
            }
        }
        self
    }
}

/// One line of a profile, such as `MODULE/a.go:3.14,5.2 1 0`. The numbers are the block's start
/// and end as `line.column`, its number of statements, and how often it ran.
struct CoverageProfileLine<'a> {
    /// The file's path, without the module.
    file: &'a str,
    block: CoverageBlock,
    has_run: bool,
}

impl<'a> CoverageProfileLine<'a> {
    /// Returns `None` if the line is malformed, or is about a file outside `module`.
    fn parse(line: &'a str, module: &str) -> Option<Self> {
        let after_module = line.strip_prefix(module)?.strip_prefix('/')?;
        let (file, numbers) = after_module.rsplit_once(':')?;
        let numbers: Vec<usize> = numbers
            .split(['.', ',', ' '])
            .map(|number| number.parse().ok())
            .collect::<Option<_>>()?;
        let [
            start_line,
            start_column,
            end_line,
            end_column,
            statement_count,
            run_count,
        ] = numbers.try_into().ok()?;

        let block = CoverageBlock {
            start: GoSourcePosition {
                line: start_line,
                column: start_column,
            },
            end: GoSourcePosition {
                line: end_line,
                column: end_column,
            },
            statement_count,
        };
        Some(Self {
            file,
            block,
            has_run: run_count > 0,
        })
    }
}
