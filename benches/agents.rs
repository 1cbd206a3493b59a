//! One scenario for each agent beside its floor, and the whole suite by every agent and path.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use beacon_sandbox::internals::AgentName;

use crate::support::{Home, Ran, Tested, real_beacon};
use crate::{floor, in_turns, row, shown, timed};

/// Names a program that starts an earlier release, with a cache that has its agents.
const EARLIER_BINARY: &str = "BEACON_SANDBOX_TEST_EARLIER_BINARY";

pub fn measure() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::with_all_agents()?);
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    for agent in AgentName::built_in() {
        let run = [
            "run",
            "--strict",
            "--beacon",
            &beacon,
            "--scenario",
            "s02",
            "--agent",
            agent.as_str(),
        ];
        let (ours, floor) = in_turns(
            if agent.is_default() { 21 } else { 5 },
            || timed(|| _ = home.run(&run).expect(0, &[])),
            || {
                runtime
                    .block_on(floor::measure(agent, Path::new(&beacon)))
                    .expect("the floor")
            },
        );
        let share = format!(
            "{:.2} times the floor of {}",
            ours.div_duration_f64(floor),
            shown(floor)
        );
        row(&format!("`run` s02 with {agent}"), shown(ours), share);
    }
    Ok(())
}

/// Times the built-in agents by every collection mode, three times. With an earlier release's binary,
/// only its scenarios run, and it is timed between the first two rounds.
pub fn measure_all() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::with_all_agents()?);
    let agents = Vec::from_iter(AgentName::built_in().map(AgentName::as_str)).join(",");
    let mut run = vec!["run", "--json", "--beacon", &beacon, "--via", "all"];
    run.extend(["--agent", &agents]);

    let earlier_binary = std::env::var(EARLIER_BINARY).ok();
    let run_earlier = |binary: &str, arguments: &[&str]| {
        let mut command = Command::new(binary);
        command.args(arguments).current_dir(home.path("work"));
        Ran::of(command.env_clear().envs(home.variables()))
    };
    let list = earlier_binary
        .as_ref()
        .map(|binary| run_earlier(binary, &["list", "--json"]).json());
    if let Some(list) = &list {
        for scenario in list["scenarios"].as_array().expect("a list") {
            run.extend(["--scenario", scenario["id"].as_str().expect("an id")]);
        }
    }

    let strict_run = [&run[..], &["--strict"]].concat();
    for round in 1..=3 {
        time_batch(&format!("All agents, round {round}"), || {
            home.run(&strict_run)
        });
        if round == 1
            && let Some(binary) = &earlier_binary
        {
            time_batch("The earlier binary", || run_earlier(binary, &run));
        }
    }
    Ok(())
}

/// Prints the time of a batch, and the sum of each agent's runs. Runs overlap, so those add up to more.
fn time_batch(label: &str, run_batch: impl FnOnce() -> Ran) {
    let began = Instant::now();
    let ran = run_batch();
    let batch_time = began.elapsed();

    let verdicts = ran.expect(0, &[]).verdicts();
    row(label, shown(batch_time), format!("{} runs", verdicts.len()));
    let mut time_by_agent: BTreeMap<String, Duration> = BTreeMap::new();
    for verdict in verdicts.iter().filter(|run| run.0["real_agent"] == true) {
        let milliseconds = verdict.0["meta"]["duration_ms"].as_str().expect("a time");
        let agent = verdict.0["agent"].as_str().expect("an agent").to_owned();
        *time_by_agent.entry(agent).or_default() +=
            Duration::from_millis(milliseconds.parse().expect("a number"));
    }
    for (agent, time) in time_by_agent {
        row(&format!("  the runs of {agent}"), shown(time), "");
    }
}
