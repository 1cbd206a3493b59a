//! The places in which keys apply, and the things that they ask for.

/// Where a key applies. Several scopes are in force at once, and the innermost wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum KeyScope {
    Doctor,
    Scenarios,
    Progress,
    Events,
    Verdict,
    #[strum(serialize = "Run screen")]
    Run,
    #[strum(serialize = "Selected run")]
    Selected,
    History,
    Diff,
    Matrix,
    Rules,
    Explore,
    Gaps,
    Log,
    Event,
    Timeline,
    Question,
    /// Enter does not answer it, so that pressing Enter twice cannot.
    #[strum(serialize = "Question about money or deleting")]
    GraveQuestion,
    Message,
    #[strum(serialize = "A running fix")]
    Repair,
    #[strum(serialize = "Settings")]
    Choices,
    #[strum(serialize = "A typed answer")]
    Prompt,
    Palette,
    #[strum(serialize = "Filter or search")]
    Field,
    #[strum(serialize = "Lists and text")]
    Moving,
    #[strum(serialize = "Your change")]
    Work,
    Anywhere,
    #[strum(serialize = "Even in dialogs")]
    Always,
}

/// A move in a list or a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorMotion {
    /// To the item with this index, as by a click.
    To(usize),
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

/// What a key or the palette asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAction {
    Move(CursorMotion),
    Left,
    Right,
    /// The main thing to do with what is selected.
    Enter,
    Back,
    Mark,
    Filter,
    Copy,
    Next,
    Previous,
    NextMatch,
    PreviousMatch,
    ShowRun,
    ShowHistory,
    ShowDiff,
    ShowMatrix,
    ShowRules,
    ShowExplore,
    ShowGaps,
    Palette,
    BuildAndRun,
    Watch,
    RunChanged,
    Coverage,
    Compare,
    Bisect,
    DropFixed,
    DraftGap,
    NewScenario,
    DraftScenario,
    Expect,
    CopyMarkdown,
    SaveMarkdown,
    Export,
    EditConfig,
    Mouse,
    OverTime,
    Zoom,
    Help,
    Choose,
    Theme,
    Fix,
    Examine,
    RunAll,
    RunFailed,
    RunAgain,
    RepeatMore,
    RepeatLess,
    Cancel,
    CancelAll,
    Edit,
    Preview,
    OpenLast,
    SessionBack,
    SessionForward,
    WholeBatch,
    MarkBatch,
    Verify,
    Mutate,
    Replay,
    Timeline,
    Log,
    Diff,
    Swap,
    Unchanged,
    Outcomes,
    Delete,
    OpenDid,
    OpenSent,
    OpenHook,
    OpenForwarded,
    Quit,
    Interrupt,
    Suspend,
    Repaint,
}
