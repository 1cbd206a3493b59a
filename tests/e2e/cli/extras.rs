//! Help, completions, the man page and the skill.

use crate::support::{Home, Tested, named_trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        help_and_usage_errors_have_the_go_tools_exit_codes,
        completions_and_man_pages_come_from_the_binary,
        the_skill_installs_and_spares_an_edited_one
    ]
}

fn help_and_usage_errors_have_the_go_tools_exit_codes() -> Tested {
    let home = Home::new();
    for (arguments, code) in [
        (&[][..], 2),
        (&["help"], 0),
        (&["-help"], 0),
        (&["run", "-h"], 0),
    ] {
        home.run(arguments).expect(code, &["Usage:", "Examples:"]);
    }
    for arguments in [
        &["frobnicate"][..],
        &["run", "--frobnicate"],
        &["run", "-scenario"],
        &["run", "--jobs", "0"],
    ] {
        home.run(arguments).expect(2, &["error:"]);
    }
    Ok(())
}

fn completions_and_man_pages_come_from_the_binary() -> Tested {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish"] {
        home.run(&["completions", shell])
            .expect(0, &["keep-sandbox"]);
    }
    home.run(&["man"]).expect(0, &[".TH beacon-sandbox"]);
    home.run(&["man", "--dir", "man1"]).expect(0, &[]);
    assert!(home.path("work/man1/beacon-sandbox-run.1").is_file());
    Ok(())
}

fn the_skill_installs_and_spares_an_edited_one() -> Tested {
    let (home, installed) = (
        Home::new(),
        ".claude/skills/self-verify-beacon-in-sandbox/SKILL.md",
    );
    let skill = home.run(&["skill"]).stdout;
    assert!(skill.starts_with("---\nname: self-verify-beacon-in-sandbox\ndescription: "));
    home.write(installed, "edited");
    home.run(&["skill", "--install"])
        .expect(1, &["differs", "--force"]);
    home.run(&["skill", "--install", "--force"]).expect(0, &[]);
    assert_eq!(
        std::fs::read_to_string(home.path(installed)).expect("a skill"),
        skill
    );
    Ok(())
}
