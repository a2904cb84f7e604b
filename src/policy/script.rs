//! Takes a shell command apart into the simple commands that it would run.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// The kernel takes no longer argument, so nothing longer can run.
const LONGEST: usize = 128 * 1024;
/// How deep commands, expansions and the like may lie within one another.
const DEEPEST: usize = 100;
/// The parser takes quadratic time over some text, so a command past this size has a time limit.
const ALWAYS_PARSED: usize = 2048;
const PARSE_TIME: Duration = Duration::from_millis(500);
/// Syntax that the parser nests where the shell only goes on, as in `a && b && c`.
const CHAINS: &str = "list pipeline redirected_statement binary_expression";
/// How many words of a command are compared when it is not known where it starts.
const LOOSE_WORDS: usize = 32;

/// Syntax that neither runs nor changes anything by itself.
const INERT: &str = "program list pipeline subshell compound_statement negated_command \
    redirected_statement if_statement elif_clause else_clause while_statement do_group comment \
    command_name word number string string_content raw_string concatenation simple_expansion \
    variable_name special_variable_name command_substitution process_substitution file_descriptor \
    herestring_redirect heredoc_start heredoc_body heredoc_content heredoc_end";

/// Programs whose arguments are, or hold, another command.
const WRAPPERS: &str = "sudo doas env command builtin exec eval time timeout nice ionice nohup \
    setsid stdbuf xargs find watch parallel flock sh bash zsh dash busybox npx trap coproc";

#[derive(Default)]
pub(super) struct Script {
    pub text: String,
    /// Each simple command's words as written, its leading assignments included.
    pub parts: Vec<Vec<String>>,
    /// The files that it redirects into, and from.
    pub outputs: Vec<String>,
    pub inputs: Vec<String>,
    /// The shell might not read it as the parser did.
    pub unparsed: bool,
    /// It does something that its parts do not show, such as a loop's assignment.
    pub intricate: bool,
    /// The limit that it is past. Nothing else is then known of it.
    pub excess: Option<String>,
    readings: OnceCell<Vec<String>>,
}

impl Script {
    pub fn parse(command: &str) -> Self {
        let mut script = Self { text: command.trim().to_owned(), ..Self::default() };
        if command.len() > LONGEST {
            return Self::past(format!("is longer than {} KiB", LONGEST / 1024));
        }
        let Some(tree) = syntax_tree(command) else {
            return Self::past("is too tangled to be checked in half a second".to_owned());
        };
        // The parser takes these for spaces, and the shell does not.
        let is_odd = |c: char| (c.is_control() || c.is_whitespace()) && !" \t\n".contains(c);
        let joins_words =
            command.match_indices("\\\n").any(|(at, _)| !command[..at].ends_with(' '));
        script.unparsed = tree.root_node().has_error() || command.contains(is_odd) || joins_words;
        let mut pending = vec![(tree.root_node(), 0)];
        while let Some((node, depth)) = pending.pop() {
            if depth > DEEPEST {
                return Self::past(format!("is nested more than {DEEPEST} levels deep"));
            }
            let children: Vec<Node> = node.named_children(&mut node.walk()).collect();
            script.visit(node, &children, command);
            let depth = depth + usize::from(!is_listed(CHAINS, node.kind()));
            pending.extend(children.into_iter().rev().map(|child| (child, depth)));
        }
        script
    }

    fn past(limit: String) -> Self {
        Self { excess: Some(limit), unparsed: true, ..Self::default() }
    }

    fn visit(&mut self, node: Node, children: &[Node], source: &str) {
        let text_of = |node: &Node| source.get(node.byte_range()).unwrap_or_default();
        let text = text_of(&node);
        let assigns = children.iter().any(|it| it.kind() == "variable_assignment");
        self.intricate |= assigns && !node.kind().ends_with("command");
        let substitutes = |text: &str| text.contains('`') || text.contains("$(");
        match node.kind() {
            "command" => {
                let words = children.iter().filter(|it| !it.kind().ends_with("_redirect"));
                self.parts.push(words.map(|word| text_of(word).to_owned()).collect());
                // A new line between two words means that the parser has joined two commands.
                let mut gaps = children.windows(2).map(|it| it[0].end_byte()..it[1].start_byte());
                let breaks = |gap: &str| gap.replace("\\\n", "").contains('\n');
                self.unparsed |= gaps.any(|gap| source.get(gap).is_none_or(breaks));
            }
            "declaration_command" | "unset_command" | "test_command" => {
                self.parts.push(text.split_whitespace().map(str::to_owned).collect());
            }
            "variable_assignment" => {}
            "file_redirect" => {
                let mut cursor = node.walk();
                let mut words = node.children_by_field_name("destination", &mut cursor);
                let Some(first) = words.next() else { return };
                // The parser files a command's later arguments under its redirection.
                self.unparsed |= words.next().is_some();
                let operator = source.get(node.start_byte()..first.start_byte()).unwrap_or(">");
                let file = unquote(text_of(&first));
                let is_copy = operator.trim_end().ends_with('&') && file.parse::<u8>().is_ok();
                if !is_copy && !["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&&*file) {
                    // Bash itself opens a connection for `/dev/tcp/…`.
                    self.intricate |= file.starts_with("/dev/") || file.contains(['$', '`']);
                    if operator.contains('>') { &mut self.outputs } else { &mut self.inputs }
                        .push(file);
                }
            }
            "heredoc_redirect" => {
                let start = children.iter().find(|it| it.kind() == "heredoc_start");
                let is_quoted = start.is_some_and(|it| text_of(it).contains(['\'', '"', '\\']));
                self.unparsed |= !is_quoted && (substitutes(text) || text.contains("${"));
                self.unparsed |= node.child_by_field_name("argument").is_some();
            }
            "expansion" => {
                let name = text.trim_start().trim_start_matches("${").trim_end_matches('}');
                self.intricate |= !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                self.unparsed |= substitutes(text);
            }
            "word" => self.unparsed |= substitutes(text) || text.contains('\n'),
            "string_content" => {
                self.unparsed |=
                    substitutes(&text.replace("\\\\", "").replace("\\`", "").replace("\\$", ""))
            }
            "comment" => {
                let before = source.get(..node.start_byte()).unwrap_or_default();
                self.unparsed |=
                    before.ends_with(|c| !" \t\n;".contains(c)) || before.ends_with("\\ ");
            }
            "command_substitution" if text.starts_with('`') => {
                self.unparsed |= text.contains(['\\', '#']) || text.matches('`').count() > 2;
            }
            kind => self.intricate |= !is_listed(INERT, kind),
        }
    }

