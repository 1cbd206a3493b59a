//! The table of default key bindings. It is the only list of commands: key handling, the footer,
//! the command palette, the help page and `docs/dashboard-keys.md` are all derived from it.

use crossterm::event::KeyCode;
use heck::ToKebabCase;

use super::action::{CursorMotion, KeyAction, KeyScope};
use super::key::KeyPress;

/// A command in one scope, with the keys that trigger it and the text that describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyBinding {
    pub scope: KeyScope,
    /// The keys, with the one to show in hints first. A command without keys can only be run from
    /// the command palette.
    pub keys: Vec<KeyPress>,
    pub action: KeyAction,
    /// A word or two to show after the key in the footer. If empty, the footer omits the command.
    pub footer_hint: &'static str,
    /// The description in the help page, the command palette and the manual.
    pub help: &'static str,
}

impl KeyBinding {
    /// Returns the name of each key as it is shown to the user.
    pub fn key_names(&self) -> Vec<String> {
        self.keys.iter().map(KeyPress::to_string).collect()
    }

    /// Returns the name by which the config file rebinds this command, such as
    /// `work.build-and-run`. It is built from the `Debug` names of the scope and the action.
    pub fn config_name(&self) -> String {
        let scope = format!("{:?}", self.scope);
        let action = match self.action {
            KeyAction::Move(motion) => format!("{motion:?}"),
            action => format!("{action:?}"),
        };
        format!("{}.{}", scope.to_kebab_case(), action.to_kebab_case())
    }
}

/// Builds one row of the table in [`default_bindings`].
fn bind(
    scope: KeyScope,
    keys: &[KeyPress],
    action: KeyAction,
    footer_hint: &'static str,
    help: &'static str,
) -> KeyBinding {
    KeyBinding {
        scope,
        keys: keys.to_vec(),
        action,
        footer_hint,
        help,
    }
}

