//! Makes a new worktree: an overlay where the project is large, and otherwise a plain copy.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::{MANIFEST, Manifest, Worktree, spare};
use crate::config::{WorktreeSettings, create_private_dir};
use crate::protocol::{Attempts, Place};
use crate::workplace::snapshots::{Head, Repo, Snapshot, Survey};
use crate::workplace::{View, Workplaces, disk, layers, view};

/// What a worktree begins with.
pub(super) struct Start {
    /// Its survey is of the source, whose permissions and ignored files the worktree gets.
    pub snapshot: Snapshot,
    /// Where the user's HEAD stood for it.
    pub users_head: Option<Head>,
}

impl Workplaces {
    /// A worktree in `home` with the files of `tree`, and the ignored ones of `source`.
    pub fn throwaway(
        &self,
        home: &Path,
        tree: &str,
        source: &Place,
        settings: &WorktreeSettings,
    ) -> Result<View> {
        let repo = self.repo()?;
        let start = self.start_at(&repo, source, tree.to_owned(), None)?;
        self.create_worktree(&repo, home, start, source, settings, false)?;
        self.open_view(self.view_of(home))
    }

    /// Returns what the user would expect in it, and is not there. An overlay's folders cannot be
    /// renamed, so it `may_overlay` only for an agent, who can be told to try again.
    pub(super) fn create_worktree(
        &self,
        repo: &Repo,
        home: &Path,
        Start { snapshot: Snapshot { id, left_out, survey }, users_head }: Start,
        source: &Place,
        settings: &WorktreeSettings,
        may_overlay: bool,
    ) -> Result<Vec<PathBuf>> {
        let (from, parent) = (self.tree(source)?, self.worktree(source)?);
        let root = Worktree::root(home);
        if disk::look(&root)?.is_some()
            && home.join(MANIFEST).exists()
            && !Worktree::load(home)?.manifest.unfinished
        {
            // Only a part of it was deleted, and the rest may be worth something.
            fs::rename(&root, home.join(format!("remains-{}", crate::protocol::now())))?;
        }
        Worktree::remove(home)?;
        create_private_dir(&root)?;
        let manifest = Manifest {
            unfinished: true,
            base: id.clone(),
            users_head,
            points_at: parent.as_ref().and_then(|it| it.manifest.points_at.clone()),
            ..Manifest::default()
        };
        let mut worktree = Worktree { manifest, ..Worktree::at(home) };
        let tree = worktree.tree();
        let is_large = repo.users_git.is_some() && repo.size()? > settings.share_above;
        let mut is_reused = false;
        if is_large && may_overlay && view::mounts_worktrees(&self.paths) && layers::work_at(&root)
        {
            worktree.lower = Some(Arc::new(repo.lay_over(&tree, &id)?));
        } else {
            if is_large {
                is_reused = self.take_spare(repo, &worktree)?;
                disk::save(&home.join(spare::REUSABLE), b"")?;
            }
            repo.check_out(&tree, &id)?;
        }
        worktree.give_permissions(&survey)?;
        if repo.users_git.is_some() {
            repo.start_git_dir(&mut worktree, &id)?;
            if worktree.lower.is_none() {
                disk::copy_with_time(&tree.index, &root.join(".git/index"))?;
            }
        } else {
            // It marks a worktree as present.
            create_private_dir(&root.join(".git"))?;
        }
        let overlaid = parent.as_ref().map_or(&[][..], |it| &it.manifest.brought.overlaid);
        let (brought, missing) =
            self.bring(repo, (&from, &survey), overlaid, &worktree, &settings.copy)?;
        worktree.manifest.brought = brought;
        view::note_fresh(&worktree, &from.root, is_reused)?;
        worktree.save().map(|()| [left_out, missing].concat())
    }

    /// That which the first of these attempts to begin has taken.
    pub(super) fn shared_start(
        &self,
        repo: &Repo,
        source: &Place,
        attempts: Attempts,
    ) -> Result<Start> {
        let file = self.session.join(format!("attempts/{}.json", attempts.first));
        create_private_dir(disk::parent(&file))?;
        let turn = fs::File::create(file.with_extension("turn"))?;
        turn.lock()?;
        if let Some((id, head)) = disk::load_json(&file)? {
            return self.start_at(repo, source, id, head);
        }
        let start = self.start_from(repo, source)?;
        disk::save_json(&file, &(&start.snapshot.id, &start.users_head)).map(|()| start)
    }

    fn start_at(
        &self,
        repo: &Repo,
        source: &Place,
        id: String,
        users_head: Option<Head>,
    ) -> Result<Start> {
        let survey = repo.survey(&self.tree(source)?)?;
        Ok(Start { snapshot: Snapshot { id, left_out: Vec::new(), survey }, users_head })
    }

    /// From `source` as it is now.
    pub(super) fn start_from(&self, repo: &Repo, source: &Place) -> Result<Start> {
        let tree = self.tree(source)?;
        if let users_head @ Some(_) = self.worktree(source)?.and_then(|it| it.manifest.users_head) {
            return Ok(Start { snapshot: repo.snapshot(&tree, &[])?, users_head });
        }
        // Files that are read while the user switches branches are a mix of both.
        let mut head = repo.users_head()?;
        for _ in 0..3 {
            let snapshot = repo.snapshot(&tree, &[])?;
            if std::mem::replace(&mut head, repo.users_head()?) == head {
                return Ok(Start { snapshot, users_head: Some(head) });
            }
        }
        anyhow::bail!("the checkout's HEAD keeps moving; try again once git has ended there")
    }
}

impl Worktree {
    /// Puts what it shows at `path` into its own folder, where that is not so already.
    pub(super) fn copy_up(&self, path: &Path) -> std::io::Result<()> {
        self.lower.as_ref().map_or(Ok(()), |it| it.under(&Self::root(&self.home)).copy_up(path))
    }

    fn give_permissions(&self, source: &Survey) -> Result<()> {
        let root = Self::root(&self.home);
        for (name, mode) in &source.unusual_permissions {
            if source.folders.contains(&name.0) {
                continue;
            }
            self.copy_up(&name.0)?;
            // Whether it is a program is for the snapshot to say.
            let fits = |file: fs::Metadata| {
                file.is_file() && (disk::permissions(&file) ^ mode) & 0o100 == 0
            };
            if disk::find(&root, &name.0)?.is_some_and(fits) {
                fs::set_permissions(root.join(&name.0), Permissions::from_mode(*mode))?;
            }
        }
        Ok(())
    }
}
