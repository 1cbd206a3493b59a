//! The commands that keys can trigger, and the parts of the dashboard in which a key can apply.
//!
//! Some commands act on known gaps, which are confirmed faults that do not fail a run.

/// A part of the dashboard that has its own key bindings. Several scopes are active at once, and
/// the innermost one that binds a key gets it. `Display` returns the scope's title in the help.
///
/// Do not rename the variants: the keys of the user's config file, such as `work.build-and-run`,
/// are built from their `Debug` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum KeyScope {
    /// The Run screen's pane of readiness checks.
    Doctor,
    /// The Run screen's list of scenarios.
    Scenarios,
    /// The Run screen's list of runs, with the selected run's session.
    Progress,
    /// The Run screen's bar chart of logged events.
    Events,
    /// The Run screen's tree of findings.
    Verdict,
    /// The Run screen, whichever pane has the focus.
    #[strum(serialize = "Run screen")]
    Run,
    /// The commands that act on the selected run, on the Run and History screens.
    #[strum(serialize = "Selected run")]
    Selected,
    /// The screen that lists saved runs.
    History,
    /// The screen that compares the user's change with its base.
    Review,
    /// The screen that compares two runs or batches.
    Diff,
    /// The screen that shows what Beacon captures of each agent.
    Matrix,
    /// The screen that tests Beacon's threat rules.
    Rules,
    /// The screen that runs generated sessions.
    Explore,
    /// The screen that lists known gaps.
    Gaps,
    /// The Log page's list of lines.
    Log,
    /// The Log page's JSON viewer, which shows one event.
    Event,
    /// The page that shows, for each tool call, what the agent did, what it sent, and what Beacon
    /// logged.
    Timeline,
    /// A dialog that asks for a yes or a no.
    Question,
    /// A dialog that asks before spending money or deleting runs. Enter does not confirm it, so
    /// that pressing Enter twice cannot do so by accident.
    #[strum(serialize = "Confirming a cost or a deletion")]
    GraveQuestion,
    /// A dialog that only shows a message.
    Message,
    /// The dialog that shows the output of an automatic fix while it runs.
    #[strum(serialize = "While a fix runs")]
    Repair,
    /// The Settings dialog.
    #[strum(serialize = "Settings")]
    Choices,
    /// A dialog that asks for a line of text.
    #[strum(serialize = "Text prompt")]
    Prompt,
    /// The command palette, which finds a command by its description.
    Palette,
    /// A filter or search field, while the user types in it.
    #[strum(serialize = "Filter or search")]
    Field,
    /// Cursor movement and scrolling in any list or text.
    #[strum(serialize = "Lists and text")]
    Moving,
    /// The commands for testing the user's own change to Beacon. They apply on every screen.
    #[strum(serialize = "Your change")]
    Work,
    /// Every screen and page, except while a dialog is open or the user is typing.
    Anywhere,
    /// Everywhere, including dialogs and text fields.
    #[strum(serialize = "Everywhere, including dialogs")]
    Always,
}

/// A movement of the selection in a list, or of the scroll position in a text.
///
/// Do not rename the variants: the keys of the user's config file, such as `moving.page-up`, are
/// built from their `Debug` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorMotion {
    /// Jumps to the item with this index, as a mouse click does.
    To(usize),
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

