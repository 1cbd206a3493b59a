//! `matrix`.

use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::Style;

use super::render::{PLAIN, print_table};
use super::shared::{RUNS_HELP, RunsFolderArgs};
use crate::analysis::judge::JudgeOptions;
use crate::analysis::report::matrix::{CapabilityMatrix, CapabilityMatrixCell, row_texts};
use crate::base::error::Result;
use crate::base::user_file;
use crate::cli::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json, print_stderr};
use crate::cli::context::CommandContext;
use crate::engine::jobs::{self, RunVerifier};
use crate::store::capability::CaptureLevel;
use crate::store::history;

/// Show what Beacon captures of each agent, as saved runs prove it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox run --agent all --via all\n  beacon-sandbox matrix\n  \
                        beacon-sandbox matrix latest-batch --markdown matrix.md"
)]
pub struct MatrixArgs {
    #[arg(value_name = "RUN", help = format!("{RUNS_HELP} [default: all saved runs of the build that was tested last]"))]
    runs: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Also write it as Markdown; with no FILE, print only that
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    pub(super) markdown: Option<Option<PathBuf>>,
    #[command(flatten)]
    folder: RunsFolderArgs,
}

pub fn execute(args: &MatrixArgs, setting: &CommandContext) -> Result<ExitCode> {
    let folder = args.folder.path(setting);
    let verifier = RunVerifier::new(
        &setting.directories,
        setting.suite_path.as_deref(),
        JudgeOptions::default(),
    )?;
    let named = args
        .runs
        .iter()
        .map(|run| history::resolve(&folder, run))
        .collect::<Result<Vec<_>>>()?;
    let matrix = match named.as_slice() {
        [] => jobs::matrix::build_from_history(&history::list_runs(&folder)?, &verifier),
        _ => jobs::matrix::build_from_runs(&named.concat(), &verifier),
    };
    match &args.markdown {
        _ if args.json => print_json(&matrix),
        Some(None) => print(matrix.to_markdown().trim_end()),
        _ => show(&matrix),
    }
    args.markdown
        .iter()
        .flatten()
        .try_for_each(|path| user_file::replace(path, matrix.to_markdown().as_bytes()))?;
    if matrix.runs == 0 {
        print_stderr(
            "to fill it, run this inside a Beacon checkout: beacon-sandbox run --agent all --via all",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn style(cell: &CapabilityMatrixCell) -> Style {
    match cell.status {
        _ if !cell.failures.is_empty() => BAD,
        CaptureLevel::Whole => GOOD,
        CaptureLevel::Partly => CAUTION,
        CaptureLevel::Missing => BAD,
        CaptureLevel::NotSent | CaptureLevel::NotTested => DIM,
    }
}

fn show(matrix: &CapabilityMatrix) {
    print(paint(BOLD, matrix.title()));
    for (agent, rows) in matrix.rows_by_agent() {
        print("");
        if rows
            .iter()
            .flatten()
            .all(|cell| cell.status == CaptureLevel::NotTested)
        {
            print(format!(
                "{}  {}",
                paint(BOLD, agent),
                paint(DIM, CaptureLevel::NotTested)
            ));
            continue;
        }
        let paths = agent
            .adapter()
            .collection_modes()
            .iter()
            .map(|via| (DIM, via.to_string()));
        let head = [(BOLD, agent.to_string())]
            .into_iter()
            .chain(paths)
            .collect();
        let styled = |row: &Vec<&CapabilityMatrixCell>| {
            let styles = [PLAIN]
                .into_iter()
                .chain(row.iter().map(|cell| style(cell)))
                .chain([DIM]);
            styles.zip(row_texts(row)).collect()
        };
        print_table(
            "",
            &[head]
                .into_iter()
                .chain(rows.iter().map(styled))
                .collect::<Vec<_>>(),
        );
    }
}
