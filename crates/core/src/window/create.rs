//! Making and freeing windows. Whether memory could be had is agreed on, so all members fail or none does.

use std::sync::Arc;

use ferry_datatype::{Buffer, Memory, Shared};
use ferry_os::{OtherProcess, ProcessKey};
use ferry_transport::Foreign;

use super::adapter::{self, Remotes};
use super::attached::{Attachments, Neighbour};
use super::control::Control;
use super::hints::{ALIGNMENT, Hints, NONCONTIGUOUS, SINGLE_ELEMENTS};
use super::messages::{Messages, Regions};
use super::segment;
use super::{Flavor, Member, Window, exposed};
use crate::collective::internal;
use crate::comm::Comm;
use crate::error::{Errhandler, HandlerSlot, Result, Target};
use crate::info::Info;
use crate::sync::Mutex;
use crate::{attribute, ensure, error, memory_kinds};

/// What a member shares in place of a number when it has failed.
const FAILED: usize = usize::MAX;

/// Lines take memory with the square of a host's members.
const MOST_WITH_LINES: usize = 256;

/// A window in the making.
struct Draft<'a> {
    /// The members agree on the program's communicator, which may have a board by now.
    parent: &'a Comm,
    flavor: Flavor,
    comm: Arc<Comm>,
    hints: Hints,
    members: Box<[Member]>,
    /// For each member, the first of those that share memory with it.
    leaders: Vec<usize>,
    /// For each member, the bytes that aligning its part may take. `None` if the parts must be contiguous.
    slacks: Option<Vec<usize>>,
    attachments: Option<Attachments>,
}

impl Window {
    pub fn create(memory: Buffer, unit: usize, info: Option<&Info>, comm: &Comm) -> Result<Arc<Window>> {
        let mut draft = Draft::new(Flavor::Created, memory.len(), unit, info, comm)?;
        let (control, memory) = (draft.map_or_part()?, exposed(memory));
        draft.find_routes(&memory)?;
        draft.finish(control, Some(memory))
    }

    pub fn create_dynamic(info: Option<&Info>, comm: &Comm) -> Result<Arc<Window>> {
        let mut draft = Draft::new(Flavor::Dynamic, usize::MAX, 1, info, comm)?;
        let control = draft.map_or_part()?;
        draft.meet_neighbours()?;
        draft.finish(control, None)
    }

    pub fn allocate(size: usize, unit: usize, info: Option<&Info>, comm: &Comm) -> Result<Arc<Window>> {
        let mut draft = Draft::new(Flavor::Allocated, size, unit, info, comm)?;
        let control = draft.map_or_part()?;
        let memory = draft.members[draft.comm.rank()].memory.clone();
        draft.finish(control, memory)
    }

    pub fn allocate_shared(size: usize, unit: usize, info: Option<&Info>, comm: &Comm) -> Result<Arc<Window>> {
        let mut draft = Draft::new(Flavor::Shared, size, unit, info, comm)?;
        ensure!(draft.is_on_one_host(), RmaShared, "comm spans several hosts or jobs");
        let control = draft.map_hosts()?;
        draft.finish(control, None)
    }

    /// Once this returns, no member accesses the memory any more.
    pub fn free(self: &Arc<Self>) -> Result<()> {
        self.check_idle()?;
        attribute::delete_all(self)?;
        self.barrier()?;
        if let Some(messages) = &self.messages {
            messages.close();
            // Until then an agent watches its lines, whose memory the host's leader may give to its next window.
            self.barrier()?;
        }
        self.remotes.iter().for_each(Remotes::conceal);
        self.let_go_of_heaps();
        Ok(())
    }

    /// The program may have sent from what `MPI_Win_shared_query` gave it, and so have had an adapter register that.
    fn let_go_of_heaps(&self) {
        let (process, heap) = (self.comm.process(), self.comm.runtime.progress.heap);
        if self.flavor == Flavor::Created && process.adapter().is_some() {
            let others = self.group().peers().zip(&self.members).filter(|&(peer, _)| peer != process.me());
            let mapped = others.filter_map(|(peer, member)| process.slot_of(peer).zip(member.memory.as_ref()));
            mapped.for_each(|(slot, memory)| heap.let_go(slot, memory));
        }
    }
}

