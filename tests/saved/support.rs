//! A working directory with copies of the fixtures, and the real binary to run in it.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_beacon-sandbox");
/// The shipped s02.
pub const PLAIN: &str = "plain";
/// One call of each kind.
pub const MIXED: &str = "mixed";
/// The shipped i02, with hooks and probes.
pub const INSTALL: &str = "system-install";
/// A system install with a child session, nested subagents, a call that a hook rewrites, and two secrets.
pub const SESSIONS: &str = "sessions";
/// `conversation-keys.yaml` under a system install, with the calls of its hooks.
pub const CONVERSATION: &str = "conversation";
/// The shipped t01 under a system install. A redacted event fits two of its parallel calls.
pub const REDACTION: &str = "redaction";
/// The shipped k04 with OpenCode, which exited before its plugin had handed over the last turn.
pub const LOST_TURN: &str = "lost-turn";
/// The shipped p01 with Gemini CLI. In this run and the next two, `(removed)` stands for text by
/// the agent's maker (prompts, tool definitions and descriptions) or from Beacon's threat rules.
pub const GEMINI: &str = "gemini";
/// The shipped p01 with Copilot CLI.
pub const COPILOT: &str = "copilot";
/// The shipped f01, in which Splunk and Falcon each refuse one request and accept the rest.
pub const FORWARDING: &str = "forwarding";
/// A made-up key, and what a run that used it records.
pub const KEY: &str = "made-up-key-0123456789";
const KEY_FINGERPRINT: &str = "sha256:ef8dc3e6fdb9";

/// Returns the folder that holds one saved run for each fixture.
pub fn fixture_runs_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/runs")
}

pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(desk.path("runs")).unwrap();
        desk
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.0.path().join(inside)
    }

    pub fn write(&self, inside: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(inside).parent().unwrap()).unwrap();
        std::fs::write(self.path(inside), content).unwrap();
    }

    pub fn read(&self, inside: &str) -> String {
        std::fs::read_to_string(self.path(inside)).unwrap()
    }

    /// Copies a fixture to `runs/NAME`.
    pub fn run(&self, fixture: &str, name: &str) -> Run<'_> {
        for file in fixture_runs_dir()
            .join(fixture)
            .read_dir()
            .unwrap()
            .flatten()
        {
            self.write(
                &format!("runs/{name}/{}", file.file_name().display()),
                std::fs::read(file.path()).unwrap(),
            );
        }
        Run {
            desk: self,
            dir: format!("runs/{name}"),
        }
    }

    pub fn call(&self, arguments: &[&str]) -> Ran {
        self.call_with(&[], arguments)
    }

    pub fn call_with(&self, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
        self.finish(Command::new(BINARY), variables, arguments)
    }

    /// Every write to a file fails, as on a full disk.
    pub fn call_with_no_room(&self, arguments: &[&str]) -> Ran {
        let mut shell = Command::new("/bin/sh");
        shell.args([
            "-c",
            r#"trap '' XFSZ; ulimit -f 0; exec "$@""#,
            "sh",
            BINARY,
        ]);
        self.finish(shell, &[], arguments)
    }

    fn finish(&self, mut command: Command, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.path("home"));
        let output = command.envs(variables.iter().copied()).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran {
            code: output.status.code().unwrap(),
            out,
            err,
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.out.contains(text) || self.err.contains(text),
            "no {text:?} in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub struct Run<'a> {
    desk: &'a Desk,
    pub dir: String,
}

