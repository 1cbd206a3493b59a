//! What a contributor comes to do.

use std::os::unix::fs::PermissionsExt;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use base64::Engine;

use super::pty::Terminal;
use crate::support::server::Server;
use crate::support::{Home, Tested, named_trials};

const ESC: &str = "\x1b";

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        one_key_gives_a_first_pass_that_can_be_mutated_replayed_and_deleted,
        a_failure_leads_to_its_log_line_and_to_a_diff,
        a_prerequisite_is_fixed_with_its_output_shown,
        an_exported_run_opens_and_a_missing_one_says_so,
        a_paid_run_asks_first_and_no_means_no,
        an_edit_gets_every_key_and_files_reload_when_saved,
        themes_cycle_and_a_broken_one_says_where,
    ]
}

/// Sent alone, since a letter right behind it would read as Alt and that letter.
fn escape<'a>(terminal: &'a mut Terminal, then: &str) -> &'a mut Terminal {
    terminal.press(ESC).see(then)
}

fn saved_runs(home: &Home) -> usize {
    home.path("work/out").read_dir().map_or(0, Iterator::count)
}

fn one_key_gives_a_first_pass_that_can_be_mutated_replayed_and_deleted() -> Tested {
    let home = Home::ready()?;
    let mut terminal = Terminal::dashboard(&home, &["--out", "out"], 80, 24);
    terminal
        .see("▌s01-hello")
        .see("reference")
        .press("\r")
        .see("▾ PASS s01-hello")
        .see("Beacon was not tested");
    terminal
        .press("v")
        .see("Judged again: PASS")
        .press("m")
        .see("mutations caught.");
    assert!(!terminal.screen().contents().contains("MISSED"));
    escape(&mut terminal, "› Verdict")
        .press("R")
        .see("Progress replay")
        .see("▾ PASS s01-hello");
    terminal
        .press("2")
        .see("2 runs")
        .see("s01-hello replay")
        .press("D")
        .see("Delete 1 run?");
    assert_eq!(saved_runs(&home), 2);
    terminal
        .press("y")
        .see("Deleted 1 run.")
        .see("─ 1 run ")
        .press("q");
    assert_eq!((terminal.exit_code(), saved_runs(&home)), (0, 1));
    Ok(())
}

fn a_failure_leads_to_its_log_line_and_to_a_diff() -> Tested {
    let home = Home::ready()?;
    let script = "script: [{ tool: Bash, input: { command: echo one } }]";
    home.scenario(
        "a-call",
        &format!("{script}\nexpect: [{{ action: command.executed, why: It ran. }}]"),
    );
    let wrong = "expect: [{ action: command.executed, equals: { command.command: echo two }, why: It is stale. }]";
    home.scenario("a-miss", &format!("{script}\n{wrong}"));
    let (good, bad) = (home.fake_beacon("none"), home.fake_beacon("drops-commands"));
    let mut terminal =
        Terminal::dashboard(&home, &["--beacon", &good, "--suite", "scenarios"], 200, 50);
    terminal
        .see("▌a-call")
        .press("a")
        .see("1 failed · 1 passed ╮")
        .see("why: It is stale.");

    terminal
        .press("jjj\r")
        .see("› runtime.jsonl:")
        .see("\"command\": \"echo one\"");
    let (rows, columns) = terminal.screen().size();
    let cells = (0..rows.get()).flat_map(|row| (0..columns.get()).map(move |column| (row, column)));
    let marked = cells.filter_map(|(row, column)| {
        terminal
            .screen()
            .cell(row, column)
            .filter(|cell| row > 0 && cell.inverse())
    });
    assert_eq!(
        marked.map(vt100::Cell::contents).collect::<String>(),
        "\"echo one\""
    );
    terminal
        .press("/HARNESS\r")
        .see("n next match")
        .see("/HARNESS")
        .see("in 1 line");
    terminal.press(ESC).until("no search", |screen| {
        !screen.contents().contains("/HARNESS")
    });
    escape(&mut terminal, "› Verdict").press("y").see("Copied");
    let output = String::from_utf8_lossy(&terminal.output).into_owned();
    let copied = output
        .split("\x1b]52;c;")
        .nth(1)
        .and_then(|rest| rest.split(['\x1b', '\x07']).next());
    let copied = base64::engine::general_purpose::STANDARD
        .decode(copied.expect("OSC 52"))
        .expect("base64");
    assert!(copied.starts_with(b"FAIL expect[0].command.executed"));

    // Enter closes the dialog; then the settings' third row takes the other Beacon.
    terminal
        .press(&format!("\rs\t\t\x15{bad}\r"))
        .see("beacon drops-commands");
    escape(&mut terminal, "› Scenarios")
        .press("k\r")
        .see("▾ FAIL a-call")
        .see("✗ missing");
    terminal.press("t").see("fails the check `present`");
    escape(&mut terminal, "› Verdict")
        .press("d")
        .see("PASS │ FAIL")
        .see("command.executed │ not logged");
    Ok(())
}

