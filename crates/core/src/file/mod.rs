//! Files: opening, closing and the other calls that move no data.

mod access;
mod agreement;
mod datarep;
mod disk;
mod hints;
mod lock_directory;
mod mode;
mod path;
mod pointers;
mod region;
mod shared_pointer;
mod sieving;
mod stream;
mod two_phase;
mod view;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use access::{Access, Data, Direction, Manner, Position, Split};
use agreement::Meeting;
pub use datarep::{Conversion, Datarep, Datareps};
use disk::Disk;
use hints::{Hints, Switch};
pub use mode::Mode;
pub use pointers::Whence;
use shared_pointer::SharedPointer;
pub use view::View;

use crate::collective::internal::allgather_bytes;
use crate::comm::Comm;
use crate::error::{Errhandler, HandlerSlot, Raises, Result, Target};
use crate::group::Group;
use crate::info::Info;
use crate::object::Identity;
use crate::status::Status;
use crate::sync::Mutex;
use crate::types::Type;
use crate::{ensure, memory_kinds};

/// Each collective method takes its arguments as a `Result`, so that one rank's bad argument fails the call on all.
pub struct File {
    identity: Identity,
    handler: HandlerSlot,
    comm: Arc<Comm>,
    hosts: usize,
    mode: Mode,
    disk: Disk,
    hints: Mutex<Hints>,
    /// The hints on memory allocation kinds, which are only reported.
    memory_kinds: Arc<Info>,
    view: Mutex<Arc<View>>,
    /// In etypes, as the shared one is.
    pointer: Mutex<usize>,
    shared_pointer: SharedPointer,
    is_atomic: AtomicBool,
    split: Mutex<Option<(Split, Status)>>,
}

/// `MPI_FILE_NULL`, whose handler gets the errors that have no file, and is given to each new file.
pub struct NoFile {
    identity: Identity,
    handler: HandlerSlot,
}

crate::object!(File);
crate::object!(NoFile);

impl Raises for File {
    fn handler(&self) -> &HandlerSlot {
        &self.handler
    }
}

impl Raises for NoFile {
    fn handler(&self) -> &HandlerSlot {
        &self.handler
    }
}

impl NoFile {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            identity: Identity::default(),
            handler: HandlerSlot::new(Target::File, Errhandler::returning()),
        })
    }
}

impl File {
    pub async fn open(
        no_file: &NoFile,
        comm: &Comm,
        name: &[u8],
        mode: Result<Mode>,
        info: Option<&Info>,
    ) -> Result<Arc<File>> {
        ensure!(!comm.is_inter(), Comm, "comm is an intercommunicator");
        let memory_kinds = Info::from_pairs([(memory_kinds::SUPPORTED, comm.memory_kinds())]);
        note_asserted_kinds(&memory_kinds, info);
        let comm = comm.private_copy();
        let hosts = count_hosts(&comm).await?;
        let meeting = Meeting::of(&comm);
        let mode = meeting.agree_on("amode", mode).await?;
        let hints = meeting.share_hints(Hints::new(comm.size(), hosts).with(info, comm.size())).await?;
        let disk = Disk::open_together(&meeting, name, mode, &hints, info).await?;
        let start = meeting.led(|| if mode.append { disk.size() } else { Ok(0) }).await?;
        let shared_pointer = SharedPointer::create(&comm, &disk, hosts, start).await?;
        Ok(Arc::new(File {
            identity: Identity::default(),
            handler: HandlerSlot::new(Target::File, no_file.handler.get()),
            comm,
            hosts,
            mode,
            disk,
            hints: Mutex::new(hints),
            memory_kinds,
            view: Mutex::new(View::of_bytes()),
            pointer: Mutex::new(start),
            shared_pointer,
            is_atomic: AtomicBool::new(false),
            split: Mutex::new(None),
        }))
    }

    pub async fn close(&self) -> Result<()> {
        let (meeting, deletes) = (self.meeting(), self.mode.delete_on_close);
        let stored = if deletes { Ok(()) } else { self.disk.sync() };
        // NFS leaves a deleted file in its directory, under another name, until the host has closed it.
        if meeting.any(stored.map(|()| self.disk.is_cached())).await? {
            self.shared_pointer.close();
            meeting.agree(self.disk.close()).await?;
        }
        if deletes {
            meeting.led(|| self.disk.delete().map(|()| 0)).await?;
            self.disk.forget_name();
        }
        Ok(())
    }