impl Run<'_> {
    pub fn read(&self, file: &str) -> String {
        self.desk.read(&format!("{}/{file}", self.dir))
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        self.desk.write(&format!("{}/{file}", self.dir), content);
        self
    }

    pub fn remove(&self, file: &str) -> &Self {
        std::fs::remove_file(self.desk.path(&self.dir).join(file)).unwrap();
        self
    }

    #[track_caller]
    pub fn replace(&self, file: &str, old: &str, new: &str) -> &Self {
        assert!(self.read(file).contains(old), "{file} has no {old:?}");
        self.write(file, self.read(file).replace(old, new))
    }

    pub fn note(&self, key: &str) -> String {
        serde_json::from_str::<Value>(&self.read("meta.json")).unwrap()[key]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// An empty value means "not recorded".
    pub fn meta(&self, changes: &[(&str, &str)]) -> &Self {
        let mut meta: Value = serde_json::from_str(&self.read("meta.json")).unwrap();
        changes
            .iter()
            .for_each(|(key, value)| meta[key] = json!(value));
        self.write("meta.json", meta.to_string())
    }

    #[track_caller]
    pub fn events(&self, edit: impl FnOnce(&mut Vec<Value>)) -> &Self {
        self.lines("runtime.jsonl", edit)
    }

    #[track_caller]
    pub fn lines(&self, file: &str, edit: impl FnOnce(&mut Vec<Value>)) -> &Self {
        let before: Vec<Value> = self
            .read(file)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let mut events = before.clone();
        edit(&mut events);
        assert!(events != before, "the edit changed nothing");
        self.write(
            file,
            events
                .iter()
                .map(|event| format!("{event}\n"))
                .collect::<String>(),
        )
    }

    #[track_caller]
    pub fn each(&self, which: impl Fn(&Value) -> bool, edit: impl FnMut(&mut Value)) -> &Self {
        self.events(|events| {
            events
                .iter_mut()
                .filter(|event| which(event))
                .for_each(edit)
        })
    }

    /// Leaves only what the Go tool would have saved of the same session.
    pub fn as_go_tool_run(&self) -> &Self {
        let mut meta: serde_json::Map<String, Value> =
            serde_json::from_str(&self.read("meta.json")).unwrap();
        let shared = [
            "scenario",
            "canary",
            "sentinel_",
            "session_",
            "host_state",
            "secret_in_argv",
            "argv_",
        ];
        meta.retain(|key, _| {
            key != "scenario_file" && shared.iter().any(|start| key.starts_with(start))
        });
        self.write("meta.json", Value::from(meta).to_string());
        [
            "transcript.jsonl",
            "otlp.jsonl",
            "scenario.yaml",
            "verdict.json",
        ]
        .iter()
        .for_each(|file| _ = self.remove(file));
        self.meta(&[
            ("provider", "modal"),
            ("credential_source", "env"),
            ("credential_fingerprint", KEY_FINGERPRINT),
        ])
    }

    /// Leaves what `--no-tap` would have saved.
    pub fn without_tap(&self) -> &Self {
        self.remove("otlp.jsonl").meta(&[("tap", "off")])
    }

    /// Replaces the expectations in the run's own scenario.
    pub fn expecting(&self, expectations: &str) -> &Self {
        let text = self.read("scenario.yaml");
        self.write(
            "scenario.yaml",
            format!(
                "{}\nexpect: {expectations}\n",
                text.split_once("\nexpect:").unwrap().0
            ),
        )
    }

    pub fn verify(&self, flags: &[&str]) -> Verdict {
        let ran = self
            .desk
            .call(&[&["verify", "--json", &self.dir], flags].concat());
        Verdict {
            code: ran.code,
            json: ran.json()["runs"][0].take(),
        }
    }
}

#[derive(Debug)]
pub struct Verdict {
    pub code: i32,
    pub json: Value,
}

impl Verdict {
    #[track_caller]
    pub fn is(&self, outcome: &str) -> &Self {
        assert_eq!(
            self.json["outcome"], outcome,
            "{:#}\n{:#}",
            self.json["reason"], self.json["findings"]
        );
        self
    }

    pub fn checks(&self, severity: &str) -> Vec<&str> {
        let found = items(&self.json["findings"])
            .iter()
            .filter(|finding| finding["severity"] == severity);
        found.map(|finding| text(&finding["check"])).collect()
    }

    #[track_caller]
    pub fn finding(&self, check: &str) -> &Value {
        let found = items(&self.json["findings"])
            .iter()
            .find(|finding| finding["check"] == check);
        found.unwrap_or_else(|| panic!("no {check} in {:#}", self.json["findings"]))
    }

    #[track_caller]
    pub fn fails(&self, check: &str) -> &Value {
        assert_eq!(
            (self.is("FAIL").code, text(&self.finding(check)["severity"])),
            (1, "fail")
        );
        self.finding(check)
    }

    /// The ids under `known_gaps` or `fixed_gaps`.
    pub fn gaps(&self, list: &str) -> Vec<&str> {
        items(&self.json[list])
            .iter()
            .map(|gap| text(&gap["id"]))
            .collect()
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn action(name: &'static str) -> impl Fn(&Value) -> bool {
    move |event| event["event"]["action"] == name
}

pub fn is_result(event: &Value) -> bool {
    event["message"] == "claude_code.tool_result"
}

pub fn has_command(event: &Value) -> bool {
    event["command"].is_object()
}

/// Sets both fields that hold the command.
pub fn set_command(event: &mut Value, change: impl Fn(&str) -> String) {
    let command = json!(change(text(&event["command"]["command"])));
    (event["tool"]["command"], event["command"]["command"]) = (command.clone(), command);
}

/// A string in the `tool_parameters` that the event keeps in `raw`.
pub fn parameter(event: &Value, name: &str) -> String {
    let parameters =
        serde_json::from_str::<Value>(text(&event["raw"]["attributes"]["tool_parameters"]));
    text(&parameters.unwrap_or_default()[name]).to_owned()
}

/// What a collector that reads the MCP names would log.
pub fn name_mcp_calls(run: &Run<'_>) {
    run.each(action("mcp.tool_invoked"), |event| {
        event["mcp"] =
            json!({ "server": parameter(event, "mcp_server_name"), "tool": parameter(event, "mcp_tool_name") });
    });
}

pub fn is_hook(event: &Value) -> bool {
    event["harness"]["name"] == "claude_code" && event["raw"]["otel_signal"].is_null()
}
