//! The memory that a job's ranks on this host share. Each of the MPI programs that they run in turn gets its own.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use ferry_os::failure_log::FailureLog;
use ferry_pmi::door::SEGMENT_LABEL;

use super::plan::Plan;

pub struct Segments {
    /// By the number of earlier programs.
    files: BTreeMap<usize, OwnedFd>,
    local_ranks: usize,
    job_size: usize,
    tolerant: bool,
    failure_logs: Vec<FailureLog>,
    dead: Vec<usize>,
}

impl Segments {
    pub fn new(plan: &Plan) -> Self {
        let (files, failure_logs, dead) = Default::default();
        let (local_ranks, job_size, tolerant) = (plan.local_ranks.len(), plan.size, plan.tolerant);
        Self { files, local_ranks, job_size, tolerant, failure_logs, dead }
    }

    pub fn of_program(&mut self, program: usize) -> io::Result<BorrowedFd<'_>> {
        if !self.files.contains_key(&program) {
            let file = ferry_os::memory_file(&format!("{SEGMENT_LABEL}{}", self.job_size))?;
            if self.tolerant {
                let failure_log = FailureLog::open(file.as_fd(), self.local_ranks, self.job_size)?;
                self.dead.iter().for_each(|&rank| failure_log.publish(rank));
                self.failure_logs.push(failure_log);
            }
            self.files.insert(program, file);
        }
        Ok(self.files[&program].as_fd())
    }

    pub fn release_before(&mut self, program: usize) {
        self.files = self.files.split_off(&program);
    }

    pub fn announce_death(&mut self, rank: usize) {
        self.dead.push(rank);
        self.failure_logs.iter().for_each(|failure_log| failure_log.publish(rank));
    }
}
