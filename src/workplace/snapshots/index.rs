//! Reads what a git index says of its files. Only git writes one.

use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::{Repo, disk};
use crate::workplace::blob::{EXECUTABLE, LINK, PLAIN};

const EXTENDED: u16 = 0x4000;

pub struct Indexed {
    pub name: Vec<u8>,
    /// Both times, each in two parts, and then the device, inode, mode, owner, group and size.
    stat: [u32; 10],
}

impl Indexed {
    /// Whether `file` is surely as it was recorded in an index that was written at that time.
    pub fn is_current(&self, file: &Metadata, written: SystemTime) -> bool {
        let mode = match file.mode() & 0o100 {
            _ if file.is_symlink() => LINK,
            _ if !file.is_file() => return false,
            0 => PLAIN,
            _ => EXECUTABLE,
        };
        let times = [file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec()];
        let [.., inode, known_mode, _, _, size] = self.stat;
        // Git keeps the low 32 bits of each.
        self.stat[..4] == times.map(|it| it as u32)
            && [inode, known_mode, size] == [file.ino() as u32, mode, file.len() as u32]
            && file.modified().is_ok_and(|time| time < written)
    }
}

impl Repo {
    /// In the order of their names. An index that is not there has none.
    pub fn indexed(&self, index: &Path) -> Result<Vec<Indexed>> {
        let Some(bytes) = disk::load(index)? else { return Ok(Vec::new()) };
        parse(&bytes, self.id_bytes).with_context(|| format!("{} is damaged", index.display()))
    }

    /// How many files the checkout had at its last snapshot.
    pub fn size(&self) -> Result<usize> {
        let mut header = [0; 12];
        if disk::look(&self.checkout.index)?.is_some() {
            std::fs::File::open(&self.checkout.index)?.read_exact(&mut header)?;
        }
        Ok(number(&mut &header[8..]).unwrap_or(0) as usize)
    }
}

fn parse(bytes: &[u8], id_bytes: usize) -> Option<Vec<Indexed>> {
    let mut rest = bytes.strip_prefix(b"DIRC")?;
    let version = number(&mut rest).filter(|it| (2..=4).contains(it))?;
    let mut entries: Vec<Indexed> = Vec::new();
    for _ in 0..number(&mut rest)? {
        let (start, mut stat) = (rest.len(), [0; 10]);
        for field in &mut stat {
            *field = number(&mut rest)?;
        }
        let flags = u16::from_be_bytes(*rest.split_off(..id_bytes + 2)?.last_chunk()?);
        rest.split_off(..if flags & EXTENDED == 0 { 0 } else { 2 })?;
        // Version 4 gives a name as a change to the one before it, and has no padding.
        let mut shared: &[u8] = &[];
        if version == 4 {
            let last = entries.last().map_or(shared, |it| &it.name);
            shared = &last[..last.len().checked_sub(varint(&mut rest)?)?];
        }
        let name = [shared, rest.split_off(..memchr::memchr(0, rest)?)?].concat();
        rest.split_off(..if version == 4 { 1 } else { 8 - (start - rest.len()) % 8 })?;
        entries.push(Indexed { name, stat });
    }
    Some(entries)
}

fn number(rest: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(*rest.split_off(..4)?.first_chunk()?))
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        value = value.checked_mul(128)?.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}
