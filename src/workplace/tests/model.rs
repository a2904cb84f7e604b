//! Eight writers and a user, against a model in which a file is a row of slots.

use fastrand::Rng;

use super::*;
use crate::protocol::PickedFile;

const NAMES: [&str; 4] = ["a.txt", "with space/b.txt", "été/crlf.txt", "untracked.txt"];
const SLOTS: usize = 6;
const WRITERS: usize = 8;

/// A slot is one line, with enough fixed lines around it to be a hunk of its own.
type Slots = [[u32; SLOTS]; NAMES.len()];
/// A file, a slot in it, and its value before and after.
type Change = (usize, usize, u32, u32);

fn text(slots: &Slots, file: usize) -> String {
    let end = if NAMES[file].contains("crlf") { "\r\n" } else { "\n" };
    let slot = |(slot, value): (usize, &u32)| {
        let fixed: String = (0..7).map(|line| format!("fixed {file} {slot} {line}{end}")).collect();
        format!("slot {slot} = {value}{end}{fixed}")
    };
    slots[file].iter().enumerate().map(slot).collect()
}

fn edit(rng: &mut Rng, slots: &mut Slots, root: &Path) {
    let file = rng.usize(..NAMES.len());
    slots[file][rng.usize(..SLOTS)] = rng.u32(1..);
    // As an editor saves, so that no snapshot sees half a file.
    write(root, ".git/saving", &text(slots, file));
    fs::rename(root.join(".git/saving"), root.join(NAMES[file])).unwrap();
}

fn read(root: &Path) -> Slots {
    NAMES.map(|name| {
        let text = fs::read_to_string(root.join(name)).unwrap();
        let values = text.lines().filter_map(|line| line.split_once(" = ")?.1.parse().ok());
        values.collect::<Vec<_>>().try_into().unwrap()
    })
}

/// What really changed, or `None` for a conflict.
fn predict(slots: &mut Slots, changes: &[Change]) -> Option<Vec<Change>> {
    if changes.iter().any(|&(file, slot, old, new)| ![old, new].contains(&slots[file][slot])) {
        return None;
    }
    let made: Vec<_> = changes.iter().copied().filter(|it| slots[it.0][it.1] == it.2).collect();
    made.iter().for_each(|&(file, slot, _, new)| slots[file][slot] = new);
    Some(made)
}

fn writer(places: &Workplaces, mut rng: Rng) -> (ChangeSet, Vec<Change>) {
    let (worktree, root) = places.writer();
    let (start, mut end) = (read(&root), read(&root));
    (0..rng.usize(1..5)).for_each(|_| edit(&mut rng, &mut end, &root));
    let slots = (0..NAMES.len()).flat_map(|file| (0..SLOTS).map(move |slot| (file, slot)));
    let changes = slots.map(|(file, slot)| (file, slot, start[file][slot], end[file][slot]));
    (places.changes(worktree), changes.filter(|it| it.2 != it.3).collect())
}

fn pick_some(rng: &mut Rng, changes: &mut Vec<Change>) -> Pick {
    let mut pick: Pick = Vec::new();
    let mut hunks = [0; NAMES.len()];
    changes.retain(|&(file, ..)| {
        let (taken, path) = (rng.bool(), PathBuf::from(NAMES[file]));
        if pick.last().is_none_or(|last| last.path != path) {
            pick.push(PickedFile { left_out: Vec::new(), path, hunks: Some(Vec::new()) });
        }
        pick.last_mut().unwrap().hunks.as_mut().unwrap().extend(taken.then_some(hunks[file]));
        hunks[file] += 1;
        taken
    });
    pick
}

#[test]
fn any_mix_of_verdicts_leaves_the_tree_that_the_model_predicts() {
    let (mut merges, mut conflicts) = (0, 0);
    for seed in 0..12 {
        let (mut rng, mut slots) = (Rng::with_seed(seed), Slots::default());
        let texts = [0, 1, 2, 3].map(|file| text(&slots, file));
        let project = Project::new(&[0, 1, 2].map(|file| (NAMES[file], texts[file].as_str())));
        write(&project.root, NAMES[3], &texts[3]);
        edit(&mut rng, &mut slots, &project.root);
        let (places, git_before) = (project.places(), files(&project.root.join(".git")));
        let mut held: Vec<_> = std::thread::scope(|scope| {
            let writers = [(); WRITERS].map(|()| {
                let (places, rng) = (&places, rng.fork());
                scope.spawn(move || writer(places, rng))
            });
            writers.map(|writer| {
                edit(&mut rng, &mut slots, &project.root);
                writer.join().unwrap()
            })
        })
        .into();
        let mut accepted: Vec<(AgentId, Vec<Change>)> = Vec::new();
        while !held.is_empty() {
            match rng.usize(..8) {
                0 => edit(&mut rng, &mut slots, &project.root),
                1 => drop(held.pop()),
                2 | 3 if !accepted.is_empty() => {
                    let (accept, made) = accepted.swap_remove(rng.usize(..accepted.len()));
                    let back: Vec<_> = made.iter().map(|it| (it.0, it.1, it.3, it.2)).collect();
                    let undone = places.undo(accept);
                    assert_eq!(undone.is_ok(), predict(&mut slots, &back).is_some(), "seed {seed}");
                }
                _ => {
                    let (changes, mut wanted) = held.swap_remove(rng.usize(..held.len()));
                    let pick = rng.bool().then(|| pick_some(&mut rng, &mut wanted));
                    let applied = places.accept(&changes, pick.as_ref());
                    match predict(&mut slots, &wanted) {
                        Some(made) => (accepted.push((applied.unwrap(), made)), merges += 1),
                        None => (drop(conflict(applied)), conflicts += 1),
                    };
                }
            }
            let expected = [0, 1, 2, 3]
                .map(|file| (NAMES[file].into(), (blob::PLAIN, text(&slots, file).into())));
            assert_eq!(files(&project.root), expected.into(), "seed {seed}");
        }
        assert_eq!(files(&project.root.join(".git")), git_before);
    }
    assert!(merges > 20 && conflicts > 5, "{merges} merges and {conflicts} conflicts");
}
