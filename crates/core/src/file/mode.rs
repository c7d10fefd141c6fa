//! How a file was opened, and what that allows.

use super::Direction;
use crate::ensure;
use crate::error::Result;

/// The flags of `amode`.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Mode {
    pub read_only: bool,
    pub write_only: bool,
    pub read_write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub delete_on_close: bool,
    pub unique_open: bool,
    pub sequential: bool,
    pub append: bool,
}

impl Mode {
    pub fn check(self) -> Result<Self> {
        let directions = [self.read_only, self.write_only, self.read_write].into_iter().filter(|&set| set).count();
        ensure!(directions == 1, Amode, "it needs just one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR");
        ensure!(!(self.read_only && (self.create || self.exclusive)), Amode, "MPI_MODE_RDONLY cannot create a file");
        ensure!(!(self.read_write && self.sequential), Amode, "MPI_MODE_SEQUENTIAL cannot go with MPI_MODE_RDWR");
        Ok(self)
    }

    pub(super) fn allows(self, direction: Direction) -> Result<()> {
        match direction {
            Direction::Read => {
                ensure!(!self.write_only, Access, "the file was opened with MPI_MODE_WRONLY");
            }
            Direction::Write => {
                ensure!(!self.read_only, ReadOnly, "the file was opened with MPI_MODE_RDONLY");
            }
        }
        Ok(())
    }

    pub(super) fn allows_random_access(self) -> Result<()> {
        ensure!(!self.sequential, UnsupportedOperation, "the file was opened with MPI_MODE_SEQUENTIAL");
        Ok(())
    }
}
