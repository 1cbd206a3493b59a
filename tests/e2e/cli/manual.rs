//! Runs the `console` blocks of the manual, and holds the output to what they show. There, `…` stands for any text.

use crate::support::repository::{FAULT, Repository};
use crate::support::{Home, Tested, named_trials, slow};

/// Where the guide has the reader edit Beacon.
const FIX: &str = "## Fix it";

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![the_readme_shows_the_comparison_that_the_guide_does,];
    trials.extend(slow(named_trials![the_guide_can_be_followed,]));
    trials
}

fn blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```console\n")
        .skip(1)
        .map(|rest| rest.split_once("```").expect("the end of a block").0)
}

fn fits(shown: &str, line: &str) -> bool {
    let pieces: Vec<String> = shown.trim().split('…').map(regex::escape).collect();
    regex::Regex::new(&format!("^{}$", pieces.join(".*")))
        .expect("a pattern")
        .is_match(line.trim())
}

/// The lines that are shown must come in that order. Others may come between them.
fn follow(home: &Home, page: &str) {
    for step in blocks(page).flat_map(|block| block.split("$ beacon-sandbox ").skip(1)) {
        let (command, shown) = step.split_once('\n').expect("a line");
        let output = home
            .run(&command.split_whitespace().collect::<Vec<_>>())
            .text();
        let mut lines = output.lines();
        assert!(
            !shown.trim().is_empty(),
            "`{command}` is shown without output"
        );
        for shown in shown.lines() {
            assert!(
                lines.any(|line| fits(shown, line)),
                "`{command}` did not print {shown:?}:\n{output}"
            );
        }
    }
}

fn the_guide_can_be_followed() -> Tested {
    let repository = Repository::new()?;
    repository.commit("drops-mcp-names", "The fault");
    repository.git(&["branch", "--force", "main"]);
    let (before, after) = include_str!("../../../docs/guide.md")
        .split_once(FIX)
        .expect("a fix");
    follow(&repository.0, before);
    repository.0.write(FAULT, "none");
    follow(&repository.0, after);
    Ok(())
}

/// The README shows a real Beacon's output, and the guide the part of it that the fake one prints too.
fn the_readme_shows_the_comparison_that_the_guide_does() -> Tested {
    let readme_block = blocks(include_str!("../../../README.md")).next();
    let mut readme_lines = readme_block.expect("a console block").lines();
    let guide_block = blocks(include_str!("../../../docs/guide.md"))
        .find(|block| block.starts_with("$ beacon-sandbox compare"))
        .expect("a comparison");
    for shown in guide_block.lines().skip(1) {
        assert!(
            readme_lines.any(|line| fits(shown, line)),
            "the README lacks {shown:?}"
        );
    }
    Ok(())
}
