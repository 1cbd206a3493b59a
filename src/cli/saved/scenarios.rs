//! `check`, `new` and `schema`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::render::PLAIN;
use super::shared::{RUN_HELP, RunsFolder, exit_code};
use crate::agent::AgentName;
use crate::app::{Verifier, draft};
use crate::cli::console::{CAUTION, GOOD, complain, paint, print, print_json, tell};
use crate::cli::setting::Setting;
use crate::judge::Options;
use crate::problem::{Context, Problem, Result};
use crate::scenario::{Scenario, Suite, is_safe_id, review, template};
use crate::store::history;
use crate::text::{count, printable, shell_word};

/// Validate scenario, gap and mapping files without running them
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  beacon-sandbox check\n  beacon-sandbox check scenarios/my-test.yaml")]
pub struct CheckArgs {
    /// Scenario files, gap files or folders [default: the scenarios that `run` would use]
    #[arg(value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// The same as naming the folder
    #[arg(long, value_name = "DIR", conflicts_with = "paths")]
    suite: Option<PathBuf>,
}

/// Write a scenario that works, to edit into your own
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  beacon-sandbox new my-test\n  beacon-sandbox new my-test --from latest")]
pub struct NewArgs {
    /// The new scenario's id, which also names its file
    id: String,
    #[arg(long, value_name = "RUN", help = format!("Draft the script and expectations from a saved run. {RUN_HELP}"))]
    from: Option<PathBuf>,
    /// The folder to write in [default: ./scenarios, or the checkout's beacon-sandbox/scenarios]
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    folder: RunsFolder,
}

pub fn check(args: &CheckArgs, setting: &Setting) -> Result<ExitCode> {
    let mut targets: Vec<Option<&Path>> = args.paths.iter().map(|path| Some(path.as_path())).collect();
    if targets.is_empty() {
        targets.push(args.suite.as_deref().or(setting.suite.as_deref()));
    }
    let mut review = review::Review::of(&setting.places, &targets);
    review.reject(AgentName::faults_in);
    review.advice.iter().for_each(|flaw| tell(format!("{} {}", paint(CAUTION, "note:"), printable(&flaw.to_string()))));
    review.problems.iter().for_each(complain);
    let good = format!("{} and {}", count(review.entries.len(), "scenario"), count(review.gaps, "known gap"));
    match review.problems.len() {
        0 => print(paint(GOOD, format!("{good} are valid"))),
        n => print(format!("{}; {good} are valid", count(n, "problem"))),
    }
    Ok(exit_code(review.problems.is_empty()))
}

pub fn new(args: &NewArgs, setting: &Setting) -> Result<ExitCode> {
    let (id, places) = (&args.id, &setting.places);
    if !is_safe_id(id) {
        return Err(Problem::new(format!("{id:?} is no safe file name")).fix("use letters, digits, `.`, `_` and `-`"));
    }
    let named = args.suite.as_ref().or(setting.suite.as_ref());
    let folder =
        named.cloned().or_else(|| places.scenario_folders().pop()).unwrap_or_else(|| places.cwd.join("scenarios"));
    let siblings = Suite::load(places, Some(&folder)).unwrap_or_default();
    if let Some(taken) = siblings.get(id) {
        return Err(
            Problem::new(format!("{} already has the id `{id}`", taken.source.label(places))).fix("choose another id")
        );
    }
    let text = match &args.from {
        Some(run) => draft(
            &Verifier::new(places, None, Options::default())?,
            &history::resolve_one(&args.folder.path(setting), run)?,
            id,
        )?,
        None => template(id),
    };
    let path = folder.join(format!("{id}.yaml"));
    let created = std::fs::create_dir_all(&folder).and_then(|()| std::fs::File::create_new(&path));
    created
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .context(format!("cannot create {}", path.display()))?;

    print(format!("wrote {}", paint(PLAIN, places.short(&path))));
    for flaw in Scenario::parse(&path, &text).err().unwrap_or_default() {
        tell(format!("{} {}", paint(CAUTION, "edit it first:"), printable(&flaw.to_string())));
    }
    let suite = args.suite.as_ref().map(|folder| format!(" --suite {}", shell_word(&folder.to_string_lossy())));
    print(paint(PLAIN, format!("run it with: beacon-sandbox run --scenario {id}{}", suite.unwrap_or_default())));
    Ok(ExitCode::SUCCESS)
}

pub fn schema() -> ExitCode {
    // Draft 7 is the newest that YAML editors all read.
    print_json(&schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Scenario>());
    ExitCode::SUCCESS
}
