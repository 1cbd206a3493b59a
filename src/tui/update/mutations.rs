//! Opens the page that tests the judge, which is the code that checks a saved run. Each *mutation*
//! damages a copy of a saved run, and the page shows whether the judge caught the damage.

use std::path::PathBuf;

use super::context::UpdateContext;
use crate::analysis::mutate::MutationResult;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::store::history::run_name;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{OverlayPage, PagerState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The width of the column that names each kind of mutation.
const MUTATION_NAME_WIDTH: usize = 18;

/// Opens the page, and starts trying every mutation on the run in `run_dir`.
pub(super) fn open_mutations(context: &mut UpdateContext<'_>, run_dir: PathBuf) {
    context.state.pages.push(OverlayPage::Mutants {
        name: run_name(&run_dir),
        text: None,
    });
    context.start_work(BackgroundWork::MutateRun(run_dir));
}

pub(super) fn on_mutations_finished(
    context: &mut UpdateContext<'_>,
    results: Result<Vec<MutationResult>>,
) {
    if let Some(OverlayPage::Mutants { text, .. }) = context.state.pages.last_mut() {
        *text = Some(results.map(|results| PagerState::new(page_rows(results))));
    }
}

/// Returns a summary and then a row for each mutation, with those that were missed first.
fn page_rows(mut results: Vec<MutationResult>) -> Vec<StyledLine> {
    results.sort_by_key(|result| result.caught);

    let caught_count = results.iter().filter(|result| result.caught).count();
    let summary_role = if caught_count == results.len() {
        StyleRole::Pass
    } else {
        StyleRole::Fail
    };
    let total = pluralize(results.len(), "mutation");
    let summary = StyledLine::new(summary_role, format!("{caught_count} of {total} caught."))
        .append(
            StyleRole::Muted,
            " Each mutation damaged a copy; the saved run is unchanged.",
        );

    let mut rows = vec![summary, StyledLine::default()];
    rows.extend(results.iter().map(mutation_row));
    rows
}

/// Returns a row that says what a mutation damaged, and which check caught it, if any did.
fn mutation_row(result: &MutationResult) -> StyledLine {
    let status = if result.caught {
        StyledLine::new(StyleRole::Pass, "caught ")
    } else {
        StyledLine::new(StyleRole::Fail, "MISSED ")
    };
    // `mode` is the name of the kind of mutation.
    let name = StyledLine::new(StyleRole::Strong, &result.mode).fit_to_width(MUTATION_NAME_WIDTH);
    let catching_check = match result.caught_by.first() {
        Some(check) => format!(" → {check}"),
        None => String::new(),
    };
    status
        .concat(name)
        .indent_wrapped_here()
        .append(StyleRole::Text, &result.damage)
        .append(StyleRole::Accent, catching_check)
}
