//! The `bisect` job: finds the first commit of Beacon at which scenarios fail.
//!
//! `search` halves the `range` of suspect commits, and asks `commit_tester` whether each commit
//! that it picks is good or bad.

mod commit_tester;
mod range;
mod search;

use self::commit_tester::CommitTester;
use super::context::JobContext;
use super::front_link::{FrontLink, JobResult};
use super::request::BisectRequest;
use crate::base::error::UserError;
use crate::engine::events::RequestOutcome;

/// Runs a bisection. It starts many runs, so it refuses any choice that costs money.
pub async fn find_first_bad_commit(
    request: BisectRequest,
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    context.launcher.choices.require_no_cost("bisect")?;
    if context.launcher.choices.no_build {
        let error = UserError::new("bisect has to build each commit that it tests")
            .with_fix("drop --no-build");
        return Err(error.into());
    }
    let selected = context.select(&request.scenarios, link).await?;
    selected.require_none_broken()?;
    link.send_notes(&selected.skip_notes()).await;

    let verifier = context.verifier()?;
    let tester = CommitTester::new(context.launcher, &verifier, selected.entries, link)?;
    let outcome = search::bisect(tester, &request.good, &request.bad).await?;
    Ok(RequestOutcome::Bisected(outcome))
}
