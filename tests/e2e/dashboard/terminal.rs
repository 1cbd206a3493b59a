//! What the dashboard does to the terminal, and leaves of it on each way out.

use std::time::Duration;

use rustix::process::Signal;

use super::pty::Terminal;
use crate::support::{BINARY, Home, Skip, Tested, named_trials};

/// What the user does, and the exit code that follows.
type Way = (fn(&mut Terminal) -> &mut Terminal, u32);

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        quitting_and_signals_restore_the_terminal,
        each_way_out_of_a_run_saves_it_as_interrupted,
        a_panic_restores_the_terminal_and_removes_the_guest,
        suspending_gives_the_shell_its_terminal,
        a_signal_ends_a_dashboard_whose_terminal_has_stopped,
        an_idle_dashboard_writes_nothing,
        pasting_resizing_and_repainting_change_nothing,
        no_color_keeps_reverse_video_and_a_c_locale_gets_ascii,
    ]
}

fn quitting_and_signals_restore_the_terminal() -> Tested {
    let ways: [Way; 4] = [
        (|terminal| terminal.press("q"), 0),
        (|terminal| terminal.press("?\x03"), 0),
        (|terminal| terminal.signal(Signal::TERM), 143),
        (|terminal| terminal.signal(Signal::INT), 130),
    ];
    for (leave, code) in ways {
        let home = Home::new();
        let mut terminal = Terminal::dashboard(&home, &[], 80, 24);
        let screen = terminal.see("s01-hello").screen();
        assert!(screen.alternate_screen() && screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(leave(&mut terminal).exit_code(), code);
        assert_eq!(terminal.is_as_before().screen().contents(), "");
    }
    Ok(())
}

/// A dashboard whose agent is in a command that does not end.
fn stuck(home: &Home) -> Terminal {
    home.scenario(
        "stuck",
        "script: [{ tool: Bash, input: { command: tail -f /dev/null } }]",
    );
    let mut terminal = Terminal::dashboard(home, &["--suite", "scenarios", "--out", "out"], 80, 24);
    terminal
        .see("▌stuck")
        .press("\r")
        .see("Bash    tail -f /dev/null");
    terminal
}

/// A run is saved as interrupted only after its guest is gone.
#[track_caller]
fn was_interrupted(home: &Home) {
    let run = home
        .path("work/out")
        .read_dir()
        .expect("runs")
        .flatten()
        .next()
        .expect("a run")
        .path();
    let verdict = std::fs::read_to_string(run.join("verdict.json")).expect("a verdict");
    assert!(verdict.contains("the run was interrupted"), "{verdict}");
}

fn each_way_out_of_a_run_saves_it_as_interrupted() -> Tested {
    let ways: [Way; 5] = [
        (
            |terminal| {
                terminal
                    .press("x")
                    .see("the run was interrupted")
                    .press("q")
            },
            0,
        ),
        (
            |terminal| terminal.press("q").see("Quit during a batch?").press("y"),
            0,
        ),
        (|terminal| terminal.press("\x03"), 130),
        (|terminal| terminal.signal(Signal::TERM), 143),
        (Terminal::close, 129),
    ];
    for (leave, code) in ways {
        let home = Home::ready()?;
        let mut terminal = stuck(&home);
        assert_eq!(leave(&mut terminal).exit_code(), code);
        if code != 129 {
            terminal.is_as_before().see("1 in error");
        }
        was_interrupted(&home);
    }
    Ok(())
}

fn a_signal_ends_a_dashboard_whose_terminal_has_stopped() -> Tested {
    let home = Home::ready()?;
    let mut terminal = stuck(&home);
    assert_eq!(terminal.stop_output().signal(Signal::TERM).exit_code(), 143);
    was_interrupted(&home);
    Ok(())
}

fn a_panic_restores_the_terminal_and_removes_the_guest() -> Tested {
    if !cfg!(debug_assertions) {
        return Err(Skip("only a debug build can be made to panic".into()));
    }
    let home = Home::ready()?.with("BEACON_SANDBOX_PANIC_ON", "!");
    let mut terminal = stuck(&home);
    assert_eq!(terminal.press("!").exit_code(), 101);
    terminal.is_as_before().see("asked to panic");
    was_interrupted(&home);
    Ok(())
}

fn suspending_gives_the_shell_its_terminal() -> Tested {
    let home = Home::new();
    let job = [1, 2, 3]
        .map(|round| format!("echo stopped {round}; read -r line; fg > /dev/null"))
        .join("; ");
    // By itself, then under two wrappers that wait for it.
    for start in [
        r#""$0""#,
        r#"sh -c 'sh -c "\"\$0\"; exit" "$0"; exit' "$0""#,
    ] {
        let mut terminal = Terminal::start(
            &home,
            &["bash", "-c", &format!("set -m; {start}; {job}"), BINARY],
            80,
            24,
        );
        for round in 1..=3 {
            terminal
                .see("› Scenarios")
                .press("\x1a")
                .see(&format!("stopped {round}"))
                .is_as_before()
                .press("\r");
        }
        assert_eq!(
            terminal
                .see("› Scenarios")
                .press("2")
                .see("› History")
                .press("q")
                .exit_code(),
            0
        );
        terminal.is_as_before();
    }
    Ok(())
}

fn an_idle_dashboard_writes_nothing() -> Tested {
    let home = Home::ready()?;
    home.scenario("watched", "");
    let mut terminal = Terminal::dashboard(&home, &[], 80, 24);
    terminal.see("Doctor ready").see("reference");
    // The last news may still be on its way, but a timer would never let a second pass in silence.
    assert!((0..20).any(|_| !terminal.read(Duration::from_secs(1))));
    Ok(())
}

fn pasting_resizing_and_repainting_change_nothing() -> Tested {
    let home = Home::new();
    let mut terminal = Terminal::dashboard(&home, &[], 100, 30);
    terminal
        .see("▌s01-hello")
        .press("\x1b[200~q\rj\x1b[201~j?")
        .see("╭ Keys");
    terminal.resize(30, 8).until("a small dialog", |screen| {
        screen
            .contents()
            .lines()
            .nth(1)
            .is_some_and(|line| line.starts_with("╭ Keys"))
    });
    terminal
        .press("\r")
        .see("▌s02-bash")
        .resize(140, 40)
        .see("Verdict")
        .see("▌s02-bash");
    terminal.output.clear();
    terminal.press("\x0c").see("▌s02-bash");
    while !String::from_utf8_lossy(&terminal.output).contains("s02-bash") {
        assert!(
            terminal.read(Duration::from_secs(60)),
            "nothing was repainted"
        );
    }
    assert!(!home.path(".local/share/beacon-sandbox/runs").exists());
    Ok(())
}

fn no_color_keeps_reverse_video_and_a_c_locale_gets_ascii() -> Tested {
    let home = Home::new().with("NO_COLOR", "1").with("LANG", "C");
    let mut terminal = Terminal::dashboard(&home, &[], 80, 24);
    let screen = terminal.see(">s01-hello").screen();
    let row = screen
        .contents()
        .lines()
        .position(|line| line.contains(">s01-hello"))
        .expect("the selection");
    assert!(screen.cell(row as u16, 2).is_some_and(vt100::Cell::inverse));
    let cells = (0..24).flat_map(|row| (0..80).filter_map(move |column| screen.cell(row, column)));
    assert!(
        cells
            .flat_map(|cell| [cell.fgcolor(), cell.bgcolor()])
            .all(|colour| colour == vt100::Color::Default)
    );
    assert!(terminal.output.is_ascii());
    Ok(())
}
