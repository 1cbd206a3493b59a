//! `gaps`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render::{PLAIN, table};
use super::shared::{RUN_HELP, exit_code};
use crate::analysis::judge::Options;
use crate::base::problem::{Problem, Result};
use crate::base::text::{count, excerpt};
use crate::cli::args::FolderArgs;
use crate::cli::console::{ACCENT, BOLD, DIM, GOOD, note, paint, print, print_json, tell};
use crate::cli::setting::Setting;
use crate::engine::jobs::Verifier;
use crate::engine::jobs::gaps::{self, Folder, Listing, State};
use crate::format::scenario::gap_folder::FIXED_LIST;
use crate::store::history;

/// List the known gaps and how each last fared, or keep them in your repository
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox gaps --drop-fixed
  beacon-sandbox gaps --draft latest --check capture.mcp

Your own gaps are in a `gaps` folder beside your scenarios. Commit it with your change.")]
pub struct Args {
    /// Copy the shipped gaps into your repository
    #[arg(long, group = "act")]
    write: bool,
    /// Drop the gaps that your last build has fixed, so that they fail if they come back
    #[arg(long, group = "act")]
    drop_fixed: bool,
    /// Drop this gap, whatever the runs say; the flag may repeat
    #[arg(long, value_name = "ID", group = "act")]
    drop: Vec<String>,
    #[arg(long, value_name = "RUN", group = "act", help = format!("Draft a gap from a run's finding. {RUN_HELP}"))]
    draft: Option<PathBuf>,
    /// The finding to draft it from, such as capture.mcp [default: the first]
    #[arg(long, requires = "draft")]
    check: Option<String>,
    /// Exit 1 if a listed gap no longer occurs
    #[arg(long, conflicts_with = "act")]
    fail_on_fixed_gaps: bool,
    /// Print the list as one JSON document
    #[arg(long, conflicts_with = "act")]
    json: bool,
    #[command(flatten)]
    folders: FolderArgs,
}

pub fn execute(args: &Args, setting: &Setting) -> Result<ExitCode> {
    let (suite, runs) = (args.folders.suite(setting)?, args.folders.runs(setting));
    let folder = Folder::of(&suite, &setting.places);
    let place = paint(PLAIN, setting.places.short(&folder.path));
    suite.standards.notes.iter().for_each(|text| note(text));
    if args.write {
        print(format!(
            "wrote {} to {place}",
            count(folder.write_shipped()?.len(), "gap")
        ));
    } else if let Some(run) = &args.draft {
        let verifier = Verifier::new(
            &setting.places,
            args.folders.named_suite(setting),
            Options::default(),
        )?;
        let path = gaps::draft(
            &folder,
            &verifier,
            &history::resolve_one(&runs, run)?,
            args.check.as_deref(),
        )?;
        print(format!(
            "wrote {}",
            paint(PLAIN, setting.places.short(&path))
        ));
        tell("give it a telling `id` and `reason`; `verify` on the run shows what it excuses");
    } else {
        let listings = gaps::standings(&suite.standards, &history::list(&runs)?);
        if !args.drop_fixed && args.drop.is_empty() {
            return Ok(list(args, &listings, setting));
        }
        let fixed = listings
            .iter()
            .filter(|gap| args.drop_fixed && gap.can_be_dropped());
        let ids: Vec<String> = fixed
            .map(|gap| gap.id.clone())
            .chain(args.drop.clone())
            .collect();
        if ids.is_empty() {
            return Err(Problem::new("no run of your last build shows a fixed gap")
                .fix("build, and run the scenario that `beacon-sandbox gaps` names for it"));
        }
        folder.drop_gaps(&ids)?;
        ids.iter()
            .for_each(|id| print(format!("dropped {}", paint(BOLD, id))));
        tell(format!("commit {place} with your fix"));
    }
    Ok(ExitCode::SUCCESS)
}

fn list(args: &Args, listings: &[Listing], setting: &Setting) -> ExitCode {
    let fixed = listings
        .iter()
        .filter(|gap| gap.state == State::Fixed)
        .count();
    let code = exit_code(fixed == 0 || !args.fail_on_fixed_gaps);
    if args.json {
        print_json(&serde_json::json!({ "gaps": listings }));
        return code;
    }
    let row = |gap: &Listing| {
        let source = match (&gap.file, gap.state) {
            (Some(file), _) => setting.places.short(file.parent().unwrap_or(file)),
            (None, State::Dropped) => FIXED_LIST.to_owned(),
            (None, _) => "shipped".to_owned(),
        };
        let style = match gap.state {
            State::Occurred => ACCENT,
            State::Fixed => GOOD,
            State::NotSeen | State::Dropped => DIM,
        };
        let build = gap
            .beacon
            .as_ref()
            .and_then(|name| name.rsplit('/').next())
            .map(|name| format!(" in {name}"));
        vec![
            (BOLD, gap.id.clone()),
            (style, format!("{}{}", gap.state, build.unwrap_or_default())),
            (DIM, source),
            (DIM, gap.scenario.clone().unwrap_or_default()),
            (
                PLAIN,
                excerpt(gap.reason.as_deref().unwrap_or_default(), 70),
            ),
        ]
    };
    table("", &listings.iter().map(row).collect::<Vec<_>>());
    if fixed > 0 {
        tell(format!(
            "{} fixed; --drop-fixed keeps it so",
            count(fixed, "gap")
        ));
    }
    code
}