/// A command that a key or the command palette triggers. Some actions do different things in
/// different scopes, and the table in `bindings.rs` describes each use.
///
/// Do not rename the variants: the keys of the user's config file, such as `work.build-and-run`,
/// are built from their `Debug` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAction {
    // Navigation and selection.
    /// Moves the selection, or scrolls.
    Move(CursorMotion),
    /// Moves to the pane, column or value on the left, or collapses a node of a tree.
    Left,
    /// Moves to the pane, column or value on the right, or expands a node of a tree.
    Right,
    /// Does the main thing for the selected item, such as running or opening it, or confirms a
    /// dialog.
    Enter,
    /// Closes a dialog or page, or clears the filter or the marks.
    Back,
    /// Marks or unmarks the selected scenario or run.
    Mark,
    /// Starts typing a filter or a search.
    Filter,
    /// Copies the selected item to the clipboard.
    Copy,
    /// Moves to the next pane, form field or event.
    Next,
    /// Moves to the previous pane, form field or event.
    Previous,
    /// Moves to the next match of the search.
    NextMatch,
    /// Moves to the previous match of the search.
    PreviousMatch,

    // Switching to a screen.
    ShowRun,
    ShowHistory,
    ShowDiff,
    ShowMatrix,
    ShowRules,
    ShowExplore,
    ShowGaps,
    ShowReview,

    // Testing a change to Beacon.
    /// Rebuilds whatever is out of date, and then runs scenarios.
    BuildAndRun,
    /// Turns watch mode on or off. It builds and runs whenever a source file is saved.
    Watch,
    /// Runs the scenarios that cover what the user's git branch has changed.
    RunChanged,
    /// Runs scenarios, and reports the changed lines of Beacon that they did not execute.
    Coverage,
    /// Compares the work tree with its base, and shows the Review screen.
    Review,
    /// Asks for a git ref, and compares the work tree with that.
    Compare,
    /// Searches the git history for the commit that broke a scenario.
    Bisect,
    /// Copies a Markdown report for a pull request to the clipboard.
    CopyMarkdown,
    /// Saves that Markdown report to a file.
    SaveMarkdown,

    // Editing scenarios and known gaps.
    /// Opens the selected scenario in the user's editor.
    Edit,
    /// Creates a new scenario file.
    NewScenario,
    /// Drafts a scenario from the selected run.
    DraftScenario,
    /// Edits the run's scenario, so that it expects Beacon to log the event that the JSON viewer
    /// shows.
    Expect,
    /// Drafts a known gap from the selected run's failure.
    DraftGap,
    /// Drops the known gaps that the user's build has fixed, so that they are no longer excused.
    DropFixed,
    /// Makes the conventions of the shown batch, the selected run or the selected change the expected
    /// ones.
    Accept,
    /// Accepts every change on the Review screen.
    AcceptAll,
    /// Takes back the last accepting of conventions or dropping of gaps.
    Undo,

    // Starting and stopping runs.
    /// Goes to the most severe failed check, or to a fixed gap, and offers its fix.
    Fix,
    /// Runs the Doctor pane's readiness checks again.
    Examine,
    /// Runs everything on the screen: the listed scenarios, the fixtures (example events) of all
    /// threat rules, or an exploration of randomly generated sessions.
    RunAll,
    /// Runs the scenarios that did not pass in the last batch.
    RunFailed,
    /// Runs the selected run's scenario again.
    RunAgain,
    /// Raises the repeat count, or the number of sessions for the next exploration.
    RepeatMore,
    /// Lowers the repeat count, or the number of sessions for the next exploration.
    RepeatLess,
    /// Cancels the selected run, or the work that the Rules or Explore screen has started.
    Cancel,
    /// Cancels the whole batch.
    CancelAll,

    // Inspecting scenarios and runs.
    /// Opens the selected scenario's whole preview as a page.
    Preview,
    /// Opens the selected scenario's last run, or the run behind the selected cell of the Rules
    /// screen.
    OpenLast,
    /// Scrolls the agent's session towards its start.
    SessionBack,
    /// Scrolls the agent's session towards its end.
    SessionForward,
    /// Switches the Events pane between counting by action and counting over time.
    OverTime,
    /// Switches the Events pane between one run and the batch, or opens a saved run's batch.
    WholeBatch,
    /// Marks or unmarks the selected run's batch in the history.
    MarkBatch,
    /// Cycles through the outcomes by which the history can be filtered.
    Outcomes,
    /// Judges the selected run again from its saved files.
    Verify,
    /// Damages copies of the selected run, to prove that the checks of a run would notice.
    Mutate,
    /// Gives what the selected run sent to the chosen Beacon build, without an agent.
    Replay,
    /// Opens the selected run's timeline.
    Timeline,
    /// Opens the selected run's log.
    Log,
    /// Compares two runs or batches on the Diff screen.
    Diff,
    /// Swaps the two sides of the diff.
    Swap,
    /// Shows or hides the details of scenarios that did not change in the diff.
    Unchanged,
    /// Exports the selected run as an archive, with its secrets masked.
    Export,
    /// Deletes the marked or selected runs, or drops the selected known gap.
    Delete,
    /// Jumps from a row of the timeline to the record of what the agent did.
    OpenDid,
    /// Jumps from a row of the timeline to the telemetry that the agent sent.
    OpenSent,
    /// Jumps from a row of the timeline to the input of Beacon's hook, which is a program that the
    /// agent calls around each step.
    OpenHook,
    /// Jumps from a row of the timeline to what a destination, such as Splunk, received.
    OpenForwarded,

    // The dashboard itself.
    /// Opens the command palette.
    Palette,
    /// Lists the keys.
    Help,
    /// Opens the Settings dialog.
    Choose,
    /// Opens the config file in the user's editor.
    EditConfig,
    /// Switches to the next theme.
    Theme,
    /// Turns mouse support on or off.
    Mouse,
    /// Gives the focused pane the whole screen, or undoes that.
    Zoom,
    /// Quits, asking first if a run is in progress.
    Quit,
    /// Cancels any runs, cleans up and quits without asking. A second one quits at once.
    Interrupt,
    /// Suspends the process, as Ctrl-Z does in a shell.
    Suspend,
    /// Redraws the whole terminal.
    Repaint,
}
