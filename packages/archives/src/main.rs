//! Makes a tarball and a wheel of an installation. It is apart from xtask so that installing needs no archive crates.

mod wheel;

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LICENSES: [(&str, &str); 2] = [
    ("LICENSE-APACHE", include_str!("../../../LICENSE-APACHE")),
    ("LICENSE-MIT", include_str!("../../../LICENSE-MIT")),
];

fn main() -> Result<()> {
    let args: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [prefix, out] = &args[..] else { bail!("usage: ferry-archives PREFIX FOLDER") };
    let top = format!("ferry-{VERSION}-{ARCH}-linux");
    publish(&out.join(format!("{top}.tar.gz")), |file| tarball(prefix, &top, file))?;
    let tag = wheel::tag()?;
    publish(&out.join(wheel::file_name(&tag)), |file| wheel::write(prefix, &tag, file))
}

/// A failure leaves no half of an archive under its name.
fn publish(path: &Path, write: impl FnOnce(File) -> Result<()>) -> Result<()> {
    let (draft, failed) = (path.with_added_extension("new"), || format!("cannot make {}", path.display()));
    write(File::create(&draft).with_context(failed)?).with_context(failed)?;
    println!("{}", path.display());
    Ok(fs::rename(draft, path)?)
}

fn tarball(prefix: &Path, top: &str, file: File) -> Result<()> {
    let mut builder = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    builder.follow_symlinks(false);
    builder.mode(tar::HeaderMode::Deterministic);
    builder.append_dir_all(top, prefix)?;
    for (name, text) in LICENSES {
        let mut header = tar::Header::new_gnu();
        header.set_metadata_in_mode(&prefix.join("include/mpi.h").metadata()?, tar::HeaderMode::Deterministic);
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, format!("{top}/{name}"), text.as_bytes())?;
    }
    Ok(builder.into_inner()?.finish().map(drop)?)
}
