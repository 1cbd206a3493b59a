//! Runs the real binary as a user would, in a home of its own and with no key or token.

pub mod fake_collector;
pub mod repository;
pub mod server;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Completion, Trial};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_beacon-sandbox");
/// Names a built Beacon checkout.
const REAL_BEACON: &str = "BEACON_SANDBOX_TEST_BEACON";

/// A `collector_build_command` for that checkout.
pub const COLLECTOR_COMMAND: &str = "BEACON_SANDBOX_TEST_COLLECTOR_COMMAND";
/// Lets the tests download every agent.
const ALL_AGENTS: &str = "BEACON_SANDBOX_TEST_AGENTS";

/// A prerequisite is missing.
pub struct Skip(pub String);

pub type Tested = Result<(), Skip>;

pub fn trial(name: String, body: impl FnOnce() -> Tested + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || {
        Ok(body().map_or_else(
            |Skip(why)| Completion::ignored_with(why),
            |()| Completion::Completed,
        ))
    })
}

/// Leaves trials to `cargo test -- --ignored`, which `.ci/run` has, so that plain `cargo test` stays quick.
pub fn slow(trials: Vec<Trial>) -> Vec<Trial> {
    trials
        .into_iter()
        .map(|trial| trial.with_ignored_flag(true))
        .collect()
}

/// Trials named after their functions.
macro_rules! trials {
    ($($function:ident),* $(,)?) => {
        vec![$($crate::support::trial(format!("{}::{}", module_path!().trim_start_matches("e2e::"), stringify!($function)), $function)),*]
    };
}
pub(crate) use trials as named_trials;

/// Shared by all tests, so that Claude Code is downloaded once.
pub fn shared_cache() -> PathBuf {
    std::env::var_os("BEACON_SANDBOX_CACHE").map_or_else(
        || Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
        PathBuf::from,
    )
}

pub fn real_beacon() -> Result<String, Skip> {
    std::env::var(REAL_BEACON).map_err(|_| Skip(format!("{REAL_BEACON} names no Beacon checkout")))
}

pub struct Home {
    folder: Arc<TempDir>,
    variables: Vec<(String, String)>,
}

impl Home {
    /// For commands that start no Claude Code.
    pub fn new() -> Self {
        let home = Self {
            folder: Arc::new(tempfile::tempdir().expect("a temporary folder")),
            variables: Vec::new(),
        };
        std::fs::create_dir(home.path("work")).expect("a working directory");
        home
    }

    /// On a machine where a guest starts and Claude Code is in the cache. CI must be one.
    pub fn ready() -> Result<Self, Skip> {
        static LACKING: OnceLock<Option<String>> = OnceLock::new();
        Self::unless_lacking(LACKING.get_or_init(|| Self::fetch(&[])))
    }

    /// With every other agent in the cache too, which is 900 MB more.
    pub fn with_all_agents() -> Result<Self, Skip> {
        static LACKING: OnceLock<Option<String>> = OnceLock::new();
        std::env::var_os(ALL_AGENTS).ok_or_else(|| Skip(format!("{ALL_AGENTS} is not set")))?;
        Self::unless_lacking(LACKING.get_or_init(|| Self::fetch(&["--agent", "all"])))
    }

    /// Runs `doctor --fix` with this machine's way to its registries. Gives its report if it is not ready.
    fn fetch(flags: &[&str]) -> Option<String> {
        let home = Self::new();
        let mut doctor =
            home.command(&[&["doctor", "--fix", "--provider", "native"], flags].concat());
        let network = |name: &str| {
            [
                "SSL_CERT_",
                "NODE_EXTRA_CA",
                "NPM_CONFIG_REGISTRY",
                "CONDA_CHANNEL_ALIAS",
            ]
            .iter()
            .any(|start| name.to_uppercase().starts_with(start))
        };
        doctor.envs(
            std::env::vars()
                .filter(|(name, _)| network(name) || name.to_uppercase().ends_with("_PROXY")),
        );
        doctor
            .envs(std::env::home_dir().map(|real| ("NPM_CONFIG_USERCONFIG", real.join(".npmrc"))));
        Some(Ran::of(&mut doctor))
            .filter(|ran| ran.code != 0)
            .map(|ran| ran.text())
    }

    fn unless_lacking(lacking: &Option<String>) -> Result<Self, Skip> {
        match lacking {
            None => Ok(Self::new()),
            Some(report) if std::env::var_os("CI").is_some() => panic!("{report}"),
            Some(report) => Err(Skip(format!("doctor is not ready:\n{report}"))),
        }
    }

