//! Labels for the ranks' lines, and files that take their output.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Instant;

use super::rank_files::RankFiles;
use crate::failure::{Context, Result};

#[derive(Debug, Default)]
pub struct Routing {
    pub label: Option<Pattern>,
    /// Whether the date and time come before that.
    pub is_stamped: bool,
    pub stdout: Option<Pattern>,
    pub stderr: Option<Pattern>,
    pub rank_files: Option<RankFiles>,
    /// Whether standard error goes where standard output does.
    pub merged: bool,
}

/// Text in which `%r` is a rank, `%h` its host, `%p` that host's number, and `%g` Hydra's number for the first job, 0.
/// In a label, `%t` is the seconds since the start, and `%d` the date and time.
#[derive(Clone, Debug)]
pub struct Pattern(Vec<u8>);

#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub host: &'a str,
    pub number: usize,
}

pub struct Label {
    pattern: Pattern,
    host: String,
    host_number: usize,
    started: Instant,
}

impl Pattern {
    /// `None` unless one of these letters or another `%` follows each `%`.
    pub fn new(text: &OsStr, letters: &str) -> Option<Self> {
        let is_known = |pattern: &Self| pattern.fill(|letter| letters.contains(letter).then(String::new)).is_some();
        Some(Self(text.as_bytes().into())).filter(is_known)
    }

    pub fn rank_label() -> Self {
        Self("[%r] ".into())
    }

    pub fn rank_and_host_label() -> Self {
        Self("[%r][%h] ".into())
    }

    fn fill(&self, meaning: impl Fn(char) -> Option<String>) -> Option<Vec<u8>> {
        let (mut rest, mut text) = (self.0.iter(), Vec::new());
        while let Some(&byte) = rest.next() {
            match if byte == b'%' { Some(rest.next()?) } else { None } {
                None | Some(b'%') => text.push(byte),
                Some(&letter) => text.extend(meaning(letter.into())?.bytes()),
            }
        }
        Some(text)
    }

    fn path(&self, rank: usize, origin: Origin<'_>) -> PathBuf {
        OsString::from_vec(self.fill(|letter| origin.meaning(letter, rank)).unwrap_or_default()).into()
    }
}

impl Origin<'_> {
    fn meaning(self, letter: char, rank: usize) -> Option<String> {
        match letter {
            'r' => Some(rank.to_string()),
            'h' => Some(self.host.into()),
            'p' => Some(self.number.to_string()),
            'g' => Some("0".into()),
            _ => None,
        }
    }
}

impl Label {
    /// For lines that are written now.
    pub fn of(&self, rank: usize) -> Vec<u8> {
        let meaning = |letter| match letter {
            't' => Some(format!("{:.6}", self.started.elapsed().as_secs_f64())),
            'd' => Some(date_and_time()),
            _ => Origin { host: &self.host, number: self.host_number }.meaning(letter, rank),
        };
        self.pattern.fill(meaning).unwrap_or_default()
    }
}

/// As in `Sat Jan  2 15:48:05 2027`.
fn date_and_time() -> String {
    // SAFETY: all zero is a valid `tm`, and `strftime` keeps within `text`.
    unsafe {
        let (mut parts, mut text) = (std::mem::zeroed(), [0u8; 64]);
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut parts);
        let len = libc::strftime(text.as_mut_ptr().cast(), text.len(), c"%c".as_ptr(), &parts);
        String::from_utf8_lossy(&text[..len]).into()
    }
}

impl Routing {
    pub fn label(&self, origin: Origin<'_>) -> Option<Label> {
        let parts = [self.is_stamped.then_some(&b"[%d] "[..]), self.label.as_ref().map(|label| &label.0[..])];
        let pattern = Pattern(parts.into_iter().flatten().map(Vec::from).reduce(|stamp, rest| [stamp, rest].concat())?);
        Some(Label { pattern, host: origin.host.into(), host_number: origin.number, started: Instant::now() })
    }

    /// Ranks may share a file, even across hosts, so they only append, and it is emptied before any starts.
    pub fn empty_files<'a>(&self, ranks: impl Iterator<Item = (usize, Origin<'a>)> + Clone) -> Result<()> {
        let paths_of = |pattern| ranks.clone().map(move |(rank, host)| Pattern::path(pattern, rank, host));
        let paths: BTreeSet<_> = self.stdout.iter().chain(&self.stderr).flat_map(paths_of).collect();
        let empty = |path: &PathBuf| fs::write(path, "").context(format_args!("cannot write {}", path.display()));
        paths.iter().filter(|path| path.is_file()).try_for_each(empty)
    }

    /// The files for a rank's standard output and error, where it has such.
    pub fn open_files(&self, rank: usize, host: Origin<'_>) -> Result<[Option<OwnedFd>; 2]> {
        let open = |pattern: &Pattern| {
            let path = pattern.path(rank, host);
            let file = File::options().append(true).create(true).open(&path);
            file.map(OwnedFd::from).context(format_args!("cannot write {}", path.display()))
        };
        Ok([self.stdout.as_ref().map(open).transpose()?, self.stderr.as_ref().map(open).transpose()?])
    }
}
