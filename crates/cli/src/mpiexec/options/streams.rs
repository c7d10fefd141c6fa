//! The options that say who reads standard input, and where the ranks' output goes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::Stdin;
use super::parser::{Parser, parse_range};
use crate::failure::{Failure, Result};
use crate::mpiexec::rank_files::{Arrangement, RankFiles};
use crate::mpiexec::routing::Pattern;

const QUALIFIERS: [&str; 4] = ["nocopy", "copy", "nojobid", "raw"];

impl Parser {
    pub fn stream_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "stdin" => self.options.stdin = self.stdin("all, none, or ranks as in 0,2-5")?,
            "s" => {
                self.options.stdin = self.stdin("all, none or ranks that read (no program is copied to other hosts)")?
            }
            "l" | "prepend-rank" | "tag-output" => self.options.routing.label = Some(Pattern::rank_label()),
            "timestamp-output" | "prepend-timestamp" => self.options.routing.is_stamped = true,
            "prepend-pattern" => self.options.routing.label = Some(self.pattern("rhgptd")?),
            "outfile-pattern" | "outfile" => self.options.routing.stdout = Some(self.pattern("rhgp")?),
            "errfile-pattern" | "errfile" => self.options.routing.stderr = Some(self.pattern("rhgp")?),
            "merge-stderr-to-stdout" => self.options.routing.merged = true,
            "output-filename" => self.output(Some(Arrangement::Files))?,
            "output-directory" => self.output(Some(Arrangement::Folders))?,
            "output" => self.output(None)?,
            "xml" | "xml-file" | "output-from" | "stream-buffering" => {
                return Err(Failure::usage(format!("{} is not supported; see --output and -l", self.flag)));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Takes directives, or else the name of files. Qualifiers may follow either, after a colon.
    fn output(&mut self, files: Option<Arrangement>) -> Result<()> {
        let value = self.value()?;
        let (text, qualifiers) = split_qualifiers(value.as_bytes());
        match files {
            Some(arrangement) => self.rank_files(text, arrangement)?,
            None => text.split(|&byte| byte == b',').try_for_each(|directive| self.output_directive(directive))?,
        }
        qualifiers.iter().for_each(|qualifier| self.qualify(qualifier));
        Ok(())
    }

    /// As in Open MPI, the start of a name will do.
    fn output_directive(&mut self, directive: &[u8]) -> Result<()> {
        let (directive, qualifiers) = split_qualifiers(directive);
        let mut parts = directive.splitn(2, |&byte| byte == b'=');
        let (name, value) = (String::from_utf8_lossy(parts.next().unwrap_or_default()).to_lowercase(), parts.next());
        let is = |full: &str| name.len() >= 3 && full.starts_with(&name);
        match value {
            Some(path) if is("filename") => self.rank_files(path, Arrangement::Files)?,
            Some(path) if is("directory") => self.rank_files(path, Arrangement::Folders)?,
            None if is("tag-fullname") || is("rank") => self.options.routing.label = Some(Pattern::rank_label()),
            None if is("tag-detailed") => self.options.routing.label = Some(Pattern::rank_and_host_label()),
            None if is("timestamp") => self.options.routing.is_stamped = true,
            None if is("merge-stderr-to-stdout") => self.options.routing.merged = true,
            None if QUALIFIERS.contains(&&*name) => self.qualify(&name),
            _ => return Err(self.bad("tag, timestamp, merge, file=NAME or dir=NAME", OsStr::from_bytes(directive))),
        }
        qualifiers.iter().for_each(|qualifier| self.qualify(qualifier));
        Ok(())
    }

    fn rank_files(&mut self, name: &[u8], arrangement: Arrangement) -> Result<()> {
        let name = Some(OsStr::from_bytes(name)).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| self.bad("a name for the files", "".as_ref()))?.into();
        self.options.routing.rank_files = Some(RankFiles { name, arrangement, is_copy: true });
        Ok(())
    }

    /// `raw` asks for unfinished lines, which appear after a moment anyway.
    fn qualify(&mut self, qualifier: &str) {
        match (qualifier, &mut self.options.routing.rank_files) {
            ("nocopy" | "copy", Some(files)) => files.is_copy = qualifier == "copy",
            ("nojobid", Some(RankFiles { arrangement: folders @ Arrangement::Folders, .. })) => {
                *folders = Arrangement::FoldersWithoutJob
            }
            _ => {}
        }
    }

    fn pattern(&mut self, letters: &str) -> Result<Pattern> {
        let text = self.value()?;
        let known: String = letters.chars().map(|letter| format!("%{letter}, ")).collect();
        Pattern::new(&text, letters)
            .ok_or_else(|| self.bad(&format!("text in which each % starts {known}or %%"), &text))
    }

    fn stdin(&mut self, expected: &str) -> Result<Stdin> {
        let text = self.text()?;
        match &*text.to_lowercase() {
            "none" => Ok(Stdin::Nobody),
            "all" => Ok(Stdin::All),
            list => {
                let ranges: Option<_> = list.split(',').map(parse_range).collect();
                ranges.map(Stdin::Ranks).ok_or_else(|| self.bad(expected, text.as_ref()))
            }
        }
    }
}

/// A colon that is followed by anything else is part of a file's name.
fn split_qualifiers(mut text: &[u8]) -> (&[u8], Vec<String>) {
    let mut qualifiers = Vec::new();
    while let Some(colon) = text.iter().rposition(|&byte| byte == b':') {
        let list = String::from_utf8_lossy(&text[colon + 1..]).to_lowercase();
        if !list.split(',').all(|word| QUALIFIERS.contains(&word)) {
            break;
        }
        qualifiers.extend(list.split(',').map(String::from));
        text = &text[..colon];
    }
    (text, qualifiers)
}
