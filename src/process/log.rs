//! What a background command has printed: its end, in two files that take turns.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::capture::whole_characters;
use crate::protocol::Printed;

/// The size at which the newer file replaces the older.
const FILE_BYTES: u64 = 1 << 20;

/// Offsets count all that was ever printed. Every method blocks.
#[derive(Debug)]
pub struct Log {
    /// The older and the newer file.
    paths: [PathBuf; 2],
    /// The offsets at which they start, and at which the newer ends.
    bounds: Mutex<[u64; 3]>,
}

impl Log {
    /// With what an earlier engine has left there.
    pub fn at(path: PathBuf) -> Self {
        let paths = [path.with_extension("old.log"), path];
        let [older, newer] = paths.each_ref().map(|path| path.metadata().map_or(0, |it| it.len()));
        Self { paths, bounds: Mutex::new([0, older, older + newer]) }
    }

    fn bounds(&self) -> MutexGuard<'_, [u64; 3]> {
        self.bounds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What cannot be written, as on a full disk, is skipped like what is too old.
    pub(super) fn append(&self, bytes: &[u8]) {
        let (mut bounds, [older, newer]) = (self.bounds(), &self.paths);
        let [_, middle, end] = *bounds;
        let mut write = || {
            if end - middle + bytes.len() as u64 > FILE_BYTES {
                fs::rename(newer, older)?;
                *bounds = [middle, end, end];
            }
            File::options().create(true).append(true).open(newer)?.write_all(bytes)
        };
        let (written, end) = (write(), end + bytes.len() as u64);
        bounds[2] = end;
        if written.is_err() {
            _ = fs::remove_file(newer);
            *bounds = [end; 3];
        }
    }

    /// The last `most` bytes of what follows `from`, without a line whose start is missing.
    pub fn read(&self, from: u64, most: u64) -> io::Result<Printed> {
        let bounds = self.bounds();
        let from = from.min(bounds[2]);
        let start = from.max(bounds[0]).max(bounds[2].saturating_sub(most));
        let mut bytes = Vec::new();
        for (path, file) in self.paths.iter().zip(bounds.windows(2)) {
            let (first, known) = (start.clamp(file[0], file[1]), bytes.len());
            if first < file[1] {
                bytes.resize(known + (file[1] - first) as usize, 0);
                File::open(path)?.read_exact_at(&mut bytes[known..], first - file[0])?;
            }
        }
        bytes.truncate(whole_characters(&bytes));
        let line_end =
            memchr::memchr(b'\n', &bytes).filter(|at| start > from && at + 1 < bytes.len());
        let cut = line_end.map_or(0, |at| at + 1);
        Ok(Printed {
            skipped: start - from + cut as u64,
            text: String::from_utf8_lossy(&bytes[cut..]).into_owned(),
            next: start + bytes.len() as u64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_gets_every_byte_in_order_or_is_told_how_many_it_missed() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
        let path = folder.path().join("p1.log");
        let whole: String = (0..400_000).map(|number| format!("{number} é€\n")).collect();
        let (log, mut written, mut next, mut missed) = (Log::at(path.clone()), 0, 0, 0);
        while written < whole.len() {
            let length = random.usize(1..60_000).min(whole.len() - written);
            log.append(&whole.as_bytes()[written..written + length]);
            written += length;
            if random.u8(..8) == 0 || written == whole.len() {
                let printed = log.read(next, random.u64(100..900_000)).unwrap();
                let start = (next + printed.skipped) as usize;
                assert_eq!(printed.text, whole[start..printed.next as usize]);
                (next, missed) = (printed.next, missed + printed.skipped);
            }
        }
        assert!(next == whole.len() as u64 && (1..next).contains(&missed));
        let kept = Log::at(path).read(0, u64::MAX).unwrap();
        assert!((FILE_BYTES - 60_000..=2 * FILE_BYTES).contains(&kept.next));
        assert!(kept.text.ends_with("399999 é€\n"));
    }

    #[test]
    fn what_could_not_be_written_counts_as_skipped() {
        let folder = tempfile::tempdir().unwrap();
        let log = Log::at(folder.path().join("later/p1.log"));
        log.append(b"lost\n");
        fs::create_dir(folder.path().join("later")).unwrap();
        log.append(b"kept\n");
        assert_eq!(
            log.read(0, 99).unwrap(),
            Printed { skipped: 5, text: "kept\n".into(), next: 10 }
        );
    }
}
