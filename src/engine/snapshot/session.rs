//! Runs the cases of one snapshot, each from its own home, and collects their results.

use std::collections::BTreeMap;

use super::hook_commands::find_hook_commands;
use crate::base::error::{Result, UserError};
use crate::base::text::shell_quote;
use crate::format::scenario::snapshot::{
    RecordedCase, SnapshotCase, SnapshotInputs, SnapshotStep, StepAction, StepEnding, StepResult,
};
use crate::guest::snapshot_driver::{DriverOperation, DriverResult, SnapshotDriver};
use crate::guest::tap::fake_services::FakeServices;

const DEFAULT_STEP_SECONDS: u16 = 20;

/// How many cases are sent to the guest at once.
const CASES_PER_REQUEST: usize = 100;

/// A case that has been run, with the files of coverage counters that its commands wrote.
pub(super) struct TriedCase {
    pub recorded: RecordedCase,
    pub counter_files: Vec<Vec<u8>>,
}

/// One snapshot in progress.
pub struct SnapshotSession<'a> {
    pub(super) inputs: &'a SnapshotInputs,
    driver: SnapshotDriver,
    pub(super) services: &'a FakeServices,
    /// For each home that has been saved, the command line of each hook in it by its subcommand.
    hooks_by_home: BTreeMap<String, BTreeMap<String, String>>,
    pub recorded: Vec<RecordedCase>,
}

/// Returns the name under which the driver saves a home, with a platform's hooks installed in it.
fn saved_home_name(home: Option<&str>, platform: Option<&str>) -> Option<String> {
    match platform {
        Some(platform) => Some(format!("{} with {platform}", home.unwrap_or_default())),
        None => home.map(str::to_owned),
    }
}

fn home_case_name(home: &str) -> String {
    format!("making the {home} home")
}

/// Returns the steps with `{{platform}}` filled in.
pub(super) fn steps_for_platform(steps: &[SnapshotStep], platform: &str) -> Vec<SnapshotStep> {
    let quoted_platform = shell_quote(platform);
    let mut steps = steps.to_vec();
    for step in &mut steps {
        for text in step.beacon.iter_mut().chain(&mut step.shell) {
            *text = text.replace("{{platform}}", &quoted_platform);
        }
    }
    steps
}

impl<'a> SnapshotSession<'a> {
    pub fn new(
        driver: SnapshotDriver,
        inputs: &'a SnapshotInputs,
        services: &'a FakeServices,
    ) -> Self {
        Self {
            inputs,
            driver,
            services,
            hooks_by_home: BTreeMap::new(),
            recorded: Vec::new(),
        }
    }

    /// Runs cases, adds them to the snapshot, and returns them with their results.
    pub(super) async fn record(&mut self, cases: Vec<SnapshotCase>) -> Result<Vec<RecordedCase>> {
        let tried = self.try_cases(cases, false).await?.into_iter();
        let recorded: Vec<RecordedCase> = tried.map(|tried| tried.recorded).collect();
        self.recorded.extend_from_slice(&recorded);
        Ok(recorded)
    }

    /// Records a case of one step, and returns what that printed.
    pub(super) async fn record_output(&mut self, case: SnapshotCase) -> Result<String> {
        let recorded = self.record(vec![case]).await?.into_iter();
        let results = recorded.flat_map(|recorded| recorded.results);
        Ok(results.map(|result| result.stdout).collect())
    }

    /// Runs cases without adding them to the snapshot.
    pub(super) async fn try_cases(
        &mut self,
        cases: Vec<SnapshotCase>,
        wants_counters: bool,
    ) -> Result<Vec<TriedCase>> {
        for case in &cases {
            self.prepare_home(case.home.as_deref(), case.platform.as_deref())
                .await?;
        }
        let mut tried = Vec::new();
        if self.services.is_empty() {
            for chunk in cases.chunks(CASES_PER_REQUEST) {
                tried.extend(self.run_together(chunk, wants_counters).await?);
            }
        } else {
            for case in &cases {
                tried.push(self.run_step_by_step(case, wants_counters).await?);
            }
        }
        Ok(tried)
    }

    /// Installs a platform's hooks in an empty home, and returns their subcommands.
    pub(super) async fn hook_names(&mut self, platform: &str) -> Result<Vec<String>> {
        self.prepare_home(None, Some(platform)).await?;
        let hooks =
            saved_home_name(None, Some(platform)).and_then(|name| self.hooks_by_home.get(&name));
        Ok(hooks
            .into_iter()
            .flat_map(BTreeMap::keys)
            .cloned()
            .collect())
    }

    /// Returns the case that made a home, if one has.
    pub(super) fn making_of_home(&self, home: Option<&str>) -> Option<&RecordedCase> {
        let name = home_case_name(home?);
        self.recorded
            .iter()
            .find(|recorded| recorded.case.name == name)
    }

    /// Stops what the last case left running, so that it writes its coverage counters.
    pub(super) async fn stop_processes(&mut self) -> Result<()> {
        let restore = DriverOperation::Restore { home: None };
        self.driver.carry_out(&[restore]).await?;
        Ok(())
    }