    pub fn delete(name: &[u8]) -> Result<()> {
        path::delete(&path::path_of(name)?)
    }

    pub async fn sync(&self) -> Result<()> {
        self.meeting().agree(self.disk.sync()).await
    }

    pub fn size(&self) -> Result<usize> {
        self.disk.size()
    }

    pub async fn set_size(&self, size: Result<usize>) -> Result<()> {
        self.resize(size, Disk::set_size).await
    }

    pub async fn preallocate(&self, size: Result<usize>) -> Result<()> {
        self.resize(size, Disk::preallocate).await
    }

    async fn resize(&self, size: Result<usize>, change: fn(&Disk, usize) -> Result<()>) -> Result<()> {
        let (meeting, allowed) = (self.meeting(), self.mode.allows(Direction::Write));
        let size = meeting.agree_on("size", allowed.and(self.mode.allows_random_access()).and(size)).await?;
        meeting.led(|| change(&self.disk, size).map(|()| size)).await.map(drop)
    }

    pub fn group(&self) -> &Arc<Group> {
        self.comm.group()
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub async fn set_hints(&self, info: Option<&Info>) -> Result<()> {
        let wanted = self.hints.lock().with(info, self.comm.size());
        let hints = self.meeting().share_hints(wanted).await?;
        *self.hints.lock() = hints;
        note_asserted_kinds(&self.memory_kinds, info);
        Ok(())
    }

    pub fn hints_in_use(&self) -> Arc<Info> {
        let info = self.hints().describe();
        self.disk.describe(&info);
        self.memory_kinds.pairs().into_iter().for_each(|(key, value)| info.set(key, value));
        info
    }

    fn hints(&self) -> Hints {
        let hints = *self.hints.lock();
        if self.disk.can_sieve_writes() { hints } else { Hints { sieves_writes: Switch::Disable, ..hints } }
    }

    pub fn is_atomic(&self) -> bool {
        self.is_atomic.load(Relaxed)
    }

    pub async fn set_atomic(&self, flag: bool) -> Result<()> {
        let possible = if flag { self.disk.check_locks(self.hosts) } else { Ok(()) };
        self.is_atomic.store(self.meeting().agree_on("flag", possible.map(|()| flag)).await?, Relaxed);
        Ok(())
    }

    pub fn view(&self) -> Arc<View> {
        self.view.lock().clone()
    }

    /// With `at_shared_pointer`, the view's own displacement gives way to where the shared file pointer is.
    pub async fn set_view(&self, view: Result<View>, at_shared_pointer: bool, info: Option<&Info>) -> Result<()> {
        let meeting = self.meeting();
        let view = view.and_then(|view| view.check(self.mode, at_shared_pointer));
        let datarep = view.as_ref().map(|view| view.datarep.name().to_vec()).map_err(Clone::clone);
        meeting.agree_on("datarep", datarep).await?;
        let (mut view, shared) = (view?, meeting.led(|| self.shared_pointer.reset(at_shared_pointer)).await?);
        if at_shared_pointer {
            view.displacement = self.view().byte_offset(shared)?;
        }
        (*self.view.lock(), *self.pointer.lock()) = (Arc::new(view), 0);
        self.set_hints(info).await
    }

    pub fn type_extent(&self, datatype: &Arc<Type>) -> Result<isize> {
        Ok(self.view().datarep.layout_of(datatype)?.extent())
    }

    fn meeting(&self) -> Meeting<'_> {
        Meeting::of(&self.comm)
    }
}

fn note_asserted_kinds(reported: &Info, given: Option<&Info>) {
    if let Some(kinds) = given.and_then(memory_kinds::asserted_in) {
        reported.set(memory_kinds::ASSERTED, kinds);
    }
}

async fn count_hosts(comm: &Comm) -> Result<usize> {
    let all = allgather_bytes(comm, &rustc_hash::FxBuildHasher.hash_one(ferry_os::host_name()).to_le_bytes()).await?;
    Ok(all.chunks(size_of::<u64>()).collect::<rustc_hash::FxHashSet<_>>().len())
}