impl<'a> Draft<'a> {
    fn new(flavor: Flavor, size: usize, unit: usize, info: Option<&Info>, parent: &'a Comm) -> Result<Self> {
        ensure!(!parent.is_inter(), Comm, "comm is an intercommunicator, on which no window can be made");
        let mut hints = Hints::new(flavor, info);
        hints.overrule(memory_kinds::SUPPORTED, Some(parent.memory_kinds()));
        let (comm, process) = (parent.private_copy(), parent.process());
        let is_near =
            |peer| if flavor == Flavor::Shared { process.shares_memory(peer) } else { process.shares_segment(peer) };
        let leader = comm.group().peers().position(is_near).unwrap_or(comm.rank());
        // An agent cannot give up on a latch whose holder has died.
        let must_part = flavor != Flavor::Shared && !ferry_settings::DIRECT_WINDOWS.get()
            || flavor == Flavor::Allocated
                && comm.runtime.failures.are_tolerated()
                && !comm.group().peers().all(is_near);
        let may_be_apart = flavor != Flavor::Shared || hints.get(NONCONTIGUOUS) == Some(true);
        let slack = hints.get(ALIGNMENT).unwrap_or(0_usize).saturating_sub(ferry_os::page_size());
        let all = share(parent, [size, unit, leader, must_part.into(), if may_be_apart { slack } else { FAILED }])?;
        let members = all.iter().map(|&[size, unit, ..]| Member { size, unit, ..Member::default() }).collect();
        let must_part = all.iter().any(|&[.., must_part, _]| must_part != 0);
        let leaders =
            all.iter().zip(0..).map(|(&[_, _, leader, ..], rank)| if must_part { rank } else { leader }).collect();
        let slacks: Option<_> = all.iter().map(|&[.., slack]| (slack != FAILED).then_some(slack)).collect();
        if slacks.is_none() {
            hints.overrule(NONCONTIGUOUS, Some("false"));
            hints.overrule(ALIGNMENT, None);
        }
        Ok(Self { parent, flavor, comm, hints, members, leaders, slacks, attachments: None })
    }

    fn is_on_one_host(&self) -> bool {
        self.leaders.iter().all(|&leader| leader == 0)
    }

    /// The ranks that share memory with this one.
    fn neighbours(&self) -> Vec<usize> {
        (0..self.leaders.len()).filter(|&rank| self.leaders[rank] == self.leaders[self.comm.rank()]).collect()
    }

    /// Without shared memory, each member is a host of its own.
    fn map_or_part(&mut self) -> Result<Control> {
        self.map_hosts().or_else(|error| {
            let apart = Vec::from_iter(0..self.leaders.len());
            if std::mem::replace(&mut self.leaders, apart) == self.leaders { Err(error) } else { self.map_hosts() }
        })
    }

    /// Puts each host's locks, and the memory that its members allocate, in one range, and maps it throughout the host.
    fn map_hosts(&mut self) -> Result<Control> {
        let (neighbours, runtime, me) = (self.neighbours(), self.comm.runtime, self.comm.rank());
        let ((starts, len), own) = (self.lay_out(&neighbours), neighbours.partition_point(|&rank| rank < me));
        let made = (own == 0).then(|| segment::allocate(runtime, len, neighbours.len() > 1)).transpose();
        let address = made.as_ref().ok().and_then(Option::as_ref).map_or([FAILED; 2], |&(_, address, _)| address);
        let addresses = share(self.parent, address)?;
        let made = made.map_err(|cause| error!(NoMem, "cannot map {len} bytes for the window: {cause}"))?;
        if let Some(leader) = self.leaders.iter().find(|&&leader| addresses[leader] == [FAILED; 2]) {
            return Err(error!(NoMem, "rank {leader} cannot map the memory of its host's members"));
        }
        let (mapped, reservation) = match made {
            Some((mapping, _, reservation)) => (Ok(Arc::new(mapping)), reservation),
            None => (segment::map(runtime, addresses[neighbours[0]], len).map(Arc::new), None),
        };
        // SAFETY: as in `exposed`.
        #[allow(unsafe_code)]
        let whole = mapped.as_ref().ok().map(|mapping| unsafe { Shared::of_mapping(mapping.clone()) });
        // Each member aligns its part by its own address, since the others map it elsewhere.
        let alignment = self.hints.get(ALIGNMENT).unwrap_or(1);
        let aligned =
            |whole: &Shared| starts[own] + whole.source().base().wrapping_add(starts[own]).align_offset(alignment);
        let starts = share(self.parent, [whole.as_ref().map_or(FAILED, aligned)])?;
        let mapping = mapped.map_err(|cause| error!(NoMem, "cannot map {len} bytes of shared memory: {cause}"))?;
        let whole = whole.filter(|_| !starts.contains(&[FAILED]));
        let whole = whole.ok_or_else(|| error!(NoMem, "another member cannot map the window's shared memory"))?;
        for (place, &rank) in neighbours.iter().enumerate() {
            let (is_allocated, member) = (self.is_allocated(), &mut self.members[rank]);
            // An empty part has an address only where programs work out their neighbours' from it.
            let has_address = is_allocated && (self.slacks.is_none() || member.size > 0);
            (member.place, member.memory) =
                (Some(place), whole.part(starts[rank][0], member.size).filter(|_| has_address));
        }
        let bell = |rank| runtime.progress.host.doorbell_of(self.slot_of(rank));
        let members = neighbours.iter().map(|&rank| (rank, bell(rank))).collect();
        Ok(Control::new((mapping, reservation), members, own, self.has_lines(neighbours.len())))
    }

