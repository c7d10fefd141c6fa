//! Sessions. All share the process's one runtime.

use std::sync::Arc;

use crate::error::{Errhandler, HandlerSlot, Raises, Result, Target};
use crate::info::Info;
use crate::object::Identity;
use crate::send_buffer::SendBuffer;
use crate::{error, memory_kinds};

const THREAD_LEVEL: &str = "thread_level";
const THREAD_LEVELS: [(&str, ThreadLevel); 4] = [
    ("MPI_THREAD_SINGLE", ThreadLevel::Single),
    ("MPI_THREAD_FUNNELED", ThreadLevel::Funneled),
    ("MPI_THREAD_SERIALIZED", ThreadLevel::Serialized),
    ("MPI_THREAD_MULTIPLE", ThreadLevel::Multiple),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

pub struct Session {
    identity: Identity,
    handler: HandlerSlot,
    /// Every level works, so this is the one asked for.
    pub(crate) thread_level: ThreadLevel,
    memory_kinds: String,
    pub send_buffer: SendBuffer,
}

crate::object!(Session);

impl Raises for Session {
    fn handler(&self) -> &HandlerSlot {
        &self.handler
    }
}

impl Session {
    pub(crate) fn new(info: Option<&Info>, handler: Arc<Errhandler>) -> Result<Arc<Session>> {
        let thread_level = thread_level_in(info)?;
        Ok(Arc::new(Session {
            identity: Identity::default(),
            handler: HandlerSlot::new(Target::Session, handler),
            thread_level,
            memory_kinds: info.and_then(memory_kinds::granted_to).unwrap_or_else(|| memory_kinds::at_launch().into()),
            send_buffer: SendBuffer::default(),
        }))
    }

    pub fn memory_kinds(&self) -> &str {
        &self.memory_kinds
    }

    pub fn hints_in_use(&self) -> Arc<Info> {
        Info::from_pairs([
            (THREAD_LEVEL, THREAD_LEVELS[self.thread_level as usize].0),
            (memory_kinds::SUPPORTED, &self.memory_kinds),
        ])
    }
}

fn thread_level_in(info: Option<&Info>) -> Result<ThreadLevel> {
    let Some((info, wanted)) = info.and_then(|info| Some((info, info.text(THREAD_LEVEL)?))) else {
        return Ok(ThreadLevel::Multiple);
    };
    let unknown = || {
        error!(
            InfoValue,
            "thread_level is {wanted:?}: it must be one of {}",
            THREAD_LEVELS.map(|(name, _)| name).join(", ")
        )
    };
    info.keyword(THREAD_LEVEL, THREAD_LEVELS.map(|(name, level)| (level, name))).ok_or_else(unknown)
}