    /// Makes a home and installs a platform in it, unless that has been done. Each is recorded as a case.
    async fn prepare_home(&mut self, home: Option<&str>, platform: Option<&str>) -> Result<()> {
        let settings = &self.inputs.settings;
        if let Some(name) = home {
            let steps = settings.homes.get(name).cloned().ok_or_else(|| {
                UserError::new(format!(
                    "the snapshot's settings define no home directory called `{name}`"
                ))
                .with_fix("add it under `homes`")
            })?;
            let case = SnapshotCase {
                name: home_case_name(name),
                steps,
                ..SnapshotCase::default()
            };
            self.save_home_after(case, name.to_owned()).await?;
        }
        if let (Some(platform), Some(saved_name)) = (platform, saved_home_name(home, platform)) {
            let hooks = &settings.hooks;
            let steps = hooks
                .other_platforms
                .get(platform)
                .unwrap_or(&hooks.install);
            let case = SnapshotCase {
                name: format!("installing the hooks of {platform}"),
                home: home.map(str::to_owned),
                steps: steps_for_platform(steps, platform),
                ..SnapshotCase::default()
            };
            self.save_home_after(case, saved_name).await?;
        }
        Ok(())
    }

    async fn save_home_after(&mut self, case: SnapshotCase, home: String) -> Result<()> {
        if self.hooks_by_home.contains_key(&home) {
            return Ok(());
        }
        let recorded = self.run_step_by_step(&case, false).await?.recorded;
        let save = DriverOperation::Save { home: home.clone() };
        self.driver.carry_out(&[save]).await?;
        let hooks = find_hook_commands(&recorded.results, &self.inputs.settings.hooks.program);
        self.hooks_by_home.insert(home, hooks);
        self.recorded.push(recorded);
        Ok(())
    }

    async fn run_together(
        &mut self,
        cases: &[SnapshotCase],
        wants_counters: bool,
    ) -> Result<Vec<TriedCase>> {
        let plans: Vec<_> = cases
            .iter()
            .map(|case| self.operations_of(case, wants_counters))
            .collect();
        let operations: Vec<DriverOperation> = plans.iter().flatten().flatten().cloned().collect();
        let mut results = self.driver.carry_out(&operations).await?.into_iter();

        let mut tried = Vec::new();
        for (case, plan) in cases.iter().zip(&plans) {
            let case_results = plan
                .iter()
                .map(|operation| operation.as_ref().and_then(|_| results.next()));
            tried.push(self.finish_case(case, case_results.collect()));
        }
        Ok(tried)
    }

    /// Waits for each step, so that the requests to the fake services can be told apart.
    async fn run_step_by_step(
        &mut self,
        case: &SnapshotCase,
        wants_counters: bool,
    ) -> Result<TriedCase> {
        let mut results = Vec::new();
        for operation in self.operations_of(case, wants_counters) {
            let mut result = self.driver.carry_out(operation.as_slice()).await?.pop();
            if results.is_empty() {
                self.services.start_over(case.failing_request.clone());
            } else if let Some(result) = &mut result {
                result.step.requests = self.services.take_requests();
            }
            results.push(result);
        }
        Ok(self.finish_case(case, results))
    }

    /// Returns the operation that restores a case's home, and then that of each step. A step has none
    /// if it calls a hook that this build did not install.
    fn operations_of(
        &self,
        case: &SnapshotCase,
        wants_counters: bool,
    ) -> Vec<Option<DriverOperation>> {
        let home = saved_home_name(case.home.as_deref(), case.platform.as_deref());
        let hooks = home.as_ref().and_then(|name| self.hooks_by_home.get(name));
        let mut operations = vec![Some(DriverOperation::Restore { home })];
        for step in &case.steps {
            operations.push(operation_of(&case.name, step, hooks, wants_counters));
        }
        operations
    }

    /// `results` has an item for each of [`Self::operations_of`].
    fn finish_case(&self, case: &SnapshotCase, results: Vec<Option<DriverResult>>) -> TriedCase {
        let counter_files = results
            .iter()
            .flatten()
            .flat_map(DriverResult::counter_files)
            .collect();
        let declined_when = &self.inputs.settings.declined_when;
        let mut step_results = Vec::new();
        for result in results.into_iter().skip(1) {
            let mut step: StepResult = result.map(|result| result.step).unwrap_or_default();
            if declined_when.iter().any(|text| step.stdout.contains(text)) {
                step.ending = StepEnding::Declined;
            }
            step_results.push(step);
        }
        TriedCase {
            recorded: RecordedCase {
                case: case.clone(),
                results: step_results,
            },
            counter_files,
        }
    }
}

fn operation_of(
    case_name: &str,
    step: &SnapshotStep,
    hooks: Option<&BTreeMap<String, String>>,
    wants_counters: bool,
) -> Option<DriverOperation> {
    let seconds = step.timeout_seconds.unwrap_or(DEFAULT_STEP_SECONDS);
    let in_shell = |script: &str| ["/bin/sh", "-c", script].map(str::to_owned).to_vec();
    let argv = match step.action().ok()? {
        StepAction::Beacon(arguments) => [vec!["beacon".to_owned()], arguments].concat(),
        StepAction::Shell(script) => in_shell(script),
        StepAction::Hook(name) => in_shell(hooks?.get(name)?),
        StepAction::Files(files) => {
            return Some(DriverOperation::Write {
                files: files.clone(),
            });
        }
        StepAction::Request { method, url } => {
            return Some(DriverOperation::Request {
                method: method.to_owned(),
                url: url.to_owned(),
                body: step.input_text(),
                seconds,
            });
        }
    };
    Some(DriverOperation::Run {
        case_name: case_name.to_owned(),
        argv,
        env: step.env.clone(),
        stdin: step.input_text(),
        seconds,
        background: step.background,
        only_after_change: step.only_after_change,
        wants_counters,
    })
}
