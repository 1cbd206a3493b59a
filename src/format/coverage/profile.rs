//! Go's coverage profile: blocks of statements, and whether each ran.

use std::collections::BTreeMap;

/// One of the three programs that a build runs.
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

    /// The folders of a checkout from which it may take code.
    pub fn source_folders(self) -> [&'static str; 2] {
        match self {
            Self::Cli => ["cli/beacon/", "pkg/"],
            Self::Collector => ["collector-builder/", "pkg/"],
            Self::Hooks => ["cli/beacon-hooks/", "pkg/"],
        }
    }
}

/// A line and a column in bytes, both from 1.
pub type GoSourcePosition = (usize, usize);

/// Statements that run together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CoverageBlock {
    pub start: GoSourcePosition,
    /// Just after its last byte.
    pub end: GoSourcePosition,
    pub statements: usize,
}

/// The blocks of a file, each with whether it ran.
pub type FileCoverageBlocks = BTreeMap<CoverageBlock, bool>;

/// By each file's path in the checkout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GoCoverageProfile(pub BTreeMap<String, FileCoverageBlocks>);

impl GoCoverageProfile {
    /// Reads lines such as `MODULE/a.go:3.14,5.2 1 0`. Files outside the `module` of the checkout are left out.
    pub fn parse(text: &str, module: &str) -> Self {
        let mut profile = Self::default();
        for (file, block, ran) in text
            .lines()
            .filter_map(|line| entry(line.strip_prefix(module)?.strip_prefix('/')?))
        {
            *profile
                .0
                .entry(file.to_owned())
                .or_default()
                .entry(block)
                .or_default() |= ran;
        }
        profile
    }

    /// The blocks that ran, in the form that [`Self::parse`] reads.
    pub fn format_executed_blocks(&self, module: &str) -> String {
        let mut text = "mode: set\n".to_owned();
        for (file, blocks) in &self.0 {
            for (
                CoverageBlock {
                    start,
                    end,
                    statements,
                },
                _,
            ) in blocks.iter().filter(|(_, ran)| **ran)
            {
                text += &format!(
                    "{module}/{file}:{}.{},{}.{} {statements} 1\n",
                    start.0, start.1, end.0, end.1
                );
            }
        }
        text
    }

    pub fn merge(&mut self, other: &Self) {
        for (file, blocks) in &other.0 {
            let own = self.0.entry(file.clone()).or_default();
            blocks
                .iter()
                .for_each(|(block, ran)| *own.entry(*block).or_default() |= ran);
        }
    }

    /// The same blocks, with none that ran.
    #[must_use]
    pub fn with_counts_cleared(mut self) -> Self {
        self.0
            .values_mut()
            .flat_map(FileCoverageBlocks::values_mut)
            .for_each(|ran| *ran = false);
        self
    }
}

fn entry(line: &str) -> Option<(&str, CoverageBlock, bool)> {
    let (file, numbers) = line.rsplit_once(':')?;
    let numbers: Option<Vec<usize>> = numbers
        .split(['.', ',', ' '])
        .map(|number| number.parse().ok())
        .collect();
    let [
        start_line,
        start_column,
        end_line,
        end_column,
        statements,
        count,
    ] = numbers?.try_into().ok()?;
    Some((
        file,
        CoverageBlock {
            start: (start_line, start_column),
            end: (end_line, end_column),
            statements,
        },
        count > 0,
    ))
}
