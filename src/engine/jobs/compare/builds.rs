//! Works out which two builds a comparison is of, and what is known about how their sources differ.

use crate::base::error::{Result, UserError};
use crate::base::text::shell_quote;
use crate::beacon::changes::CheckoutChanges;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::engine::jobs::change_coverage::ChangeUnderTest;
use crate::engine::jobs::launch::BatchLauncher;
use crate::engine::jobs::request::CompareRequest;
use crate::engine::settings::choices::CheckoutBuildKind;
use crate::format::record::CollectionMode;
use crate::store::meta::ModelKind;
use crate::store::new_batch_name;

/// The subfolder of the user's folder of runs in which those of the base are saved.
pub const BASE_RUNS_FOLDER: &str = "base";

/// The two builds of a comparison.
pub struct ComparedBuilds {
    /// The launchers for the base and for the build with the change.
    pub launchers: [BatchLauncher; 2],
    /// Whether each side is to be built with coverage counters, in place of what its launcher says.
    pub wants_coverage: [bool; 2],
    /// The side whose changed lines are counted. It is 0 only if a work tree is compared with a
    /// commit the other way round.
    pub changed_side: usize,
    /// The commit that those lines are counted from. `None` means the branch point.
    other_commit: Option<String>,
    /// Whether git can say exactly how the two builds' sources differ.
    pub is_change_known: bool,
    /// The flags with which `compare` would choose the same builds again.
    pub flags: Vec<String>,
    /// Remarks for the report.
    pub notes: Vec<String>,
}

impl ComparedBuilds {
    /// Returns `None` if a build is missing and no checkout can supply it.
    pub fn find(request: &CompareRequest, launcher: &BatchLauncher) -> Result<Option<Self>> {
        let mut launcher = launcher.clone();
        // The config's model and collection modes are ignored: both sides need the same input.
        launcher.choices.model = Some(ModelKind::Scripted);
        launcher.choices.modes.clone_from(&request.modes);

        // Git refs are looked up in a checkout that is one of the builds, or else in the user's.
        let named_checkout = request.builds.iter().find_map(|build| {
            let choices = launcher.with_build(build.clone()).choices;
            choices.find_checkout(&launcher.directories)
        });
        let user_checkout = launcher.choices.find_checkout(&launcher.directories);
        let repository = named_checkout.or(user_checkout.clone());
        launcher.choices.repository = repository.map(|checkout| BeaconChoice::Path(checkout.root));

        let Some(choices) = complete_choices(&request.builds, user_checkout)? else {
            return Ok(None);
        };
        // That is the only mode of the reference collector.
        if choices.contains(&BeaconChoice::Reference) && request.modes.is_empty() {
            launcher.choices.modes = vec![CollectionMode::Ci];
        }
        let mut launchers = choices.map(|choice| {
            let mut side = launcher.with_build(choice);
            // All the runs of one side are one batch, which `accept` and `diff` can then name.
            side.options.batch_name = Some(new_batch_name());
            side
        });
        // So `latest` and the history are always of the changed build.
        launchers[0].options.output_dir.push(BASE_RUNS_FOLDER);
        let origins = [origin_of(&launchers[0])?, origin_of(&launchers[1])?];

        let mut flags = Vec::new();
        for build in &request.builds {
            flags.push(format!("--beacon {}", shell_quote(&build.to_string())));
        }
        let (changed_side, other_commit) = find_common_history(&origins);
        let mut builds = Self {
            is_change_known: other_commit.is_some() && !launcher.choices.no_build,
            launchers,
            wants_coverage: [false; 2],
            changed_side,
            other_commit,
            flags,
            notes: Vec::new(),
        };
        builds.choose_build_kinds(request, &origins);
        Ok(Some(builds))
    }

    /// Has an implied work tree built in a separate copy, which leaves the user's binaries alone, and
    /// decides which sides get coverage counters. Both do where that is possible, so that they differ
    /// in nothing but their sources.
    fn choose_build_kinds(&mut self, request: &CompareRequest, origins: &[BuildOrigin; 2]) {
        let no_build = self.launchers[1].choices.no_build;
        let is_work_tree_implied = request.builds.len() < 2;
        if is_work_tree_implied && !no_build && !request.rebuild {
            self.launchers[1].choices.build_kind = CheckoutBuildKind::SeparateCopy;
        }

        let has_sources = origins
            .each_ref()
            .map(|origin| origin.checkout_and_commit().is_some());
        if request.measure_coverage && !no_build {
            self.wants_coverage = has_sources;
        } else if has_sources[self.changed_side] {
            let flag = if no_build {
                "--no-build"
            } else {
                "--no-coverage"
            };
            self.notes
                .push(format!("Which changed lines ran was not measured: {flag}"));
        }
    }

    /// Whether neither build is the reference collector.
    pub fn are_both_beacon(&self) -> bool {
        let mut choices = self
            .launchers
            .iter()
            .map(|launcher| &launcher.choices.beacon);
        !choices.any(|choice| *choice == Some(BeaconChoice::Reference))
    }

    /// Asks git what has changed. The result is empty if the changed side has no sources.
    pub fn read_change(&self) -> Result<ChangeUnderTest> {
        let origin = origin_of(&self.launchers[self.changed_side])?;
        let changes = match (origin.checkout_and_commit(), &self.other_commit) {
            (Some((checkout, tip)), Some(base)) => {
                CheckoutChanges::since(checkout, base.clone(), tip)
            }
            _ => origin.changes(),
        };
        Ok(ChangeUnderTest::new(&origin, changes))
    }
}

fn origin_of(launcher: &BatchLauncher) -> Result<BuildOrigin> {
    launcher.choices.beacon_origin(&launcher.directories)
}

/// Fills in the builds that the user left out: the work tree, and the point where its branch began.
fn complete_choices(
    named: &[BeaconChoice],
    checkout: Option<BeaconCheckout>,
) -> Result<Option<[BeaconChoice; 2]>> {
    Ok(match (named, checkout) {
        ([before, after], _) => Some([before.clone(), after.clone()]),
        ([before], Some(checkout)) => Some([before.clone(), BeaconChoice::Path(checkout.root)]),
        ([], Some(checkout)) => {
            let Some(branch_point) = checkout.branch_point("HEAD") else {
                checkout.check_git_access()?;
                return Err(
                    UserError::new("git cannot tell where this branch left the main one")
                        .with_fix("name the build before with --beacon"),
                );
            };
            Some([
                BeaconChoice::Git(branch_point),
                BeaconChoice::Path(checkout.root),
            ])
        }
        _ => None,
    })
}

/// Returns a side with sources, and the commit of its repository that the other side is built from,
/// if there is one.
fn find_common_history(origins: &[BuildOrigin; 2]) -> (usize, Option<String>) {
    for (side, other_side) in [(1, 0), (0, 1)] {
        let (Some((checkout, _)), Some((other_checkout, other_commit))) = (
            origins[side].checkout_and_commit(),
            origins[other_side].checkout_and_commit(),
        ) else {
            break;
        };
        // Another checkout with no edits, such as a git worktree, is as good as its commit.
        let clean_head = || {
            let revision = other_checkout
                .revision()
                .filter(|revision| !revision.is_dirty)?;
            (other_checkout != checkout).then_some(revision.commit)
        };
        let commit = other_commit.map(str::to_owned).or_else(clean_head);
        if let Some(id) = commit.and_then(|commit| checkout.resolve_commit(&commit)) {
            return (side, Some(id));
        }
    }
    (1, None)
}
