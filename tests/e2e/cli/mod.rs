//! The commands that start guests or download, through the real binary.

mod agent_files;
mod agents;
mod changes;
mod commands;
mod comparing;
mod conversations;
mod doctor;
mod downloads;
mod endings;
mod extras;
mod freshness;
mod generated;
mod installs;
mod live;
mod manual;
mod output;
mod real_beacon;
mod replays;
mod reported_situations;
mod runs;
mod safety;
mod situations;
mod snapshots;
mod stopping;
mod watching;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let modules = [
        agent_files::trials,
        agents::trials,
        changes::trials,
        comparing::trials,
        commands::trials,
        conversations::trials,
        doctor::trials,
        downloads::trials,
        endings::trials,
        extras::trials,
        freshness::trials,
        || crate::support::slow(generated::trials()),
        installs::trials,
        live::trials,
        manual::trials,
        output::trials,
        real_beacon::trials,
        replays::trials,
        reported_situations::trials,
        runs::trials,
        safety::trials,
        situations::trials,
        snapshots::trials,
        stopping::trials,
        watching::trials,
    ];
    modules.into_iter().flat_map(|trials| trials()).collect()
}