    pub fn with(mut self, name: &str, value: impl AsRef<str>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// With the user's command for the real collector, and Go's own settings and caches.
    pub fn able_to_build(self) -> Result<Self, Skip> {
        let command = std::env::var(COLLECTOR_COMMAND)
            .map_err(|_| Skip(format!("{COLLECTOR_COMMAND} is not set")))?;
        self.write(
            ".config/beacon-sandbox/config.yaml",
            format!("collector_build_command: {}", Value::from(command)),
        );
        let settings = [
            "GOCACHE",
            "GOMODCACHE",
            "GOPROXY",
            "GOFLAGS",
            "GONOSUMDB",
            "GOSUMDB",
        ];
        let values = Ran::of(Command::new("go").arg("env").args(settings)).stdout;
        Ok(settings
            .into_iter()
            .zip(values.lines())
            .fold(self, |home, (name, value)| home.with(name, value)))
    }

    pub fn with_empty_cache(self) -> Self {
        let cache = self.path("cache");
        self.with("BEACON_SANDBOX_CACHE", cache.to_string_lossy())
    }

    /// Commands run in `work`.
    pub fn path(&self, inside: &str) -> PathBuf {
        self.folder.path().join(inside)
    }

    pub fn write(&self, inside: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(inside);
        std::fs::create_dir_all(path.parent().expect("a folder"))
            .and_then(|()| std::fs::write(&path, content))
            .expect("a written file");
        path
    }

    /// A scenario with this id that joins the shipped ones. `rest` holds any keys but `id` and `prompt`.
    pub fn scenario(&self, id: &str, rest: &str) {
        let expect = if rest.contains("expect:") {
            ""
        } else {
            "expect: [{ action: prompt.submitted, why: It was asked. }]"
        };
        self.write(
            &format!("work/scenarios/{id}.yaml"),
            format!("id: {id}\nprompt: Mind {{{{canary}}}}\n{rest}\n{expect}\n"),
        );
    }

    /// A folder for `--beacon`, with one of the faults that `fake_beacon.py` lists, or `none`.
    pub fn fake_beacon(&self, fault: &str) -> String {
        let cli = self.write(
            &format!("{fault}/beacon"),
            include_str!("fake_beacon.py").replace("@FAULT@", fault),
        );
        std::fs::set_permissions(&cli, std::fs::Permissions::from_mode(0o755))
            .expect("an executable");
        std::os::unix::fs::symlink(
            std::env::current_exe().expect("this program"),
            cli.with_file_name("beacon-otelcol"),
        )
        .expect("a link");
        self.path(fault).to_string_lossy().into_owned()
    }

    /// No default can reach a container engine, Modal, GitHub or Anthropic.
    pub fn variables(&self) -> Vec<(String, String)> {
        let nowhere = "http://127.0.0.1:9";
        let fixed = [
            ("HOME", &*self.folder.path().to_string_lossy()),
            ("PATH", &std::env::var("PATH").unwrap_or_default()),
            ("BEACON_SANDBOX_CACHE", &shared_cache().to_string_lossy()),
            ("BEACON_SANDBOX_ENGINE", "/nonexistent"),
            ("BEACON_SANDBOX_GITHUB_API", nowhere),
            ("ANTHROPIC_BASE_URL", nowhere),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        fixed.into_iter().chain(self.variables.clone()).collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(arguments)
            .current_dir(self.path("work"))
            .env_clear()
            .envs(self.variables())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran {
            home: Some(self.folder.clone()),
            ..Ran::of(&mut self.command(arguments))
        }
    }

    /// Runs one scenario, and gives the exit code and its entry in the JSON report.
    pub fn verdict(&self, scenario: &str, flags: &[&str]) -> Result<(i32, Verdict), Skip> {
        let ran = self.run(&[&["run", "--json", "--scenario", scenario], flags].concat());
        match ran.verdicts().pop() {
            Some(verdict) => Ok((ran.code, verdict)),
            None => Err(Skip(ran.json()["skipped"].to_string())),
        }
    }
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    home: Option<Arc<TempDir>>,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the binary starts");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            home: None,
        }
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub fn expect(&self, code: i32, phrases: &[&str]) -> &Self {
        let text = self.text();
        assert_eq!(self.code, code, "{text}");
        for phrase in phrases {
            assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.text()))
    }

    #[track_caller]
    pub fn verdicts(&self) -> Vec<Verdict> {
        self.json()["runs"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|run| Verdict(run.clone(), self.home.clone()))
            .collect()
    }
}

/// It holds on to its home, so that its files stay.
pub struct Verdict(
    pub Value,
    #[expect(dead_code, reason = "only dropped")] Option<Arc<TempDir>>,
);

impl Verdict {
    pub fn dir(&self) -> PathBuf {
        self.0["dir"].as_str().expect("a directory").into()
    }

    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir().join(name))
            .unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn checks(&self, severity: &str) -> Vec<&str> {
        let findings = self.0["findings"].as_array().into_iter().flatten();
        findings
            .filter(|finding| finding["severity"] == severity)
            .filter_map(|finding| finding["check"].as_str())
            .collect()
    }

    #[track_caller]
    pub fn is(&self, outcome: &str, phrase: &str) -> &Self {
        assert!(
            self.0["outcome"] == outcome && self.0.to_string().contains(phrase),
            "not {outcome} with {phrase:?}: {:#}",
            self.0
        );
        self
    }

    #[track_caller]
    pub fn has(&self, severity: &str, check: &str) -> &Self {
        assert!(
            self.checks(severity)
                .iter()
                .any(|name| name.contains(check)),
            "no {severity} {check}: {:#}",
            self.0
        );
        self
    }

    #[track_caller]
    pub fn is_clean(&self) -> &Self {
        assert!(self.checks("warn").is_empty(), "{:#}", self.0);
        self.is("PASS", "")
    }
}
