//! The manual pages and the shell completions, under `PREFIX/share`.

mod completions;
mod entry;
mod help;
mod roff;
mod routines;
mod synopsis;
#[cfg(test)]
mod tests;
mod topics;
mod traits;

use std::path::Path;

use anyhow::{Context, Result};
use ferry_table::Api;
use ferry_table::fortran::Fortran;
use xshell::{Shell, cmd};

use crate::root;
use entry::Entry;
use help::Help;

struct Page {
    /// The first names the file, and each other one gets a stub that points to it.
    names: Vec<String>,
    section: u8,
    purpose: String,
    text: String,
}

pub fn install(sh: &Shell, api: &Api, prefix: &Path) -> Result<()> {
    let (date, share) = (date(sh)?, prefix.join("share"));
    let routines = routine_pages(sh, api, &entries(sh)?, &date)?;
    routines.iter().try_for_each(|page| write(sh, page, &share))?;
    for path in sh.read_dir(root().join("api/manual/pages"))? {
        write(sh, &topics::page(sh, &path, &routines, &date).with_context(|| path.display().to_string())?, &share)?;
    }
    let help = |file| Help::read(sh, &format!("crates/cli/src/{file}"));
    completions::install(sh, &help("help.txt")?, &help("mpiexec/help.txt")?, &share)
}

fn entries(sh: &Shell) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for path in sh.read_dir(root().join("api/manual"))?.iter().filter(|path| path.is_file()) {
        entries.extend(entry::parse(&path.file_name().unwrap_or_default().to_string_lossy(), &sh.read_file(path)?)?);
    }
    Ok(entries)
}

fn routine_pages(sh: &Shell, api: &Api, entries: &[Entry], date: &str) -> Result<Vec<Page>> {
    let fortran = &Fortran::read(&root().join("api"), api)?;
    let header = &crate::header::outline(sh, "standard")?;
    routines::Sources { api, fortran, entries, header, date }.pages()
}

/// Today, unless a reproducible build names its time.
fn date(sh: &Shell) -> Result<String> {
    let time = std::env::var("SOURCE_DATE_EPOCH").ok().map(|seconds| format!("-d@{seconds}"));
    Ok(cmd!(sh, "date -u {time...} +%F").read()?)
}

fn write(sh: &Shell, Page { names, section, text, .. }: &Page, share: &Path) -> Result<()> {
    let file = |name: &str| format!("man{section}/{name}.{section}");
    let stub = format!(".so {}\n", file(&names[0]));
    let texts = std::iter::once(text).chain(std::iter::repeat(&stub));
    names.iter().zip(texts).try_for_each(|(name, text)| replace(sh, &share.join("man").join(file(name)), text))
}

/// What another MPI left at the path may be a link, which a plain write would follow.
fn replace(sh: &Shell, path: &Path, text: &str) -> Result<()> {
    let _ = std::fs::remove_file(path);
    Ok(sh.write_file(path, text)?)
}
