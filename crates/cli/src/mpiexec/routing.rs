//! Labels for the ranks' lines, and files that take their output.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use crate::failure::{Context, Result};

#[derive(Debug, Default)]
pub struct Routing {
    pub label: Option<Pattern>,
    pub stdout: Option<Pattern>,
    pub stderr: Option<Pattern>,
    /// Whether standard error goes where standard output does.
    pub merged: bool,
}

/// Text in which `%r` is a rank, `%h` its host, and `%g` Hydra's number for the first job, 0.
#[derive(Clone, Debug)]
pub struct Pattern(Vec<u8>);

pub struct Label {
    pub pattern: Pattern,
    pub host: String,
}

impl Pattern {
    pub fn new(text: &OsStr) -> Option<Self> {
        Some(Self(text.as_bytes().into())).filter(|pattern| pattern.fill(0, "").is_some())
    }

    pub fn rank_label() -> Self {
        Self("[%r] ".into())
    }

    fn fill(&self, rank: usize, host: &str) -> Option<Vec<u8>> {
        let (mut rest, mut text) = (self.0.iter(), Vec::new());
        while let Some(&byte) = rest.next() {
            match if byte == b'%' { Some(rest.next()?) } else { None } {
                None | Some(b'%') => text.push(byte),
                Some(b'r') => text.extend(rank.to_string().bytes()),
                Some(b'h') => text.extend(host.bytes()),
                Some(b'g') => text.push(b'0'),
                Some(_) => return None,
            }
        }
        Some(text)
    }

    fn path(&self, rank: usize, host: &str) -> PathBuf {
        OsString::from_vec(self.fill(rank, host).unwrap_or_default()).into()
    }
}

impl Label {
    pub fn of(&self, rank: usize) -> Vec<u8> {
        self.pattern.fill(rank, &self.host).unwrap_or_default()
    }
}

impl Routing {
    /// Ranks may share a file, even across hosts, so they only append, and it is emptied before any starts.
    pub fn empty_files<'a>(&self, ranks: impl Iterator<Item = (usize, &'a str)> + Clone) -> Result<()> {
        let paths_of = |pattern| ranks.clone().map(move |(rank, host)| Pattern::path(pattern, rank, host));
        let paths: BTreeSet<_> = self.stdout.iter().chain(&self.stderr).flat_map(paths_of).collect();
        let empty = |path: &PathBuf| fs::write(path, "").context(format_args!("cannot write {}", path.display()));
        paths.iter().filter(|path| path.is_file()).try_for_each(empty)
    }

    /// The files for a rank's standard output and error, where it has such.
    pub fn open_files(&self, rank: usize, host: &str) -> Result<[Option<OwnedFd>; 2]> {
        let open = |pattern: &Pattern| {
            let path = pattern.path(rank, host);
            let file = File::options().append(true).create(true).open(&path);
            file.map(OwnedFd::from).context(format_args!("cannot write {}", path.display()))
        };
        Ok([self.stdout.as_ref().map(open).transpose()?, self.stderr.as_ref().map(open).transpose()?])
    }
}
