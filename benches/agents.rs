//! One scenario for each agent beside its floor, and the whole suite by every agent and path.

use std::path::Path;

use beacon_sandbox::internals::AgentName;

use crate::support::{Home, Tested, real_beacon};
use crate::{floor, in_turns, row, shown, timed};

pub fn measure() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::with_all_agents()?);
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    for agent in AgentName::all() {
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

pub fn measure_all() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::with_all_agents()?);
    let run = [
        "run", "--strict", "--beacon", &beacon, "--agent", "all", "--via", "all",
    ];
    row(
        "`run --agent all --via all`",
        shown(timed(|| _ = home.run(&run).expect(0, &[]))),
        "",
    );
    Ok(())
}
