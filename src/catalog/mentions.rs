//! The `@path`s of a Markdown text.

/// Each with the position of its `@`. Those in code are not meant.
pub fn mentions(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut found, mut fence, mut start) = (Vec::new(), None, 0);
    for line in text.split_inclusive('\n') {
        let mark = ["```", "~~~"].into_iter().find(|it| line.trim_start().starts_with(it));
        match (fence, mark) {
            (None, None) => found.extend(in_line(line).map(|(at, name)| (start + at, name))),
            (None, mark) => fence = mark,
            (_, mark) if mark == fence => fence = None,
            _ => {}
        }
        start += line.len();
    }
    found.into_iter()
}

fn in_line(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut is_code = false;
    line.match_indices(['`', '@']).filter_map(move |(at, mark)| {
        is_code ^= mark == "`";
        let before = line[..at].trim_end_matches(['*', '_']);
        let begins = before.chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
        let rest = Some(&line[at + 1..]).filter(|_| mark == "@" && begins && !is_code)?;
        let end =
            rest.char_indices().find(|(at, c)| c.is_whitespace() && !rest[..*at].ends_with('\\'));
        let word = &rest[..end.map_or(rest.len(), |(at, _)| at)];
        let emphasis = Some(&line[before.len()..at]).filter(|it| !it.is_empty());
        let word = emphasis.and_then(|it| word.rsplit_once(it)).map_or(word, |it| it.0);
        Some((at, word)).filter(|_| !word.is_empty())
    })
}