fn a_prerequisite_is_fixed_with_its_output_shown() -> Tested {
    let home = Home::ready()?;
    let built = home.fake_beacon("none");
    home.write("work/cli/beacon/go.mod", "module beacon\n");
    let cli = home.path("work/cli/beacon");
    for arch in ["amd64", "arm64"] {
        std::fs::copy(
            format!("{built}/beacon"),
            cli.join(format!("beacon-linux-{arch}")),
        )
        .expect("a copy");
    }
    let install = "for arch in amd64 arm64; do dist=collector-builder/dist/beacon-otelcol/linux_$arch; \
                   mkdir -p $dist; cp cli/beacon/beacon-linux-$arch $dist/beacon-otelcol; done";
    let command = format!(
        "echo compiling $((6 * 7)) files; until [ -e go-on ]; do sleep 0.05; done; {install}"
    );
    let config = serde_json::json!({ "collector_build_command": command }).to_string();
    home.write(".config/beacon-sandbox/config.yaml", config);

    let mut terminal = Terminal::dashboard(&home, &[], 80, 24);
    terminal
        .see("Doctor ready · collector-builder/dist")
        .press("f")
        .see("echo compiling")
        .see("Apply this fix now?");
    terminal.press("\r").see("compiling 42 files");
    home.write("work/go-on", "");
    terminal
        .see("The fix is done.")
        .until("no warning of the build is left", |screen| {
            // An ordinary user may still have a warning about systemd.
            let text = screen.contents();
            let is_only_systemd = text
                .contains("Doctor ready · i02-install-systemd will be skipped")
                && !text.contains(" more  f fix");
            !text.contains("f fix") || is_only_systemd
        });
    Ok(())
}

fn an_exported_run_opens_and_a_missing_one_says_so() -> Tested {
    let home = Home::ready()?;
    let (_, verdict) = home.verdict("s02", &[])?;
    home.run(&[
        "export",
        &verdict.dir().to_string_lossy(),
        "--output",
        "run.tar.gz",
    ])
    .expect(0, &[]);
    std::fs::remove_dir_all(verdict.dir()).expect("the run goes");
    let mut terminal = Terminal::dashboard(&home, &["--open", "run.tar.gz"], 140, 40);
    terminal
        .see("▾ PASS s02-bash-command")
        .see("Progress saved")
        .see("Bash");
    terminal
        .press("t")
        .see("ok   Bash")
        .press("j\r")
        .see("\"action\": \"command.executed\"");
    Terminal::dashboard(&home, &["--open", "nothing"], 100, 30).see("`nothing` is not a file");
    Ok(())
}

fn a_paid_run_asks_first_and_no_means_no() -> Tested {
    let api = Server::answering(|_, _| StatusCode::UNAUTHORIZED.into_response());
    let home = Home::ready()?
        .with("ANTHROPIC_API_KEY", "sk-ant-made-up-for-a-test")
        .with("ANTHROPIC_BASE_URL", &api.url);
    home.scenario("paid", "budget_usd: 0.25");
    let mut terminal = Terminal::dashboard(
        &home,
        &["--model", "live", "--suite", "scenarios", "--out", "out"],
        80,
        24,
    );
    terminal
        .see("▌paid")
        .press("+\r")
        .see("2 runs can cost at most $0.50.")
        .press("\rn")
        .see("Nothing was run.");
    assert_eq!((api.asked().len(), saved_runs(&home)), (0, 0));
    terminal
        .press("-\r")
        .see("Spend up to $0.25?")
        .press("y")
        .see("ERROR paid");
    assert!(!api.asked().is_empty());
    assert!(!String::from_utf8_lossy(&terminal.output).contains("made-up-for-a-test"));
    Ok(())
}

fn an_edit_gets_every_key_and_files_reload_when_saved() -> Tested {
    let home = Home::new();
    let editor = home.write(
        "my editor",
        "#!/bin/sh\necho \"editing $1\"; read -r line; echo \"$line\" >> \"$2\"\n",
    );
    std::fs::set_permissions(&editor, std::fs::Permissions::from_mode(0o755))
        .expect("an executable");
    let home = home
        .with("VISUAL", format!("'{}' --wait", editor.display()))
        .with("EDITOR", "false");
    let mut terminal = Terminal::dashboard(&home, &[], 120, 40);
    terminal
        .see("▌s01-hello")
        .press("e")
        .see("editing --wait")
        .is_as_before();
    terminal
        .press("quack: a\r")
        .see("broken")
        .see("unknown key `quack`");
    let text =
        std::fs::read_to_string(home.path("work/scenarios/s01-hello.yaml")).expect("the copy");
    assert!(text.ends_with("\nquack: a\n"));

    for words in ["First words", "Second words"] {
        let text =
            format!("id: s01-hello\nprompt: {words}\nexpect: [{{ action: a.b, why: It must. }}]\n");
        std::fs::rename(
            home.write("work/scenarios/.saving", text),
            home.path("work/scenarios/s01-hello.yaml"),
        )
        .expect("a rename");
        terminal.see(words);
    }
    Ok(())
}

fn themes_cycle_and_a_broken_one_says_where() -> Tested {
    let home = Home::new().with("COLORTERM", "truecolor");
    home.write(
        ".config/beacon-sandbox/themes/bad.yaml",
        "roles:\n  pas: green\n",
    );
    home.write(
        ".config/beacon-sandbox/themes/mine.yaml",
        "roles:\n  text: { bg: \"#102030\" }\n",
    );
    let background = |terminal: &Terminal| terminal.screen().cell(0, 0).map(vt100::Cell::bgcolor);
    let mut terminal = Terminal::dashboard(&home, &["--theme", "high-contrast"], 160, 30);
    terminal.see("Scenarios").press("T").see("Theme: no-colour");
    assert_eq!(background(&terminal), Some(vt100::Color::Default));
    terminal
        .press("T")
        .see("bad.yaml:2")
        .see("did you mean `pass`?")
        .press("\rT")
        .see("Theme: mine");
    assert_eq!(
        background(&terminal),
        Some(vt100::Color::Rgb(0x10, 0x20, 0x30))
    );

    let mut terminal = Terminal::dashboard(&home, &["--theme", "ligth"], 160, 30);
    assert_eq!(terminal.see("did you mean `light`?").exit_code(), 1);
    Ok(())
}
