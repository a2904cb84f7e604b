//! Replays the public runs that `benches/evidence/public` has converted, and prints their flags.

use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
struct Run {
    agent: String,
    folder: PathBuf,
    messages: Vec<Arc<Message>>,
    report: String,
    changes: ChangeSet,
    /// Absent where the project could not be had. Then no file is known to be missing.
    files: Option<BTreeMap<PathBuf, Option<String>>>,
}

impl Files for Run {
    fn exists(&self, path: &Path) -> bool {
        match &self.files {
            Some(files) => files.keys().any(|file| file.starts_with(path)),
            None => self.changes.files.iter().any(|file| file.path == path),
        }
    }

    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        self.files.as_ref()?.get(path)?.clone().map(String::into_bytes)
    }

    fn ending_in(&self, end: &Path) -> Option<Vec<PathBuf>> {
        Some(self.files.as_ref()?.keys().filter(|file| file.ends_with(end)).cloned().collect())
    }
}

#[test]
#[ignore = "needs public runs in $OUTRIDER_RUNS; see docs/evidence.md"]
fn public_runs() {
    let Some(folder) = std::env::var_os("OUTRIDER_RUNS") else {
        return println!("Skipped: OUTRIDER_RUNS names no folder of runs.");
    };
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    let mut agents = BTreeMap::<String, [usize; 3]>::new();
    for path in paths {
        let run: Run = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let case = Case {
            digest: &parse(&run.report),
            ending: Ending::Finished,
            inherited: &[],
            messages: &run.messages,
            accepted_messages: 0,
            had_tools: true,
            could_write: true,
            changes: Some(&run.changes),
            folders: std::slice::from_ref(&run.folder),
        };
        let (flags, ..) = check(&case, &run);
        for Flag { kind, detail } in &flags {
            println!("{}\t{}\t{kind}\t{detail}", path.file_stem().unwrap().display(), run.agent);
        }
        let [all, with_files, flagged] = agents.entry(run.agent).or_default();
        *all += 1;
        *with_files += usize::from(run.files.is_some());
        *flagged += usize::from(!flags.is_empty());
    }
    println!("\n| Agent | Runs | With their files | Flagged |\n|---|---|---|---|");
    for (agent, [all, with_files, flagged]) in agents {
        println!("| {agent} | {all} | {with_files} | {flagged} |");
    }
}
