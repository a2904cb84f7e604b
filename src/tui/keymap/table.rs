//! Every action, with its name, scope, default keys and help.
//!
//! The name is the action's key in `[keys]`. One that starts with `/` is also a slash command, and
//! the words after it show its arguments.

use super::Scope;

pub struct Row {
    pub usage: &'static str,
    pub scope: Scope,
    pub keys: &'static [&'static str],
    pub help: &'static str,
}

macro_rules! actions {
    ($($variant:ident, $usage:literal, $scope:ident, [$($key:literal),*], $help:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Action { $($variant,)* }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        /// In the order of [`Action`].
        pub const ROWS: &[Row] =
            &[$(Row { usage: $usage, scope: Scope::$scope, keys: &[$($key),*], help: $help },)*];
    };
}

actions! {
    Send, "send", Composer, ["enter"], "send; steers a turn that is running";
    NewLine, "new-line", Composer, ["ctrl+j", "shift+enter", "alt+enter"], "start a new line";
    Interrupt, "/interrupt", Composer, ["esc"], "interrupt the parent; its subagents go on";
    Older, "history-older", Composer, ["up"], "the previous prompt";
    Newer, "history-newer", Composer, ["down"], "the next prompt";
    History, "/history", Composer, ["ctrl+r"], "search earlier prompts";
    Editor, "/editor", Composer, ["ctrl+g"], "write the prompt in $VISUAL or $EDITOR";
    ReadBack, "read-back", Composer, ["pageup"], "scroll the conversation up";
    ReadOn, "read-on", Composer, ["pagedown"], "scroll the conversation down";

    Launch, "/launch [TYPE PROMPT]", Global, ["ctrl+t"], "launch a subagent";
    LaunchInBackground, "/bg TYPE PROMPT", Global, [], "launch a subagent in the background";
    Pipeline, "/pipeline NAME INPUT", Global, [], "run a team of subagents, step by step";
    Retry, "/retry [NOTE]", Global, [], "take a halted pipeline on from the step that failed";
    Inbox, "/inbox", Global, ["ctrl+o"], "see what needs you";
    Roster, "/agents", Global, ["ctrl+l"], "list every subagent, to filter, cancel or accept";
    Palette, "palette", Global, ["ctrl+p"], "find a command";
    NextPane, "next-pane", Global, ["tab"], "go to the next pane";
    Jump, "/focus ID", Global, [], "go to an agent's pane (also alt+1…9)";
    Mode, "/mode [MODE]", Global, ["shift+tab"], "change the permission mode";
    Policy, "/policy [POLICY]", Global, [], "choose which results wait for your review";
    Model, "/model [PROVIDER/MODEL]", Global, [], "choose the parent's model";
    Effort, "/effort [LEVEL]", Global, [], "choose how hard the parent and new subagents reason";
    Connect, "/connect", Global, [], "add a provider's key or a local server";
    Limit, "/limit [cost|agents|parallel N]", Global, [], "change a limit of this session";
    Permissions, "/permissions", Global, [], "list and remove permission rules";
    AddFolder, "/add-dir FOLDER", Global, [], "let agents work in another folder too";
    Commit, "/commit [MESSAGE]", Global, [], "pick files and commit them, with a drafted message";
    Init, "/init [WISHES]", Global, [], "have the parent write the project's AGENTS.md";
    Context, "/context [ID]", Global, [], "see what fills the context window";
    Timeline, "/timeline", Global, [], "see where the time went";
    Cost, "/cost", Global, [], "see what each agent and model has cost";
    Rewind, "/rewind [N|undo]", Global, [], "go back to before a message (also esc twice)";
    Compact, "/compact [ID]", Global, [], "sum up the conversation to free its context";
    Skill, "/skill NAME [ARGUMENTS]", Global, [], "run a skill, also one that is named like a command";
    Mcp, "/mcp", Global, [], "see each MCP server's state, and try failed ones again";
    Memory, "/memory", Global, [], "list and delete the project's memory";
    Theme, "/theme [NAME]", Global, [], "choose a theme";
    Mouse, "/mouse", Global, [], "switch the mouse on or off";
    New, "/new", Global, [], "start a new session, with the same model and mode (also /clear)";
    Resume, "/resume [SESSION]", Global, [], "open a saved session";
    Export, "/export [FILE]", Global, [], "save the session as Markdown";
    Reload, "/reload", Global, [], "read settings and keys again";
    Help, "/help", Global, ["?", "f1"], "show keys and commands";
    Back, "back", Global, ["esc"], "go back, towards the composer";
    Clear, "clear", Global, ["ctrl+c"], "clear what is typed, then quit";
    Suspend, "/suspend", Global, ["ctrl+z"], "suspend to the shell";
    Detach, "/detach", Global, [], "leave, and keep the agents running";
    Quit, "/quit", Global, [], "quit";

    Message, "/continue ID MESSAGE", Agent, ["m"], "message or continue a subagent";
    Cancel, "/cancel ID|all", Agent, ["x"], "cancel a subagent and its own subagents";
    WrapUp, "/wrap-up ID", Agent, ["w"], "have a subagent stop and sum up";
    Background, "/background ID", Agent, ["b"], "move a subagent to the background";
    Review, "/review [ID]", Agent, ["r"], "review a result";
    CarryOn, "/carry-on [ID|all] [MODEL]", Agent, ["R"], "resume a paused or interrupted agent";
    Pin, "/pin ID", Agent, ["p"], "keep a pane on screen, or let it go";
    Dismiss, "/dismiss ID|done", Agent, ["d"], "close a pane; on a writer at work, show its diff";

    Check, "/check [ID]", Checks, ["t"], "run the checks on a result, or on your files";
    SkipChecks, "/skip-checks [ID]", Checks, ["S"], "go on without the checks that are under way";
    CancelChecks, "/cancel-checks [ID]", Checks, ["X"], "stop the checks; the result stays held";
    Compare, "/compare ID", Checks, ["v"], "compare the attempts at one brief";
    SecondOpinion, "/second-opinion ID", Checks, ["V"], "send a reviewer into a held result's files";
    Try, "/try ID", Checks, ["O"], "open the port of a subagent's server";

    StopProcess, "/stop [PROCESS]", Process, ["x"], "stop a process";
    OpenPort, "/open [PROCESS] [PORT]", Process, ["o"], "open a process's port, and copy its address";
    CopyOutput, "process-copy", Process, ["y"], "copy its output";
    DismissProcess, "process-dismiss", Process, ["d"], "close its pane; /focus brings it back";

    Zoom, "/zoom ID", Pane, ["enter"], "fill the screen with a pane";
    PreviousPane, "previous-pane", Pane, ["shift+tab"], "go to the previous pane";
    Narrower, "/narrower", Pane, ["<"], "give the conversation less room";
    Wider, "/wider", Pane, [">"], "give the conversation more room";

    Up, "up", Scroll, ["k", "up"], "up";
    Down, "down", Scroll, ["j", "down"], "down";
    Left, "left", Scroll, ["h", "left"], "left";
    Right, "right", Scroll, ["l", "right"], "right";
    PageUp, "page-up", Scroll, ["pageup", "ctrl+u"], "a page up";
    PageDown, "page-down", Scroll, ["pagedown", "ctrl+d"], "a page down";
    Top, "top", Scroll, ["g", "home"], "to the start";
    Bottom, "bottom", Scroll, ["G", "end"], "to the end";

    Search, "/search [TEXT]", Transcript, ["/"], "search the transcript";
    SearchNext, "search-next", Transcript, ["n"], "the next match";
    SearchPrevious, "search-previous", Transcript, ["N"], "the previous match";
    PreviousBlock, "previous-block", Transcript, ["K", "["], "choose the previous message or call";
    NextBlock, "next-block", Transcript, ["J", "]"], "choose the next message or call";
    Expand, "expand", Transcript, ["space"], "expand or fold the chosen call";
    ExpandAll, "expand-all", Transcript, ["e"], "expand or fold every call";
    Copy, "/copy", Transcript, ["y"], "copy the chosen or last message";
    CopyCode, "/copy-code", Transcript, ["Y"], "copy that message's code blocks in turn";
    OpenFile, "open-file", Transcript, ["o"], "open the file that it cites or read";

    Accept, "/accept ID", Review, ["a"], "accept a result";
    EditAccept, "/edit-accept ID", Review, ["e"], "edit the digest, then accept";
    AcceptBranch, "/accept-branch ID [NAME]", Review, ["B"], "commit a result on a new branch instead";
    SendBack, "/send-back ID [NOTE]", Review, ["s"], "send a result back with a note";
    Reject, "/reject ID [REASON]", Review, ["x"], "reject a result";
    AcceptClean, "/accept-clean", Review, ["A"], "accept every clean result that changes no files";
    Undo, "/undo ID", Review, ["u"], "take back an accepted result's changes";
    Diff, "/diff [ID]", Review, ["d"], "show a subagent's diff, or what this turn has changed";
    DiffRange, "diff-range", Review, ["w"], "switch between the whole diff and its latest part";
    Pick, "pick", Review, ["space"], "pick a file or hunk";
    Comment, "comment", Review, ["c"], "comment on a line";
    Shell, "/shell ID", Review, ["o"], "open a shell in a result's worktree";
    OpenCitation, "open-citation", Review, ["enter"], "open a citation or a check's output";
    NextHunk, "next-hunk", Review, ["J", "]"], "go to the next hunk";
    PreviousHunk, "previous-hunk", Review, ["K", "["], "go to the previous hunk";
    CopyDigest, "copy-digest", Review, ["y"], "copy the digest";

    Show, "roster-show", Roster, ["enter"], "show its transcript";
    Mark, "roster-mark", Roster, ["space"], "select, or unselect";
    MarkAll, "roster-mark-all", Roster, ["*"], "select all that are listed";
    AcceptMarked, "roster-accept", Roster, ["a"], "accept the selected results, checked as one";
    Filter, "roster-filter", Roster, ["/"], "filter the list";

    Open, "inbox-open", Inbox, ["enter"], "answer, or resume";
    Approve, "approve", Inbox, ["y"], "approve once";
    ApproveSession, "approve-session", Inbox, ["s"], "approve for this session";
    ApproveProject, "approve-project", Inbox, ["p"], "approve always in this project";
    EditRule, "edit-rule", Inbox, ["e"], "edit the rule, then approve it";
    Deny, "deny", Inbox, ["n"], "deny";
    DenyWithReason, "deny-with-reason", Inbox, ["r"], "deny, and say why";
    ResumeAll, "inbox-resume-all", Inbox, ["A"], "resume every agent that has stopped";
    OtherModel, "inbox-model", Inbox, ["m"], "resume on another model";

    RewindGo, "rewind-go", Rewind, ["enter"], "rewind";
    RewindTick, "rewind-tick", Rewind, ["space"], "take this file back, or leave it";
    RewindDiff, "rewind-diff", Rewind, ["d"], "show what would change in it";

    CommitPick, "commit-pick", Commit, ["space"], "take this file, its staged part, or nothing of it";
    CommitPickAll, "commit-pick-all", Commit, ["*"], "take all files, or none";
    CommitDiff, "commit-diff", Commit, ["d"], "show this file's diff";
    CommitDiffAll, "commit-diff-all", Commit, ["D"], "show all that would be committed";
    Redraft, "commit-redraft", Commit, ["r"], "have the message drafted anew";

    Confirm, "confirm", Form, ["enter"], "choose";
    FormNewLine, "form-new-line", Form, ["ctrl+j", "shift+enter", "alt+enter"], "start a new line";
    NextItem, "next-item", Form, ["down", "ctrl+n"], "the next item";
    PreviousItem, "previous-item", Form, ["up", "ctrl+p"], "the previous item";
    NextField, "next-field", Form, ["tab"], "the next field";
    PreviousField, "previous-field", Form, ["shift+tab"], "the previous field";

    LineStart, "beginning-of-line", Text, ["ctrl+a"], "to the start of the line";
    LineEnd, "end-of-line", Text, ["ctrl+e"], "to the end of the line";
    CharacterBack, "backward-char", Text, ["ctrl+b"], "a character back";
    CharacterOn, "forward-char", Text, ["ctrl+f"], "a character on";
    WordBack, "backward-word", Text, ["alt+b", "ctrl+left"], "a word back";
    WordOn, "forward-word", Text, ["alt+f", "ctrl+right"], "a word on";
    DeleteBack, "backward-delete-char", Text, ["ctrl+h"], "delete the character before the cursor";
    DeleteOn, "delete-char", Text, ["ctrl+d"], "delete the character at the cursor";
    KillWord, "backward-kill-word", Text, ["ctrl+w", "alt+backspace"], "cut the word before the cursor";
    KillWordOn, "kill-word", Text, ["alt+d", "ctrl+delete"], "cut the word after the cursor";
    KillStart, "backward-kill-line", Text, ["ctrl+u"], "cut to the start of the line";
    KillEnd, "kill-line", Text, ["ctrl+k"], "cut to the end of the line";
    Yank, "yank", Text, ["ctrl+y"], "put back what was cut";
    UndoTyping, "undo-typing", Text, ["ctrl+_", "ctrl+/", "ctrl+7"], "undo";
    RedoTyping, "redo-typing", Text, ["ctrl+^", "ctrl+6"], "redo";
}

/// Those that release 1 lacked. They give way to a user's own command of the same name, and to the
/// keys that a user has bound, so that neither stops working with an upgrade.
pub const LATER: &[Action] = {
    use Action::*;
    &[
        Effort,
        Permissions,
        AddFolder,
        Commit,
        Init,
        Context,
        Rewind,
        Check,
        SkipChecks,
        CancelChecks,
        Compare,
        SecondOpinion,
        Try,
        StopProcess,
        OpenPort,
        CopyOutput,
        DismissProcess,
        AcceptBranch,
        DiffRange,
        EditRule,
        RewindGo,
        RewindTick,
        RewindDiff,
        CommitPick,
        CommitPickAll,
        CommitDiff,
        CommitDiffAll,
        Redraft,
    ]
};
