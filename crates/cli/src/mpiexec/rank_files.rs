//! Open MPI's files for each rank's output. mpiexec writes them, on the rank's host, so they can be a copy.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::sink::Channel;
use crate::failure::{Context, Result};

/// Open MPI's number for the first job.
const JOB: &str = "1";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrangement {
    /// `NAME.1.RANK.out`
    Files,
    /// `NAME/1/rank.RANK/stdout`
    Folders,
    /// `NAME/rank.RANK/stdout`
    FoldersWithoutJob,
}

#[derive(Debug)]
pub struct RankFiles {
    pub name: PathBuf,
    pub arrangement: Arrangement,
    /// Whether the output goes to mpiexec's own too.
    pub is_copy: bool,
}

pub struct RankFile {
    file: File,
    path: PathBuf,
    pub is_copy: bool,
    mid_line: bool,
}

impl RankFiles {
    pub fn create(&self, rank: usize, job_size: usize, channel: Channel) -> Result<RankFile> {
        let (rank, stream) =
            (format!("{rank:0width$}", width = job_size.to_string().len()), ["out", "err"][channel as usize]);
        let mut path = self.name.clone().into_os_string();
        path.push(match self.arrangement {
            Arrangement::Files => format!(".{JOB}.{rank}.{stream}"),
            Arrangement::Folders => format!("/{JOB}/rank.{rank}/std{stream}"),
            Arrangement::FoldersWithoutJob => format!("/rank.{rank}/std{stream}"),
        });
        let path = PathBuf::from(path);
        let created = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&path));
        let file = created.context(format_args!("cannot write {}", path.display()))?;
        Ok(RankFile { file, path, is_copy: self.is_copy, mid_line: false })
    }
}

impl RankFile {
    pub fn write(&mut self, label: &[u8], bytes: &[u8]) -> Result<()> {
        let mut text = Vec::with_capacity(bytes.len());
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let starts_line = !std::mem::replace(&mut self.mid_line, !line.ends_with(b"\n"));
            text.extend_from_slice(if starts_line { label } else { &[] });
            text.extend_from_slice(line);
        }
        self.file.write_all(&text).context(format_args!("cannot write {}", self.path.display()))
    }
}