    fn is_allocated(&self) -> bool {
        matches!(self.flavor, Flavor::Allocated | Flavor::Shared)
    }

    fn has_lines(&self, neighbours: usize) -> bool {
        !self.is_allocated() && (2..=MOST_WITH_LINES).contains(&neighbours)
    }

    fn slot_of(&self, neighbour: usize) -> usize {
        self.comm.process().slot_of(self.comm.group().peer(neighbour)).expect("a neighbour is on this host")
    }

    /// Where each neighbour's part starts, and the length of the whole.
    fn lay_out(&self, neighbours: &[usize]) -> (Vec<usize>, usize) {
        let (page, most) = (ferry_os::page_size(), 1 << 50);
        let (mut starts, mut end) =
            (Vec::new(), Control::bytes(neighbours.len(), self.has_lines(neighbours.len())).next_multiple_of(page));
        for &rank in neighbours {
            let size = if self.is_allocated() { self.members[rank].size.min(most) } else { 0 };
            starts.push(end);
            // Parts on pages of their own share no cache line, and lie near the rank that first touches them.
            end += self.slacks.as_ref().map_or(size, |slacks| (size + slacks[rank]).next_multiple_of(page));
        }
        (starts, end.next_multiple_of(page))
    }

    /// For the program's own memory: maps that of the neighbours where it lies in their heaps.
    #[allow(unsafe_code)]
    fn find_routes(&mut self, own: &Shared) -> Result<()> {
        let (progress, is_in_host) = (self.comm.runtime.progress, own.source().memory() == Memory::Host);
        // A dead member's process id may go to another process, and see `must_part`.
        let is_offered = is_in_host && !progress.tolerates_failures;
        let place = progress.heap.place_of(own.address(), own.size()).filter(|_| is_offered).unwrap_or(0);
        let [id, word, value] = own_process(is_offered);
        let all = share(self.parent, [place, own.address(), id, word, value])?;
        for rank in self.neighbours() {
            let ([place, address, key @ ..], slot, member) = (all[rank], self.slot_of(rank), &mut self.members[rank]);
            if rank == self.comm.rank() {
                member.memory = Some(own.clone());
                continue;
            }
            // SAFETY: the member exposes these bytes in the window, and as in `exposed`.
            unsafe {
                member.memory = progress.heap.bytes(slot, place, member.size);
                let foreign = |process| Box::new(Foreign::new(slot, process, address, member.size));
                member.foreign = other_process(key).map(foreign);
            }
        }
        Ok(())
    }

    /// For a dynamic window: learns how to reach what the neighbours will attach.
    fn meet_neighbours(&mut self) -> Result<()> {
        let is_offered = !self.comm.runtime.progress.tolerates_failures;
        let keys = share(self.parent, own_process(is_offered))?;
        let neighbour = |rank: usize| {
            let process = other_process(keys[rank]).filter(|_| rank != self.comm.rank());
            Neighbour::new(self.slot_of(rank), process)
        };
        self.attachments = is_offered.then(|| Attachments(self.neighbours().into_iter().map(neighbour).collect()));
        Ok(())
    }