    /// Whether it may run a command that none of its readings shows, as `$EDITOR a` does.
    pub fn is_opaque(&self) -> bool {
        let is_computed = |word: &String| word.contains(['$', '`']);
        let hides = |words: &Vec<String>| {
            words.iter().find(|word| !word.contains('=')).is_some_and(|program| {
                is_computed(program)
                    || program.contains(['*', '?', '{'])
                    || is_listed(WRAPPERS, base_name(program)) && words.iter().any(is_computed)
            })
        };
        self.unparsed || self.parts.iter().any(hides)
    }

    /// The words that might name files.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let words = self.parts.iter().flat_map(|words| words.iter().skip(1));
        let words = words.chain(&self.inputs).map(|word| word.trim_matches(['"', '\'']));
        words.filter(|word| !word.is_empty() && !word.starts_with('-') && word.len() < 1024)
    }

    /// Every command that it might be taken to run, for rules that forbid.
    pub fn readings(&self) -> &[String] {
        self.readings.get_or_init(|| {
            let mut readings = vec![self.text.clone()];
            // As a set, since a part holds the text of all the parts within it.
            let mut pieces = BTreeSet::new();
            for part in &self.parts {
                let words = part.iter().map(|word| unquote(word));
                let words: Vec<_> = words.skip_while(|word| word.contains('=')).collect();
                readings.extend([part.join(" "), words.join(" "), plainly(&words)]);
                if words.first().is_some_and(|program| is_listed(WRAPPERS, base_name(program))) {
                    pieces.extend(loose_pieces(&words.join(" ")));
                }
            }
            if self.unparsed {
                pieces.extend(loose_pieces(&self.text));
            }
            readings.extend(pieces.iter().flat_map(|piece| loose_readings(piece)));
            readings
        })
    }
}

/// `None` if it takes too long.
fn syntax_tree(command: &str) -> Option<Tree> {
    let (mut parser, started) = (Parser::new(), Instant::now());
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let is_late = || command.len() > ALWAYS_PARSED && started.elapsed() > PARSE_TIME;
    // It reports no progress while it only scans, but it does ask for more text.
    let mut read = |at: usize, _| {
        let rest = command.as_bytes().get(at..).filter(|_| !is_late()).unwrap_or_default();
        &rest[..rest.len().min(ALWAYS_PARSED)]
    };
    let mut progress =
        |_: &ParseState| if is_late() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(&mut read, None, Some(options)).filter(|_| !is_late())
}

pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.contains(word) && list.split_whitespace().any(|listed| listed == word)
}

pub(super) fn unquote(word: &str) -> String {
    word.replace("\\\n", "").replace("$'", "").replace(['"', '\'', '\\'], "")
}

pub(super) fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// `/usr/bin/git -C here push` as `git push`.
fn plainly(words: &[String]) -> String {
    let [program, rest @ ..] = words else { return String::new() };
    let (program, mut rest) = (base_name(program), rest);
    while program == "git" && rest.first().is_some_and(|word| word.starts_with('-')) {
        let has_value = ["-C", "-c", "--git-dir", "--work-tree"].contains(&rest[0].as_str());
        rest = rest.get(1 + usize::from(has_value)..).unwrap_or_default();
    }
    rest.iter().fold(program.to_owned(), |command, word| command + " " + word)
}

/// The text between whatever might end a command.
fn loose_pieces(text: &str) -> Vec<String> {
    unquote(text).split(|c| ";&|()`{}\n".contains(c)).map(str::to_owned).collect()
}

/// A command from each word on.
fn loose_readings(piece: &str) -> Vec<String> {
    let words: Vec<String> = piece.split_whitespace().map(str::to_owned).collect();
    let from = |start: usize| plainly(&words[start..words.len().min(start + LOOSE_WORDS)]);
    (0..words.len()).map(from).collect()
}
