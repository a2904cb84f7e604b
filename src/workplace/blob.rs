//! One version of a file, which takes the same memory whatever the file's size.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

pub const PLAIN: u32 = 0o100644;
pub const EXECUTABLE: u32 = 0o100755;
pub const LINK: u32 = 0o120000;

/// A larger file is taken for binary: it has no diff, and is not merged line by line.
pub const LARGEST_TEXT: u64 = 8 << 20;
/// Larger contents stay on disk.
const LARGEST_IN_MEMORY: u64 = 128 << 10;

#[derive(Debug, Clone)]
pub struct Blob {
    /// As git knows it: one of the three above.
    pub mode: u32,
    pub content: Content,
    /// As they are on disk. Git does not know them, so they do not tell two blobs apart.
    pub permissions: Option<u32>,
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.mode == other.mode && self.content == other.content
    }
}

#[derive(Debug, Clone)]
pub enum Content {
    Bytes(Arc<[u8]>),
    Part { source: Source, start: u64, length: u64, hash: [u8; 32] },
}

#[derive(Debug, Clone)]
pub enum Source {
    Open(Arc<File>),
    /// Opened for each use, since there may be thousands.
    Path(PathBuf),
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bytes(own), Self::Bytes(other)) => own == other,
            _ => self.len() == other.len() && self.hash() == other.hash(),
        }
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl Content {
    pub fn read(source: Source, start: u64, length: u64) -> io::Result<Self> {
        if length <= LARGEST_IN_MEMORY {
            let mut bytes = Vec::new();
            source.each_piece(start, length, |piece| bytes.write_all(piece))?;
            return Ok(bytes.into());
        }
        let hash = source.copy(start, length, &mut io::sink())?;
        Ok(Self::Part { source, start, length, hash })
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Part { length, .. } => *length,
        }
    }

    fn hash(&self) -> [u8; 32] {
        match self {
            Self::Bytes(bytes) => Sha256::digest(bytes).into(),
            Self::Part { hash, .. } => *hash,
        }
    }

    /// Fails if its file has changed since it was read.
    pub fn write_to(&self, to: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => to.write_all(bytes),
            Self::Part { source, start, length, hash } => {
                let is_same = source.copy(*start, *length, to)? == *hash;
                is_same.then_some(()).ok_or_else(changed_meanwhile)
            }
        }
    }

    /// `None` if it is binary, or too large to be taken for text.
    pub fn text(&self) -> io::Result<Option<Cow<'_, [u8]>>> {
        let bytes = match self {
            _ if self.len() > LARGEST_TEXT => return Ok(None),
            Self::Bytes(bytes) => Cow::Borrowed(&bytes[..]),
            Self::Part { .. } => {
                let mut bytes = Vec::new();
                self.write_to(&mut bytes)?;
                Cow::Owned(bytes)
            }
        };
        // As far as git looks.
        Ok(Some(bytes).filter(|bytes| !bytes[..bytes.len().min(8000)].contains(&0)))
    }
}

/// Unlike `!=`, this also goes by permissions, where both are known.
pub fn differ(old: Option<&Blob>, new: Option<&Blob>) -> bool {
    let permissions = old.and_then(|it| it.permissions).zip(new.and_then(|it| it.permissions));
    old != new || permissions.is_some_and(|(old, new)| old != new)
}

/// As [`Content::text`]. A file that is not there is empty.
pub fn text_of(blob: Option<&Blob>) -> io::Result<Option<Cow<'_, [u8]>>> {
    blob.map_or(Ok(Some(Cow::default())), |blob| blob.content.text())
}

impl Source {
    /// Returns the hash of what was copied.
    fn copy(&self, start: u64, length: u64, to: &mut impl Write) -> io::Result<[u8; 32]> {
        let mut hash = Sha256::new();
        self.each_piece(start, length, |piece| {
            hash.update(piece);
            to.write_all(piece)
        })?;
        Ok(hash.finalize().into())
    }

    fn each_piece(
        &self,
        start: u64,
        length: u64,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let file = match self {
            Self::Open(file) => file.clone(),
            Self::Path(path) => Arc::new(File::open(path)?),
        };
        let mut buffer = vec![0; length.min(LARGEST_IN_MEMORY) as usize];
        for at in (0..length).step_by(LARGEST_IN_MEMORY as usize) {
            let piece = &mut buffer[..(length - at).min(LARGEST_IN_MEMORY) as usize];
            match file.read_exact_at(piece, start + at) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Err(changed_meanwhile());
                }
                read => read.and_then(|()| take(piece))?,
            }
        }
        Ok(())
    }
}

fn changed_meanwhile() -> io::Error {
    io::Error::other("a file changed while it was read; try again")
}