/// Returns every command with its default keys, in the order in which the help lists them. The rows
/// of one scope must stay together.
#[rustfmt::skip]
pub fn default_bindings() -> Vec<KeyBinding> {
    // These short names keep each binding on one line.
    use KeyAction as A;
    use KeyPress::{Char, Ctrl, Named};
    use KeyScope::*;
    const ENTER: KeyPress = Named(KeyCode::Enter);
    const ESC: KeyPress = Named(KeyCode::Esc);
    const TAB: KeyPress = Named(KeyCode::Tab);
    const BACK_TAB: KeyPress = Named(KeyCode::BackTab);
    const UP: KeyPress = Named(KeyCode::Up);
    const DOWN: KeyPress = Named(KeyCode::Down);
    const LEFT: KeyPress = Named(KeyCode::Left);
    const RIGHT: KeyPress = Named(KeyCode::Right);

    vec![
        // Columns: scope, keys, action, footer hint, help text.
        bind(Doctor, &[ENTER], A::Enter, "fix", "Show the check and its fix, and offer to run it"),
        bind(Doctor, &[Char('r')], A::Examine, "check again", "Run the checks again"),
        bind(Doctor, &[Char('y')], A::Copy, "copy", "Copy the fix"),

        bind(Scenarios, &[ENTER, Char('r')], A::Enter, "run", "Run the marked scenarios, or this one"),
        bind(Scenarios, &[Char('a')], A::RunAll, "all", "Run every scenario that the filter shows"),
        bind(Scenarios, &[Char(' ')], A::Mark, "mark", "Mark or unmark"),
        bind(Scenarios, &[Char('/')], A::Filter, "filter", "Filter by id or description (fuzzy if nothing matches exactly)"),
        bind(Scenarios, &[Char('e')], A::Edit, "edit", "Edit the scenario; a shipped one is copied to ./scenarios first"),
        bind(Scenarios, &[Char('p')], A::Preview, "preview", "Read the whole preview"),
        bind(Scenarios, &[Char('o')], A::OpenLast, "last run", "Open the scenario's last run"),

        bind(Progress, &[ENTER], A::Enter, "session", "Read the whole session"),
        bind(Progress, &[Char('x')], A::Cancel, "cancel", "Cancel this run"),
        bind(Progress, &[Char('K')], A::SessionBack, "", "Scroll the session back"),
        bind(Progress, &[Char('J')], A::SessionForward, "", "Scroll the session forward; at the end it follows new output"),

        bind(Events, &[ENTER], A::Enter, "list", "List the events of this action"),
        bind(Events, &[Char('o')], A::OverTime, "over time", "Count the events over time, or by action"),
        bind(Events, &[Char('b')], A::WholeBatch, "run/batch", "Count the selected run, or the whole batch"),

        bind(Verdict, &[ENTER], A::Enter, "open", "Fold, unfold, or jump to the evidence"),
        bind(Verdict, &[Char('h'), LEFT], A::Left, "", "Fold, or go to the parent"),
        bind(Verdict, &[Char('l'), RIGHT], A::Right, "", "Unfold"),
        bind(Verdict, &[Char('y')], A::Copy, "copy", "Copy the finding"),

        bind(History, &[ENTER], A::Enter, "open", "Open the run"),
        bind(History, &[Char(' ')], A::Mark, "mark", "Mark the run, to diff or delete"),
        bind(History, &[Char('/')], A::Filter, "filter", "Filter by scenario, outcome, agent, build, batch or name"),
        bind(History, &[Char('d')], A::Diff, "diff", "Diff two marked runs, a marked run and this one, or this and the previous"),
        bind(History, &[Char('b')], A::WholeBatch, "batch", "Open the run's whole batch"),
        bind(History, &[Char('B')], A::MarkBatch, "", "Mark the run's whole batch"),
        bind(History, &[Char('o')], A::Outcomes, "outcome", "Filter by outcome; press again for the next"),
        bind(History, &[Char('D')], A::Delete, "delete", "Delete the marked runs, or this one"),

        bind(Selected, &[Char('t')], A::Timeline, "timeline", "Show what the agent did, what it sent and what Beacon logged, call by call"),
        bind(Selected, &[Char('d')], A::Diff, "diff", "Diff against the previous run of its scenario"),
        bind(Selected, &[Char('r')], A::RunAgain, "again", "Run its scenario again"),
        bind(Selected, &[Char('R')], A::Replay, "replay", "Replay what was sent through the chosen Beacon"),
        bind(Selected, &[Char('v')], A::Verify, "verify", "Judge the saved run again"),
        bind(Selected, &[Char('m')], A::Mutate, "mutate", "Damage copies of the run, to prove that the checks notice"),
        bind(Selected, &[Char('L')], A::Log, "log", "List every event in Beacon's log, even during the run"),
        bind(Selected, &[Char('A')], A::Accept, "accept", "Accept the conventions of the shown batch, or of this run"),
        bind(Selected, &[], A::Export, "", "Export the run as an archive, with its secrets masked"),
        bind(Selected, &[], A::DraftScenario, "", "Draft a scenario from the run"),
        bind(Selected, &[], A::DraftGap, "", "Draft a known gap from its failure"),

        bind(Run, &[TAB], A::Next, "pane", "Go to the next pane"),
        bind(Run, &[BACK_TAB], A::Previous, "", "Go to the previous pane"),
        bind(Run, &[Char('h'), LEFT], A::Left, "", "Go to the scenarios"),
        bind(Run, &[Char('l'), RIGHT], A::Right, "", "Go to the verdict"),
        bind(Run, &[Char('z')], A::Zoom, "zoom", "Zoom the pane to the whole screen, or back"),
        bind(Run, &[Char('f')], A::Fix, "fix", "Go to the most severe problem, and offer its fix"),
        bind(Run, &[Char('a')], A::RunAll, "", "Run all scenarios that the filter shows"),
        bind(Run, &[Char('F')], A::RunFailed, "run failed", "Run the scenarios that did not pass in the last batch"),
        bind(Run, &[Char('+'), Char('=')], A::RepeatMore, "", "Raise the number of times that each scenario runs"),
        bind(Run, &[Char('-')], A::RepeatLess, "", "Lower the number of times that each scenario runs"),
        bind(Run, &[Char('X')], A::CancelAll, "cancel all", "Cancel the batch"),

        bind(Review, &[ENTER], A::Enter, "details", "Show before beside after, or the code that did not run"),
        bind(Review, &[Char('a')], A::Accept, "accept", "Accept this change, after showing the mapping to be written"),
        bind(Review, &[Char('A')], A::AcceptAll, "accept all", "Accept every changed convention"),
        bind(Review, &[Char('f')], A::DropFixed, "drop gap", "Drop this fixed gap, or else all the fixed gaps"),
        bind(Review, &[Char('y')], A::Copy, "copy report", "Copy the Markdown report for a pull request"),
        bind(Review, &[Char(']')], A::Next, "next", "Go to the next item"),
        bind(Review, &[Char('[')], A::Previous, "", "Go to the previous item"),
        bind(Review, &[Char('d')], A::Diff, "", "Show the compared runs one by one on the Diff screen"),
        bind(Review, &[Char('X'), Char('x')], A::CancelAll, "cancel", "Cancel the comparison"),

        bind(Diff, &[Char('S')], A::Swap, "swap", "Swap before and after"),
        bind(Diff, &[Char('u')], A::Unchanged, "unchanged", "Show or hide what did not change"),
        bind(Diff, &[Char('y')], A::Copy, "copy", "Copy the diff"),

        bind(Matrix, &[ENTER], A::Enter, "open", "Open the run that shows the cell"),
        bind(Matrix, &[Char('h'), LEFT], A::Left, "", "Go to the previous column"),
        bind(Matrix, &[Char('l'), RIGHT], A::Right, "", "Go to the next column"),
        bind(Matrix, &[Char('y')], A::Copy, "copy", "Copy the matrix as Markdown"),

        bind(Rules, &[ENTER], A::Enter, "fixtures", "Show each fixture beside the logged event"),
        bind(Rules, &[Char('a'), Char('r')], A::RunAll, "test rules", "Have an agent reproduce the fixtures of every threat rule"),
        bind(Rules, &[Char('x')], A::Cancel, "cancel", "Stop testing the threat rules"),
        bind(Rules, &[Char('o')], A::OpenLast, "run", "Open the run that reproduced the cell's fixture"),
        bind(Rules, &[Char('h'), LEFT], A::Left, "", "Go to the previous column"),
        bind(Rules, &[Char('l'), RIGHT], A::Right, "", "Go to the next column"),

        bind(Explore, &[ENTER], A::Enter, "open", "Open the run of the finding's smallest session"),
        bind(Explore, &[Char('a'), Char('r')], A::RunAll, "explore", "Explore with a new seed"),
        bind(Explore, &[Char('x')], A::Cancel, "stop", "Stop, and keep what was found"),
        bind(Explore, &[Char('e')], A::Edit, "scenario", "Edit the finding's scenario"),
        bind(Explore, &[Char('+'), Char('=')], A::RepeatMore, "more", "Generate more sessions next time"),
        bind(Explore, &[Char('-')], A::RepeatLess, "fewer", "Generate fewer sessions next time"),

        bind(Gaps, &[ENTER, Char('r')], A::Enter, "run", "Run the scenario that shows the gap"),
        bind(Gaps, &[Char('y')], A::Copy, "bug report", "Copy a bug report for this gap"),
        bind(Gaps, &[Char('/')], A::Filter, "filter", "Filter by severity, owner, agent, threat rule or any word"),
        bind(Gaps, &[RIGHT, Char('l')], A::Right, "", "Go to the next gap of the same fault"),
        bind(Gaps, &[LEFT, Char('h')], A::Left, "", "Go to the previous gap of the same fault"),
        bind(Gaps, &[Char('f')], A::DropFixed, "drop fixed", "Drop the gaps that your build has fixed"),
        bind(Gaps, &[Char('D')], A::Delete, "drop", "Drop this gap, even if no run shows it fixed"),

        bind(Log, &[ENTER, Char('l'), RIGHT], A::Enter, "read", "Read the event as JSON"),
        bind(Log, &[Char('/')], A::Filter, "filter", "Filter by action or summary"),

        bind(Event, &[Char('/')], A::Filter, "search", "Search the event"),
        bind(Event, &[Char('n')], A::NextMatch, "next match", "Go to the next match"),
        bind(Event, &[Char('N')], A::PreviousMatch, "", "Go to the previous match"),
        bind(Event, &[Char(']')], A::Next, "next event", "Read the next event"),
        bind(Event, &[Char('[')], A::Previous, "", "Read the previous event"),
        bind(Event, &[Char('h'), LEFT], A::Left, "list", "Go to the list"),
        bind(Event, &[Char('x')], A::Expect, "expect", "Add an expectation for this event to its scenario"),
        bind(Event, &[Char('y')], A::Copy, "copy", "Copy the line"),

        bind(Timeline, &[ENTER], A::Enter, "logged", "Jump to what Beacon logged"),
        bind(Timeline, &[Char('S')], A::OpenSent, "sent", "Jump to what the agent sent"),
        bind(Timeline, &[Char('H')], A::OpenHook, "hook", "Jump to what a hook was given"),
        bind(Timeline, &[Char('F')], A::OpenForwarded, "forwarded", "Jump to what a destination, such as Splunk, received"),
        bind(Timeline, &[Char('D')], A::OpenDid, "did", "Jump to what the agent did"),

        bind(Question, &[ENTER, Char('y')], A::Enter, "yes", "Go ahead"),
        bind(Question, &[ESC, Char('n'), Char('q')], A::Back, "no", "Change nothing"),
        bind(GraveQuestion, &[Char('y')], A::Enter, "yes", "Go ahead"),
        bind(GraveQuestion, &[ESC, Char('n'), Char('q')], A::Back, "no", "Change nothing"),
        bind(Message, &[ESC, ENTER, Char('q'), Char('?')], A::Back, "close", "Close it"),
        bind(Message, &[Char('y')], A::Copy, "copy", "Copy its text"),
        bind(Repair, &[ESC], A::Back, "stop", "Stop it"),

        bind(Choices, &[ENTER], A::Enter, "apply", "Use these choices until you quit"),
        bind(Choices, &[DOWN, TAB], A::Next, "next", "Go to the next choice"),
        bind(Choices, &[UP, BACK_TAB], A::Previous, "", "Go to the previous choice"),
        bind(Choices, &[RIGHT], A::Right, "change", "Take the next value, or move in the text"),
        bind(Choices, &[LEFT], A::Left, "", "Take the previous value, or move in the text"),
        bind(Choices, &[ESC], A::Back, "cancel", "Change nothing"),

        bind(Prompt, &[ENTER], A::Enter, "ok", "Use the text"),
        bind(Prompt, &[ESC], A::Back, "cancel", "Change nothing"),

        bind(Palette, &[ENTER], A::Enter, "run", "Run the selected command"),
        bind(Palette, &[ESC], A::Back, "close", "Close it"),
        bind(Palette, &[UP, BACK_TAB], A::Move(CursorMotion::Up), "", "Go up"),
        bind(Palette, &[DOWN, TAB], A::Move(CursorMotion::Down), "", "Go down"),

        bind(Field, &[ENTER], A::Enter, "keep", "Keep the text, and stop typing"),
        bind(Field, &[ESC], A::Back, "clear", "Clear it"),
        bind(Field, &[UP], A::Move(CursorMotion::Up), "", "Go up in the results"),
        bind(Field, &[DOWN], A::Move(CursorMotion::Down), "", "Go down in the results"),

        bind(Moving, &[Char('k'), UP], A::Move(CursorMotion::Up), "", "Go up"),
        bind(Moving, &[Char('j'), DOWN], A::Move(CursorMotion::Down), "", "Go down"),
        bind(Moving, &[Named(KeyCode::PageUp), Ctrl('u')], A::Move(CursorMotion::PageUp), "", "Go up a page"),
        bind(Moving, &[Named(KeyCode::PageDown), Ctrl('d')], A::Move(CursorMotion::PageDown), "", "Go down a page"),
        bind(Moving, &[Char('g'), Named(KeyCode::Home)], A::Move(CursorMotion::First), "", "Go to the start"),
        bind(Moving, &[Char('G'), Named(KeyCode::End)], A::Move(CursorMotion::Last), "", "Go to the end"),

        bind(Work, &[Char('V')], A::Review, "review", "Review your change: compare the work tree with its base"),
        bind(Work, &[Char('B')], A::BuildAndRun, "build+run", "Build what is out of date, and run"),
        bind(Work, &[Char('w')], A::Watch, "watch", "Watch on or off: run again, or on Review compare again, on every save"),
        bind(Work, &[], A::RunChanged, "", "Run the scenarios that cover what your branch has changed"),
        bind(Work, &[Char('C')], A::Coverage, "", "Run with coverage, and show the changed lines that did not run"),
        bind(Work, &[Char('c')], A::Compare, "", "Compare the work tree with a git ref that you name"),
        bind(Work, &[], A::Bisect, "", "Bisect: find the commit that broke a scenario"),
        bind(Work, &[Char('M')], A::CopyMarkdown, "copy report", "Copy the Markdown report for a pull request"),
        bind(Work, &[], A::SaveMarkdown, "", "Save the Markdown report to a file"),
        bind(Work, &[], A::DropFixed, "", "Drop the known gaps that are fixed"),
        bind(Work, &[Char('u')], A::Undo, "undo", "Undo the last accept, or the last drop of a gap"),
        bind(Work, &[], A::NewScenario, "", "Write a new scenario"),

        bind(Anywhere, &[ESC], A::Back, "back", "Go back, or clear the filter and then the marks"),
        bind(Anywhere, &[Char('1')], A::ShowRun, "", "Show the Run screen"),
        bind(Anywhere, &[Char('2')], A::ShowHistory, "", "Show the history"),
        bind(Anywhere, &[Char('3')], A::ShowDiff, "", "Show the last diff"),
        bind(Anywhere, &[Char('4')], A::ShowMatrix, "", "Show what Beacon captures of each agent"),
        bind(Anywhere, &[Char('5')], A::ShowRules, "", "Show which threat rules can fire with each agent"),
        bind(Anywhere, &[Char('6')], A::ShowExplore, "", "Explore generated sessions"),
        bind(Anywhere, &[Char('7')], A::ShowGaps, "", "Show the known gaps"),
        bind(Anywhere, &[Char('8')], A::ShowReview, "", "Show the last review of your change"),
        bind(Anywhere, &[Char(':'), Ctrl('p')], A::Palette, "commands", "Find a command by its name"),
        bind(Anywhere, &[], A::Mouse, "", "Turn the mouse on or off"),
        bind(Anywhere, &[], A::EditConfig, "", "Edit the config file"),
        bind(Anywhere, &[Char('s')], A::Choose, "settings", "Set provider, model, Beacon, agents, collection mode and repeats"),
        bind(Anywhere, &[Char('T')], A::Theme, "", "Switch to the next theme"),
        bind(Anywhere, &[Char('?')], A::Help, "help", "List the keys"),
        bind(Anywhere, &[Char('q')], A::Quit, "quit", "Quit; asks first during a run"),

        bind(Always, &[Ctrl('c')], A::Interrupt, "", "Cancel, clean up and quit; press again to quit at once"),
        bind(Always, &[Ctrl('z')], A::Suspend, "", "Suspend; a cloud guest keeps running and billing"),
        bind(Always, &[Ctrl('l')], A::Repaint, "", "Repaint"),
    ]
}
