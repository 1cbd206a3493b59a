//! The `matrix` command, which shows how much Beacon captures of each agent in each collection
//! mode, according to saved runs. A collection mode is how Beacon collects: under `beacon ci exec`,
//! or installed for one user or for the system.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render::{PLAIN, TerminalTableRow, print_table, tone_style};
use super::shared::{RUNS_HELP, RunsFolderArgs};
use crate::agent::AgentName;
use crate::analysis::judge::JudgeOptions;
use crate::analysis::report::matrix::CapabilityMatrix;
use crate::analysis::report::{MatrixAgentView, MatrixView};
use crate::base::error::Result;
use crate::base::text::list_first;
use crate::base::user_file;
use crate::cli::console::{BOLD, DIM, paint, print, print_json, print_stderr};
use crate::cli::context::CommandContext;
use crate::engine::jobs::{self, RunVerifier};
use crate::format::scenario::ScenarioSuite;
use crate::store::history;

/// The most known gaps and failed checks that a row names. `--markdown` and `--json` have them all.
const MAX_NAMED_CAUSES: usize = 2;

/// Show a table of what Beacon captures from each agent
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

/// Prints the matrix in the requested format, and writes the Markdown file if one is named.
pub fn execute(args: &MatrixArgs, context: &CommandContext) -> Result<ExitCode> {
    let matrix = build_matrix(args, context)?;

    let has_markdown_flag_without_file = args.markdown == Some(None);
    if args.json {
        print_json(&matrix);
    } else if has_markdown_flag_without_file {
        print(matrix.to_markdown().trim_end());
    } else {
        print_matrix(MatrixView::new(&matrix));
    }

    if let Some(Some(path)) = &args.markdown {
        user_file::replace(path, matrix.to_markdown().as_bytes())?;
    }
    if matrix.runs == 0 {
        print_stderr(
            "to test your own build, run this in its checkout: beacon-sandbox run --agent all --via all",
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// Builds the matrix from the runs that the user named, or else from all saved runs.
fn build_matrix(args: &MatrixArgs, context: &CommandContext) -> Result<CapabilityMatrix> {
    let runs_folder = args.folder.path(context);
    let verifier = RunVerifier::new(
        &context.directories,
        context.suite_path.as_deref(),
        JudgeOptions::default(),
    )?;
    let suite = ScenarioSuite::load(&context.directories, context.suite_path.as_deref())?;
    AgentName::register_files(&suite.agent_files);

    let mut run_dirs = Vec::new();
    if args.runs.is_empty() {
        run_dirs = jobs::matrix::runs_of_latest_build(&history::list_runs(&runs_folder)?);
    }
    for argument in &args.runs {
        run_dirs.extend(history::resolve_runs(&runs_folder, argument)?);
    }
    Ok(jobs::matrix::build_from_runs(&run_dirs, &suite, &verifier))
}

fn print_matrix(view: MatrixView<'_>) {
    print(paint(BOLD, view.title()));
    for table in view.agent_tables() {
        print("");
        match table.untested_label() {
            Some(label) => print(format!(
                "{}  {}",
                paint(BOLD, &table.title),
                paint(DIM, label)
            )),
            None => print_agent_table(&table),
        }
    }
    print("");
    print(paint(DIM, "The columns are collection modes (--via)."));
    for line in view.legend() {
        print(paint(DIM, line));
    }
}

/// Prints one agent's table. It has a row for each capability, such as prompts or commands, and a
/// column for each collection mode. The last column says why anything is not fully captured.
fn print_agent_table(table: &MatrixAgentView<'_>) {
    let mut header: TerminalTableRow = vec![(BOLD, table.title.clone())];
    header.extend(
        table
            .columns
            .iter()
            .map(|column| (DIM, column.mode.to_string())),
    );

    let mut rows = vec![header];
    for row in table.rows() {
        let mut cells = vec![(PLAIN, row.capability.to_string())];
        for cell in &row.cells {
            cells.push((tone_style(cell.tone()), cell.label()));
        }
        let mut notes = vec![list_first(&row.causes(), MAX_NAMED_CAUSES)];
        notes.extend(row.progress_note());
        notes.retain(|note| !note.is_empty());
        cells.push((DIM, notes.join("; ")));
        rows.push(cells);
    }
    print_table("", &rows);
}
