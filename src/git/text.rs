//! Hunks and three-way merges of single files, in any encoding. No I/O.

use similar::{Algorithm, DiffOp, DiffTag, TextMerge, capture_diff_slices, group_diff_ops};

use super::disk::{Blob, LINK};
use crate::protocol::{Hunk, LineKind};

const CONTEXT_LINES: usize = 3;
const CURRENT: &str = "the project now";

/// Two versions of a file. Its hunks depend on nothing else, so a pick means what was shown.
pub struct Versions<'a> {
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
    groups: Vec<Vec<DiffOp>>,
}

impl<'a> Versions<'a> {
    pub fn new(old: Option<&'a Blob>, new: Option<&'a Blob>) -> Self {
        let lines = |blob: Option<&'a Blob>| -> Vec<&[u8]> {
            blob.into_iter()
                .flat_map(|it| it.bytes.split_inclusive(|&byte| byte == b'\n'))
                .collect()
        };
        let (old, new) = (lines(old), lines(new));
        let operations = capture_diff_slices(Algorithm::Myers, &old, &new);
        Self { old, new, groups: group_diff_ops(operations, CONTEXT_LINES) }
    }

    pub fn len(&self) -> usize {
        self.groups.len()
    }

    pub fn hunks(&self) -> Vec<Hunk> {
        self.groups.iter().map(|group| self.hunk(group)).collect()
    }

    pub fn line_ends(&self) -> Option<String> {
        let style = |lines: &[&[u8]]| {
            let ended = || lines.iter().filter(|line| line.ends_with(b"\n"));
            match ended().filter(|line| line.ends_with(b"\r\n")).count() {
                0 => ended().next().map(|_| "LF"),
                some => Some(if some == ended().count() { "CRLF" } else { "mixed line ends" }),
            }
        };
        let is_ended = |lines: &[&[u8]]| lines.last().map(|line| line.ends_with(b"\n"));
        match (style(&self.old).zip(style(&self.new)), is_ended(&self.old).zip(is_ended(&self.new)))
        {
            (Some((old, new)), _) if old != new => Some(format!("{old} → {new}")),
            (_, Some((true, false))) => Some("drops the final newline".into()),
            (_, Some((false, true))) => Some("adds a final newline".into()),
            _ => None,
        }
    }

    fn hunk(&self, group: &[DiffOp]) -> Hunk {
        let mut lines = Vec::new();
        let mut add = |kind, texts: &[&[u8]]| {
            let text =
                |line| String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']).to_owned();
            lines.extend(texts.iter().map(|line| (kind, text(line))));
        };
        for operation in group {
            let (tag, old, new) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                add(LineKind::Context, &self.old[old]);
            } else {
                add(LineKind::Removed, &self.old[old]);
                add(LineKind::Added, &self.new[new]);
            }
        }
        let starts = group.first().map(|it| (it.old_range().start, it.new_range().start));
        let (old, new) = starts.unwrap_or_default();
        Hunk { old_start: old as u32 + 1, new_start: new as u32 + 1, lines }
    }

    /// The old version with only these hunks made.
    pub fn with_only(&self, picked: &[usize]) -> Vec<u8> {
        let (mut lines, mut next) = (Vec::<&[u8]>::new(), 0);
        for (_, group) in self.groups.iter().enumerate().filter(|(at, _)| picked.contains(at)) {
            let start = group.first().map_or(next, |first| first.old_range().start);
            lines.extend(&self.old[next..start]);
            lines.extend(group.iter().flat_map(|operation| &self.new[operation.new_range()]));
            next = start + group.iter().map(|it| it.old_range().len()).sum::<usize>();
        }
        lines.extend(&self.old[next..]);
        lines.concat()
    }
}

pub struct Merged {
    /// After a conflict: the text with markers, or the incoming side where there can be none.
    pub blob: Option<Blob>,
    pub conflict: bool,
}

/// Makes the change from `base` to `incoming` in `current`. `None` is a file that is not there.
pub fn merge(base: Option<&Blob>, current: Option<&Blob>, incoming: Option<&Blob>) -> Merged {
    let (blob, conflict) = match (current, incoming) {
        _ if current == base => (incoming.cloned(), false),
        _ if current == incoming || base == incoming => (current.cloned(), false),
        (Some(current), Some(incoming)) if current.mode != LINK && incoming.mode != LINK => {
            let mode_kept = base.is_some_and(|base| base.mode == incoming.mode);
            let mode = if mode_kept { current.mode } else { incoming.mode };
            let old = base.map_or(&[][..], |base| &base.bytes);
            let (bytes, conflict) = merge_bytes(old, &current.bytes, &incoming.bytes);
            (Some(Blob { mode, bytes, permissions: None }), conflict)
        }
        _ => (incoming.cloned(), true),
    };
    let kept = current.and_then(|current| current.permissions);
    let blob = blob.map(|blob| Blob { permissions: kept.or(blob.permissions), ..blob });
    Merged { blob, conflict }
}

/// Whether it holds the markers that [`merge`] leaves.
pub fn has_markers(blob: &Blob) -> bool {
    let marker = format!("<<<<<<< {CURRENT}");
    blob.bytes.split(|&byte| byte == b'\n').any(|line| line.starts_with(marker.as_bytes()))
}

fn merge_bytes(base: &[u8], current: &[u8], incoming: &[u8]) -> (Vec<u8>, bool) {
    if current == base || current == incoming {
        return (incoming.to_vec(), false);
    }
    if incoming == base {
        return (current.to_vec(), false);
    }
    if [base, current, incoming].iter().any(|bytes| bytes.contains(&0)) {
        return (incoming.to_vec(), true);
    }
    // A character for each byte, so that every encoding comes back as it was.
    let [base, current, incoming] = [base, current, incoming]
        .map(|bytes| bytes.iter().copied().map(char::from).collect::<String>());
    let mut merged = TextMerge::from_lines(base.as_str(), current.as_str(), incoming.as_str());
    merged.labels("start", CURRENT, "your change");
    (merged.to_string().chars().map(|byte| byte as u8).collect(), merged.is_conflicted())
}
