//! Agents that are only a YAML file: a toy from a loopback registry, and the shipped ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::downloads::archive_of;
use crate::support::server::Server;
use crate::support::{Home, Skip, Tested, Verdict, named_trials, shared_cache, slow};

const TOY_FILE: &str = r#"title: Toy
harness: toy
logged_as: toy_cli
package: toy-agent
version: 1.0.0
api: openai-chat
env: { TOY_URL: "{{model_url}}/v1" }
args: ["{{prompt}}"]
tools:
  shell: { tool: sh, input: { line: "{{command}}" } }
failure: '^failed with (\d+)'
"#;

const TOY_SHELL: &str = r#"exports.run = line => {
  const { status } = require("child_process").spawnSync("sh", ["-c", line]);
  return status ? `failed with ${status}` : "done";
};"#;

const TWO_COMMANDS: &str = r#"sentinel: "{{workdir}}/done.txt"
script: [{ shell: exit 3 }, { shell: "echo {{canary}} > {{sentinel}}" }]"#;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        an_agent_from_a_file_is_installed_run_and_judged,
        a_step_that_the_agent_never_played_is_no_pass,
        a_mistake_in_an_agent_file_is_named_with_its_line,
        the_shares_of_a_partition_have_each_run_once,
    ];
    trials.extend(slow(named_trials![pi_and_cline_pass_the_portable_calls]));
    trials
}

fn toy_tarball(package: &str) -> Vec<u8> {
    let manifest = json!({ "name": package, "bin": { "toy": "index.js" } }).to_string();
    let script = match package {
        "toy-agent" => include_str!("../support/toy_agent.js"),
        _ => TOY_SHELL,
    };
    archive_of(&[
        ("package/package.json", &manifest),
        ("package/index.js", script),
    ])
}

/// A mirror at its worst: it is busy at first, has only SHA-1 hashes, and lists a version that has
/// no tarball.
fn toy_registry() -> Server {
    let is_busy = Arc::new(AtomicBool::new(true));
    Server::answering(move |url, path| {
        if is_busy.swap(false, Ordering::SeqCst) {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        let package = &path[1..];
        if let Some(package) = package.strip_suffix(".tgz") {
            return toy_tarball(package).into_response();
        }

        let shasum = hex::encode(Sha1::digest(toy_tarball(package)));
        let mut version = json!({
            "version": "1.0.0",
            "dist": { "tarball": format!("{url}/{package}.tgz"), "shasum": shasum },
        });
        if package == "toy-agent" {
            version["bin"] = json!({ "toy": "index.js" });
            version["dependencies"] = json!({ "toy-shell": "^1" });
        }
        let versions = json!({ "0.0.1": {}, "1.0.0": version });
        Json(json!({ "versions": versions, "dist-tags": { "latest": "1.0.0" } })).into_response()
    })
}

/// With the toy's file, a scenario `two` for it, and a cache that has only Node.
fn home_with_toy(registry: &Server) -> Result<Home, Skip> {
    let home = Home::with_all_agents()?
        .with_empty_cache()
        .with("NPM_CONFIG_REGISTRY", &registry.url);
    if !shared_cache().join("node").is_dir() {
        return Err(Skip(
            "the cache of the tests has no copy of Node".to_owned(),
        ));
    }
    std::fs::create_dir(home.path("cache")).expect("a cache");
    std::os::unix::fs::symlink(shared_cache().join("node"), home.path("cache/node"))
        .expect("a link");
    home.write("work/scenarios/agents/toy.yaml", TOY_FILE);
    home.scenario("two", TWO_COMMANDS);
    Ok(home)
}

/// Judges a run again after `edit` has changed the events of its log.
fn verify_edited(home: &Home, run: &Verdict, edit: impl Fn(&mut Vec<Value>)) -> Verdict {
    let log = run.file("runtime.jsonl");
    let parse = |line| serde_json::from_str(line).expect("an event");
    let mut events: Vec<Value> = log.lines().map(parse).collect();
    edit(&mut events);

    let path = run.dir().join("runtime.jsonl");
    let edited_log: String = events.iter().map(|event| format!("{event}\n")).collect();
    std::fs::write(&path, edited_log).expect("a log");
    let verdict = home.run(&["verify", "latest", "--json"]).verdicts().pop();
    std::fs::write(&path, log).expect("a log");
    verdict.expect("a verdict")
}

fn first_with_action<'a>(events: &'a mut [Value], action: &str) -> &'a mut Value {
    let has_action = |event: &&mut Value| event["event"]["action"] == action;
    events.iter_mut().find(has_action).expect("such an event")
}

