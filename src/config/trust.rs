//! Remembers which of a project's files the user has seen and trusts, by their content.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Paths;
use super::file::write_private;
use crate::protocol::TrustItem;

/// True if there are no items. An item that has changed since it was trusted is not.
pub fn is_trusted(paths: &Paths, items: &[TrustItem]) -> bool {
    let record = std::fs::read_to_string(record(paths)).unwrap_or_default();
    items.iter().map(line).all(|line| record.lines().any(|trusted| trusted == line))
}

/// Trusts these items, in place of whatever was trusted of the same files.
pub fn trust(paths: &Paths, items: &[TrustItem]) -> Result<()> {
    let old = std::fs::read_to_string(record(paths)).unwrap_or_default();
    let files: Vec<String> = items.iter().map(file_hash).collect();
    let kept = old.lines().filter(|line| !files.iter().any(|file| line.starts_with(file)));
    let lines: Vec<String> = kept.map(str::to_owned).chain(items.iter().map(line)).collect();
    write_private(&record(paths), &lines.join("\n"))
}

/// The user's answers about what was installed for other tools. They hold in every project.
#[derive(Debug, Default)]
pub struct Consent {
    answers: HashMap<String, bool>,
    otherwise: Option<bool>,
}

impl Consent {
    pub fn to_everything() -> Self {
        Self { otherwise: Some(true), ..Self::default() }
    }

    pub fn read(paths: &Paths) -> Self {
        let record = std::fs::read_to_string(paths.data.join("consent")).unwrap_or_default();
        let answers = record.lines().filter_map(|line| line.split_once(' '));
        Self {
            answers: answers.map(|(answer, item)| (item.to_owned(), answer == "yes")).collect(),
            otherwise: None,
        }
    }

    /// `None` if they have not been asked.
    pub fn to(&self, item: &TrustItem) -> Option<bool> {
        self.answers.get(&line(item)).copied().or(self.otherwise)
    }

    pub fn save(paths: &Paths, items: &[TrustItem], is_given: bool) -> Result<()> {
        let file = paths.data.join("consent");
        let new = items
            .iter()
            .map(|item| format!("{} {}\n", if is_given { "yes" } else { "no" }, line(item)));
        write_private(
            &file,
            &(super::read_optional(&file)?.unwrap_or_default() + &new.collect::<String>()),
        )
    }
}

fn record(paths: &Paths) -> PathBuf {
    paths.project_data().join("trusted")
}

fn line(item: &TrustItem) -> String {
    format!("{} {}", file_hash(item), sha256(item.text.as_bytes()))
}

fn file_hash(item: &TrustItem) -> String {
    sha256(item.path.as_os_str().as_bytes())
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
