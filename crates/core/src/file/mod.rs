//! Files: opening, closing and the other calls that move no data.

mod access;
mod agreement;
mod clerk;
mod datarep;
mod disk;
mod hints;
mod lock_directory;
mod mode;
mod path;
mod pointer_file;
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
use clerk::Clerk;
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
    clerk: Clerk,
    hints: Mutex<Hints>,
    /// The hints on memory allocation kinds, which are only reported.
    memory_kinds: Arc<Info>,
    view: Mutex<Arc<View>>,
    /// Whether any rank's view does. Otherwise none sieves, and collective buffering gains nothing.
    has_gaps: AtomicBool,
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
        let hints_for = |stripes| Hints::new(comm.size(), hosts, stripes).with(info, comm.size());
        let (disk, hints) = Disk::open_together(&meeting, name, mode, info, hints_for).await?;
        let start = if mode.append { meeting.led(|| disk.size()).await? } else { 0 };
        let shared_pointer = SharedPointer::create(&comm, &disk, hosts, start).await?;
        Ok(Arc::new(File {
            identity: Identity::default(),
            handler: HandlerSlot::new(Target::File, no_file.handler.get()),
            comm,
            hosts,
            mode,
            disk,
            clerk: Clerk::default(),
            hints: Mutex::new(hints),
            memory_kinds,
            view: Mutex::new(View::of_bytes()),
            has_gaps: AtomicBool::new(false),
            pointer: Mutex::new(start),
            shared_pointer,
            is_atomic: AtomicBool::new(false),
            split: Mutex::new(None),
        }))
    }

    pub async fn close(&self) -> Result<()> {
        self.settle().await;
        let (meeting, deletes) = (self.meeting(), self.mode.delete_on_close);
        let stored = if deletes { Ok(()) } else { self.disk.sync() };
        let is_cached = meeting.any(stored.map(|()| self.disk.is_cached())).await?;
        self.shared_pointer.close();
        // NFS leaves a deleted file in its directory, under another name, until the host has closed it.
        if is_cached {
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
        self.settle().await;
        self.meeting().agree(self.disk.sync()).await
    }

    /// Leaves nothing under way, and no notice standing.
    async fn settle(&self) {
        self.clerk.catch_up(self.comm.runtime.progress).await;
        self.disk.resume_locking(self.has_gaps.load(Relaxed));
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
        self.settle().await;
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
        self.meeting().share_hints(Ok(wanted)).await.map(|hints| self.adopt(hints, info))
    }

    fn adopt(&self, hints: Hints, info: Option<&Info>) {
        *self.hints.lock() = hints;
        note_asserted_kinds(&self.memory_kinds, info);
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
        self.settle().await;
        let (meeting, view) = (self.meeting(), view.and_then(|view| view.check(self.mode, at_shared_pointer)));
        let mut words = [0; 2 + Hints::WORDS];
        words[0] = view.as_ref().is_ok_and(View::has_gaps).into();
        words[1] = (at_shared_pointer || self.shared_pointer.may_have_moved()).into();
        words[2..].copy_from_slice(&meeting.words_for(self.hints.lock().with(info, self.comm.size())));
        let datarep = view.as_ref().map(|view| view.datarep.name()).map_err(Clone::clone);
        let [has_gaps, has_moved, hints @ ..] = meeting.compare("datarep", datarep, words).await?;
        let mut view = view?;
        if has_moved != 0 {
            let shared = meeting.led(|| self.shared_pointer.reset(at_shared_pointer)).await?;
            self.shared_pointer.note_reset();
            if at_shared_pointer {
                view.displacement = self.view().byte_offset(shared)?;
            }
        }
        (*self.view.lock(), *self.pointer.lock()) = (Arc::new(view), 0);
        self.has_gaps.store(has_gaps != 0, Relaxed);
        self.disk.resume_locking(has_gaps != 0);
        self.adopt(Hints::from_words(hints), info);
        Ok(())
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