    /// Collective. Gives the members' addresses if all want the adapters' atomics, and those reach all memory.
    fn agree_on_atomics(
        &self,
        control: &Control,
        remotes: Option<&Remotes>,
        base: usize,
    ) -> Result<Option<Box<[usize]>>> {
        let targets = Vec::from_iter((0..self.members.len()).filter(|&rank| self.members[rank].size > 0));
        let is_able = remotes.is_some_and(|remotes| remotes.can_update(&self.comm, &targets));
        if is_able {
            // This keeps atomic instructions off the member.
            drop(control.latch_own());
        }
        let bases = share(self.parent, [if is_able { base } else { FAILED }])?.into_flattened();
        Ok((!bases.contains(&FAILED)).then(|| bases.into()))
    }

    /// A window needs agents if any member cannot reach another's locks and memory itself.
    fn finish(mut self, control: Control, own: Option<Shared>) -> Result<Arc<Window>> {
        let (control, mut regions) = (Arc::new(control), Regions::default());
        let (mut messages, mut remotes, base) = (None, None, own.as_ref().map_or(0, Shared::address));
        if !(self.is_allocated() && self.is_on_one_host()) {
            let is_far = !self.is_on_one_host() && ferry_settings::DIRECT_WINDOWS.get();
            let exposure = own.as_ref().filter(|_| is_far).and_then(|own| adapter::expose(&self.comm, own));
            own.map_or(Ok(()), |memory| regions.attach(0, memory))?;
            if self.comm.runtime.failures.are_tolerated() {
                // Later, turning over might wait for a member that has died.
                drop(control.latch_own());
            }
            let opened = Messages::open(&self.comm, control.clone(), regions);
            let is_direct = |member: &Member| member.place.is_some() && (member.memory.is_some() || member.size == 0);
            let key_len = exposure.as_ref().map_or(0, |it| it.key().len());
            let wants_atomics = is_far && self.hints.is(SINGLE_ELEMENTS, "true");
            let own = [self.members.iter().all(is_direct).into(), key_len, wants_atomics.into()];
            let all = share(self.parent, own).inspect_err(|_| opened.close())?;
            remotes = Remotes::trade_keys(&self.comm, exposure, &Vec::from_iter(all.iter().map(|&[_, len, _]| len)))?;
            if all.iter().all(|&[.., wants_atomics]| wants_atomics != 0) {
                let bases = self.agree_on_atomics(&control, remotes.as_ref(), base).inspect_err(|_| opened.close())?;
                remotes = remotes.map(|remotes| remotes.with_atomics(bases));
            }
            if all.iter().any(|&[is_direct, ..]| is_direct == 0) { messages = Some(opened) } else { opened.close() }
        }
        if self.hints.is(SINGLE_ELEMENTS, "true") && remotes.as_ref().is_none_or(|it| it.atomic_bases.is_none()) {
            self.hints.overrule(SINGLE_ELEMENTS, Some("false"));
        }
        let Self { flavor, comm, hints, members, leaders, attachments, .. } = self;
        let far_leaders =
            (0..leaders.len()).filter(|&rank| leaders[rank] == rank && members[rank].place.is_none()).collect();
        let (hints, handler) = (Mutex::new(hints), HandlerSlot::new(Target::Window, Errhandler::fatal()));
        let (identity, epochs, short_copies, attributes, name) = Default::default();
        let window = Window {
            identity,
            flavor,
            comm,
            members,
            far_leaders,
            control,
            messages,
            remotes,
            attachments,
            short_copies,
            epochs,
            hints,
            handler,
            attributes,
            name,
        };
        window.serve_in_background();
        Ok(Arc::new(window))
    }
}

/// What lets the kernel copy this process's memory for the others, or else zero.
fn own_process(is_offered: bool) -> [usize; 3] {
    if is_offered && ferry_settings::CROSS_MEMORY.get() {
        OtherProcess::own_key().map(|it| it as usize)
    } else {
        [0; _]
    }
}

fn other_process(key: [usize; 3]) -> Option<ProcessKey> {
    (key[0] != 0 && ferry_settings::CROSS_MEMORY.get()).then(|| key.map(|it| it as u64))
}

/// Every member's numbers, by rank.
fn share<const N: usize>(comm: &Comm, own: [usize; N]) -> Result<Vec<[usize; N]>> {
    let all = internal::allgather_now(comm, own.map(usize::to_le_bytes).as_flattened())?;
    Ok(all.as_chunks().0.as_chunks().0.iter().map(|words| words.map(usize::from_le_bytes)).collect())
}