fn an_agent_from_a_file_is_installed_run_and_judged() -> Tested {
    let registry = toy_registry();
    let home = home_with_toy(&registry)?;
    let (_, run) = home.verdict("two", &["--agent", "toy@latest"])?;
    run.is_clean().has("info", "capture.declared");

    let without_command = verify_edited(&home, &run, |events| {
        first_with_action(events, "command.executed")["command"]["command"] = json!("");
    });
    without_command.has("fail", "capture.command");

    let without_failure = verify_edited(&home, &run, |events| {
        let event = first_with_action(events, "command.executed");
        event["error"] = Value::Null;
        event["command"]["exit_code"] = json!(0);
    });
    without_failure.has("fail", "capture.failure");

    let with_other_prompt = verify_edited(&home, &run, |events| {
        first_with_action(events, "prompt.submitted")["prompt"]["text"] = json!("Hello");
    });
    with_other_prompt.is("FAIL", "prompt");

    let with_repeat = verify_edited(&home, &run, |events| {
        let repeat = first_with_action(events, "command.executed").clone();
        events.push(repeat);
    });
    with_repeat.has("fail", "capture.once");
    Ok(())
}

fn a_step_that_the_agent_never_played_is_no_pass() -> Tested {
    let registry = toy_registry();
    let home = home_with_toy(&registry)?;
    home.scenario(
        "lazy",
        "env: { TOY_IS_LAZY: '1' }\nscript: [{ shell: 'true' }]",
    );
    let (_, lazy_run) = home.verdict("lazy", &["--agent", "toy"])?;
    lazy_run.is("ERROR", "without a result");

    let with_wrong_tool = TOY_FILE.replace("tool: sh", "tool: bash");
    home.write("work/scenarios/agents/toy.yaml", with_wrong_tool);
    let (_, run) = home.verdict("two", &["--agent", "toy"])?;
    run.is("INCONCLUSIVE", "no tool `bash`; its tools are sh");
    Ok(())
}

fn a_mistake_in_an_agent_file_is_named_with_its_line() -> Tested {
    let mistakes = [
        ("version: 1.0.0", "version: latest", "toy.yaml:5"),
        ("toy-agent", "../toy", "toy.yaml:4"),
        ("openai-chat", "openai", "toy.yaml:6"),
        ("{{model_url}}", "{{model}}", "toy.yaml:7"),
        ("{{command}}", "ls", "toy.yaml:10"),
        ("title: Toy", "settings: { ../x: y }", "toy.yaml:1"),
        ("title: Toy", "node_args: --no-opt", "toy.yaml:1"),
        (r"(\d+)", "(", "toy.yaml:11"),
    ];
    let home = Home::new();
    home.write("work/scenarios/agents/toy.yaml", TOY_FILE);
    home.run(&["check"]).expect(0, &[]);
    for (right, wrong, place) in mistakes {
        let text = TOY_FILE.replace(right, wrong);
        home.write("work/scenarios/agents/toy.yaml", text);
        home.run(&["check"]).expect(1, &[place]);
    }
    Ok(())
}

fn the_shares_of_a_partition_have_each_run_once() -> Tested {
    let home = Home::ready()?;
    let run_share = |share: &str| -> Vec<String> {
        let ran = home.run(&[
            "run",
            "--json",
            "--scenario",
            "s0[123]*",
            "--partition",
            share,
        ]);
        let verdicts = ran.expect(0, &[]).verdicts();
        let id_of = |verdict: &Verdict| verdict.0["scenario"].to_string();
        verdicts.iter().map(id_of).collect()
    };
    let shares = [run_share("1/2"), run_share("2/2")];
    assert!(shares.iter().all(|share| !share.is_empty()), "{shares:?}");
    let mut ids = shares.concat();
    ids.sort();
    ids.dedup();
    assert_eq!((ids.len(), shares.concat().len()), (3, 3), "{shares:?}");

    assert_eq!(run_share("4/4"), [""; 0]);
    home.run(&["run", "--partition", "3/2"]).expect(2, &["K/N"]);
    Ok(())
}

fn pi_and_cline_pass_the_portable_calls() -> Tested {
    let home = Home::with_all_agents()?;
    let agents = ["--agent", "pi,cline", "--beacon", "reference"];
    home.run(&[&["run", "--strict", "--scenario", "p01"], &agents[..]].concat())
        .expect(0, &["2 passed"]);
    Ok(())
}
