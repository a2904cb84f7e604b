//! A diff as text.

use crate::protocol::*;

pub fn unified_diff(files: &[FileDiff]) -> String {
    let mut text = String::new();
    for FileDiff { change, hunks, line_ends } in files {
        let named = |side: &str, path: &std::path::Path| format!("{side}/{}", path.display());
        let (old, new) = match &change.kind {
            ChangeKind::Added => ("/dev/null".to_owned(), named("b", &change.path)),
            ChangeKind::Deleted => (named("a", &change.path), "/dev/null".to_owned()),
            ChangeKind::Modified => (named("a", &change.path), named("b", &change.path)),
            ChangeKind::Renamed { from } => (named("a", from), named("b", &change.path)),
        };
        text += &format!("--- {old}\n+++ {new}\n");
        text.extend(
            change.mode_remark().into_iter().chain(line_ends.clone()).map(|it| format!("{it}\n")),
        );
        text.extend(change.binary.then_some("binary file\n"));
        for Hunk { old_start, new_start, lines } in hunks {
            let range = |start: u32, without| match lines
                .iter()
                .filter(|(kind, _)| *kind != without)
                .count()
            {
                0 => format!("{},0", start - 1),
                length => format!("{start},{length}"),
            };
            text += &format!(
                "@@ -{} +{} @@\n",
                range(*old_start, LineKind::Added),
                range(*new_start, LineKind::Removed)
            );
            for (kind, line) in lines {
                let mark = match kind {
                    LineKind::Context => ' ',
                    LineKind::Added => '+',
                    LineKind::Removed => '-',
                };
                text += &format!("{mark}{line}\n");
            }
        }
    }
    text
}
