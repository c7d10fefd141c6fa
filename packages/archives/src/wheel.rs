//! The wheel, which pip lays out as a prefix in the Python environment. That is where mpi4py looks for an MPI.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{LICENSES, VERSION};

const STEM: &str = concat!("ferry_mpi-", env!("CARGO_PKG_VERSION"));
const PLAIN: u32 = 0o644;
const EXECUTABLE: u32 = 0o755;

struct Wheel {
    zip: ZipWriter<File>,
    record: String,
}

/// Any Python will do, and a glibc as new as the one that Ferry was linked with.
pub fn tag() -> Result<String> {
    let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().context("cannot run getconf")?.stdout;
    let version = str::from_utf8(&answer)?.trim().strip_prefix("glibc ").context("the wheel needs glibc")?;
    Ok(format!("py3-none-manylinux_{}_{ARCH}", version.split('.').take(2).collect::<Vec<_>>().join("_")))
}

pub fn file_name(tag: &str) -> String {
    format!("{STEM}-{tag}.whl")
}

pub fn write(prefix: &Path, tag: &str, file: File) -> Result<()> {
    let mut wheel = Wheel { zip: ZipWriter::new(file), record: String::new() };
    for entry in WalkDir::new(prefix).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            let name = entry.path().strip_prefix(prefix)?.to_str().context("a file's name is not UTF-8")?;
            let (contents, mode) = contents_of(&entry).with_context(|| format!("cannot read {name}"))?;
            wheel.add(&format!("{STEM}.data/data/{name}"), &contents, mode)?;
        }
    }
    wheel.describe(tag)?;
    wheel.finish()
}

/// A wheel holds no symbolic links. A library's becomes a linker script, so that it is loaded once; any other, a copy.
fn contents_of(entry: &DirEntry) -> Result<(Vec<u8>, u32)> {
    let path = entry.path();
    if entry.path_is_symlink() && path.extension().is_some_and(|extension| extension == "so") {
        return Ok((format!("INPUT({})\n", path.read_link()?.display()).into(), PLAIN));
    }
    let is_executable = path.metadata()?.permissions().mode() & 0o100 != 0;
    Ok((fs::read(path)?, if is_executable { EXECUTABLE } else { PLAIN }))
}

fn metadata() -> String {
    format!(
        "Metadata-Version: 2.4
Name: ferry-mpi
Version: {VERSION}
Summary: An MPI 5.0 library, with mpiexec and compiler wrappers
License-Expression: {}
{}",
        env!("CARGO_PKG_LICENSE"),
        LICENSES.map(|(name, _)| format!("License-File: {name}\n")).concat()
    )
}

impl Wheel {
    fn add(&mut self, name: &str, contents: &[u8], mode: u32) -> Result<()> {
        ensure!(!name.contains([',', '"', '\n']), "the wheel's RECORD cannot list {name:?}");
        let hash = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(contents));
        self.record += &format!("{name},sha256={hash},{}\n", contents.len());
        self.store(name, contents, mode)
    }

    fn store(&mut self, name: &str, contents: &[u8], mode: u32) -> Result<()> {
        self.zip.start_file(name, SimpleFileOptions::default().unix_permissions(mode))?;
        Ok(self.zip.write_all(contents)?)
    }

    fn describe(&mut self, tag: &str) -> Result<()> {
        let format = format!("Wheel-Version: 1.0\nGenerator: ferry {VERSION}\nRoot-Is-Purelib: false\nTag: {tag}\n");
        let mut add = |name: &str, text: &str| self.add(&format!("{STEM}.dist-info/{name}"), text.as_bytes(), PLAIN);
        add("METADATA", &metadata())?;
        add("WHEEL", &format)?;
        LICENSES.iter().try_for_each(|(name, text)| add(&format!("licenses/{name}"), text))
    }

    fn finish(mut self) -> Result<()> {
        let name = format!("{STEM}.dist-info/RECORD");
        self.store(&name, format!("{}{name},,\n", self.record).as_bytes(), PLAIN)?;
        Ok(self.zip.finish().map(drop)?)
    }
}
