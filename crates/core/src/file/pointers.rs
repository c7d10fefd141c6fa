//! Asking for and moving the two file pointers.

use super::File;
use crate::error;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Whence {
    Start,
    Current,
    End,
}

impl File {
    pub fn position(&self) -> Result<usize> {
        self.mode.allows_random_access()?;
        Ok(*self.pointer.lock())
    }

    pub fn shared_position(&self) -> Result<usize> {
        self.shared_pointer.update(Ok)
    }

    pub fn seek(&self, offset: isize, whence: Whence) -> Result<()> {
        self.mode.allows_random_access()?;
        let mut pointer = self.pointer.lock();
        *pointer = self.sought(*pointer, offset, whence)?;
        Ok(())
    }

    pub async fn seek_shared(&self, offset: isize, whence: Result<Whence>) -> Result<()> {
        let (meeting, goal) = (self.meeting(), self.mode.allows_random_access().and(whence));
        let (offset, whence) = meeting.agree_on("offset or whence", goal.map(|whence| (offset, whence))).await?;
        meeting.led(|| self.shared_pointer.update(|current| self.sought(current, offset, whence))).await.map(drop)
    }

    fn sought(&self, current: usize, offset: isize, whence: Whence) -> Result<usize> {
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => self.view().etypes_before(self.size()?),
        };
        let goal = (origin as isize).checked_add(offset).and_then(|goal| usize::try_from(goal).ok());
        goal.ok_or_else(|| error!(Arg, "offset is {offset}: from position {origin}, that leaves the view"))
    }
}
