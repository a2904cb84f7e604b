//! What the checkout's snapshots take from the user's own index, which is only read.

use anyhow::{Result, ensure};

use super::record::Names;
use super::survey::list_among;
use super::{Repo, Tree, disk, fields, path, split_once};

/// The files that git may convert on their way into an index.
const CONVERTED: &str = ":(exclude,attr:!text !eol !crlf !filter !ident !working-tree-encoding)";

impl Repo {
    /// Starts from the user's index, which spares reading every file. What that index may hold
    /// otherwise than the disk does is left out, and so is read after all.
    pub(super) fn seed_index(&self) -> Result<()> {
        ensure!(self.users_git.is_some());
        let converts = self.user().args(["config", "--get", "core.autocrlf"]).answer()?;
        ensure!(converts.is_none_or(|value| value == "false"));
        let index = self.user().args(["rev-parse", "--git-path", "index"]).output()?;
        // Under another name until it is right, since every later session will trust it.
        let seed = Tree { index: self.folder.join("seed.index"), ..self.checkout.clone() };
        disk::copy_with_time(&seed.root.join(path(index.trim_ascii_end())), &seed.index)?;
        let mut doubtful = self.user().args(["ls-files", "-z", "--", CONVERTED]).output()?;
        for entry in fields(&self.git_in(&seed).args(["ls-files", "-z", "-v", "--stage"]).output()?)
        {
            let (state, name) = split_once(entry, b'\t');
            ensure!(!state.starts_with(b"S"), "the checkout is sparse");
            if !state.starts_with(b"H 1") || state.starts_with(b"H 16") {
                doubtful.extend(name.iter().chain(&[0]));
            }
        }
        self.update_index(&seed, &["--force-remove"], doubtful)?;
        Ok(std::fs::rename(&seed.index, &self.checkout.index)?)
    }

    /// Of the checkout: the files that the user tracks and that are not `known`, and those that no
    /// snapshot may hold any longer.
    pub(super) fn follow_users_index(&self, known: &[&[u8]]) -> Result<(Names, Names)> {
        let list = self.user().args(["ls-files", "-z", "--recurse-submodules"]);
        let listed =
            self.users_git.as_ref().map(|_| list.output()).transpose()?.unwrap_or_default();
        let mut tracked = Vec::from_iter(fields(&listed));
        tracked.sort();
        let (new, untracked) = (lacking_in(known, &tracked), lacking_in(&tracked, known));
        let git = self.git_in(&self.checkout).args(["ls-files", "-z", "--cached", "--ignored"]);
        let among = Vec::from_iter(untracked.iter().map(|name| path(name)));
        let ignored = list_among(git.args(["--exclude-standard"]), &among)?;
        let ignored = fields(&ignored).filter(|name| untracked.binary_search(name).is_ok());
        let secret = known.iter().chain(&new).filter(|name| self.checkout.excludes(path(name)));
        let dropped = ignored.chain(secret.copied()).map(<[u8]>::to_vec).collect();
        Ok((new.into_iter().map(<[u8]>::to_vec).collect(), dropped))
    }
}

/// Those of `names` that `others` lacks. Both are sorted.
fn lacking_in<'a>(others: &[&[u8]], names: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let mut others = others.iter().peekable();
    let is_lacking = |name: &&[u8]| {
        while others.next_if(|other| *other < name).is_some() {}
        others.peek() != Some(&name)
    };
    names.iter().copied().filter(is_lacking).collect()
}
