//! `matrix`.

use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::Style;

use super::render::{PLAIN, table};
use super::shared::{RUNS_HELP, RunsFolder};
use crate::analysis::judge::Options;
use crate::analysis::report::matrix::{Cell, Matrix, words};
use crate::base::problem::Result;
use crate::base::user_file;
use crate::cli::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json, tell};
use crate::cli::setting::Setting;
use crate::engine::jobs::{self, Verifier};
use crate::store::capability::Captured;
use crate::store::history;

/// Show what Beacon captures of each agent, as saved runs prove it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox run --agent all --via all\n  beacon-sandbox matrix\n  \
                        beacon-sandbox matrix latest-batch --markdown matrix.md"
)]
pub struct Args {
    #[arg(value_name = "RUN", help = format!("{RUNS_HELP} [default: all saved runs of the build that was tested last]"))]
    runs: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Also write it as Markdown; with no FILE, print only that
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    pub(super) markdown: Option<Option<PathBuf>>,
    #[command(flatten)]
    folder: RunsFolder,
}

pub fn execute(args: &Args, setting: &Setting) -> Result<ExitCode> {
    let folder = args.folder.path(setting);
    let verifier = Verifier::new(
        &setting.places,
        setting.suite.as_deref(),
        Options::default(),
    )?;
    let named = args
        .runs
        .iter()
        .map(|run| history::resolve(&folder, run))
        .collect::<Result<Vec<_>>>()?;
    let matrix = match named.as_slice() {
        [] => jobs::matrix::of_history(&history::list(&folder)?, &verifier),
        _ => jobs::matrix::of_runs(&named.concat(), &verifier),
    };
    match &args.markdown {
        _ if args.json => print_json(&matrix),
        Some(None) => print(matrix.markdown().trim_end()),
        _ => show(&matrix),
    }
    args.markdown
        .iter()
        .flatten()
        .try_for_each(|path| user_file::replace(path, matrix.markdown().as_bytes()))?;
    if matrix.runs == 0 {
        tell(
            "to fill it, run this inside a Beacon checkout: beacon-sandbox run --agent all --via all",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn style(cell: &Cell) -> Style {
    match cell.status {
        _ if !cell.failures.is_empty() => BAD,
        Captured::Whole => GOOD,
        Captured::Partly => CAUTION,
        Captured::Missing => BAD,
        Captured::NotSent | Captured::NotTested => DIM,
    }
}

fn show(matrix: &Matrix) {
    print(paint(BOLD, matrix.title()));
    for (agent, rows) in matrix.by_agent() {
        print("");
        if rows
            .iter()
            .flatten()
            .all(|cell| cell.status == Captured::NotTested)
        {
            print(format!(
                "{}  {}",
                paint(BOLD, agent),
                paint(DIM, Captured::NotTested)
            ));
            continue;
        }
        let paths = agent.get().paths().iter().map(|via| (DIM, via.to_string()));
        let head = [(BOLD, agent.to_string())]
            .into_iter()
            .chain(paths)
            .collect();
        let styled = |row: &Vec<&Cell>| {
            let styles = [PLAIN]
                .into_iter()
                .chain(row.iter().map(|cell| style(cell)))
                .chain([DIM]);
            styles.zip(words(row)).collect()
        };
        table(
            "",
            &[head]
                .into_iter()
                .chain(rows.iter().map(styled))
                .collect::<Vec<_>>(),
        );
    }
}
