//! The files that searches see: all that no ignore file or deny rule hides, outside `.git`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use globset::GlobMatcher;
use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

use super::Call;
use crate::globs;
use crate::policy::Standing;
use crate::protocol::{ToolResult, first_line, listed};
use crate::workplace::{Share, View};

static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)));

/// A tree this small is done before threads would have started.
const WALKED_ALONE: usize = 200;

pub struct Walk {
    pub root: PathBuf,
    pub is_folder: bool,
    view: Arc<View>,
    standing: Arc<Standing>,
    cancel: CancellationToken,
    missed: Mutex<BTreeSet<String>>,
}

impl Walk {
    pub fn new(call: Call<'_>) -> Result<Self, String> {
        let root = call.target()?;
        let (view, cancel) = (Arc::new(call.cx.place.clone()), call.cx.cancel.clone());
        let file = view.on_disk(&root).and_then(|it| it.metadata());
        let is_folder = file.map_err(|error| call.cx.explain("search", &root, &error))?.is_dir();
        let standing = Arc::new(call.cx.standing());
        Ok(Self { root, is_folder, view, standing, cancel, missed: Mutex::default() })
    }

    pub fn name_of<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.view.folder).unwrap_or(path)
    }

    /// Visits every entry below the root, on several threads, until a visitor returns false.
    /// It gets each with its located path, which is not the one on disk in an overlay.
    pub fn visit<V>(&self, visitor: impl Fn() -> V + Sync)
    where
        V: FnMut(&DirEntry, &Path) -> bool + Send,
    {
        let standing = self.standing.clone();
        let walks = self.view.walks(&self.root, move |path| !standing.hides(path));
        walks.into_iter().for_each(|(walk, share)| self.visit_share(walk, &share, &visitor));
    }

    fn visit_share<V>(
        &self,
        mut walk: WalkBuilder,
        share: &Share,
        visitor: &(impl Fn() -> V + Sync),
    ) where
        V: FnMut(&DirEntry, &Path) -> bool + Send,
    {
        let step = |visit: &mut V, entry: Result<DirEntry, ignore::Error>| {
            let entry = entry.map_err(|error| self.miss_folder(error));
            !self.cancel.is_cancelled() && entry.map_or(true, |it| visit(&it, &share.locate(&it)))
        };
        let few: Vec<_> = walk.build().take(WALKED_ALONE).collect();
        if few.len() < WALKED_ALONE {
            let mut visit = visitor();
            few.into_iter().all(|entry| step(&mut visit, entry));
            return;
        }
        walk.threads(*THREADS).build_parallel().run(|| {
            let (mut visit, step) = (visitor(), &step);
            Box::new(move |entry| match step(&mut visit, entry) {
                true => WalkState::Continue,
                false => WalkState::Quit,
            })
        });
    }

    /// Notes that something could not be looked into.
    pub fn miss(&self, path: &Path, cause: impl Display) {
        let mut missed = self.missed.lock().unwrap_or_else(PoisonError::into_inner);
        missed.insert(format!("{} ({cause})", self.name_of(path).display()));
    }

    fn miss_folder(&self, error: ignore::Error) {
        match error {
            ignore::Error::WithDepth { err, .. } => self.miss_folder(*err),
            ignore::Error::WithPath { path, err } => match err.io_error() {
                Some(error) => self.miss(&path, error.kind()),
                None => self.miss(&path, err),
            },
            other => self.miss(&self.root, other),
        }
    }

    /// Adds to a result what it does not cover, so that nobody takes it for the whole.
    pub fn admit_gaps(&self, mut result: ToolResult) -> ToolResult {
        if self.cancel.is_cancelled() {
            self.miss(&self.root, "the work was cancelled");
        }
        let missed = self.missed.lock().unwrap_or_else(PoisonError::into_inner);
        if !missed.is_empty() {
            let (output, missed) = (result.output.trim_end(), listed(missed.iter()));
            result.output = format!("{output}\n[Not searched, or not to the end: {missed}.]");
            result.facts.summary += ", incomplete";
        }
        result
    }
}

pub fn is_file(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_file())
}

/// A glob as models mean it: without a slash it matches a name at any depth.
pub struct Pattern(GlobMatcher);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let pattern = pattern.trim().trim_start_matches("./");
        let full = if pattern.contains('/') { pattern.to_owned() } else { format!("**/{pattern}") };
        let invalid = |cause| format!("`{}` is not a glob: {cause}.", first_line(pattern, 200));
        globs::compile(&full, false).map(Self).map_err(invalid)
    }

    /// Models write it relative to the folder searched, to the working folder, or in full.
    pub fn matches(&self, path: &Path, walk: &Walk) -> bool {
        let below_root = path.strip_prefix(&walk.root).unwrap_or(path);
        self.0.is_match(below_root) || self.0.is_match(walk.name_of(path)) || self.0.is_match(path)
    }
}
