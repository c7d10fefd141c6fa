//! Making and freeing windows. Whether memory could be had is agreed on, so all members fail or none does.

use std::sync::Arc;

use ferry_datatype::{Buffer, Shared};

use super::control::Control;
use super::hints::{ALIGNMENT, Hints, NONCONTIGUOUS};
use super::messages::Agent;
use super::segment;
use super::{Flavor, Member, Path, Window, exposed};
use crate::collective::internal;
use crate::comm::Comm;
use crate::error::{Errhandler, HandlerSlot, Result, Target};
use crate::info::Info;
use crate::sync::Mutex;
use crate::{attribute, ensure, error, memory_kinds};

/// What a member shares in place of a number when it has failed.
const FAILED: usize = usize::MAX;
/// Private memory starts on a cache line.
const LEAST_ALIGNMENT: usize = 64;

/// A window in the making.
struct Draft {
    flavor: Flavor,
    comm: Arc<Comm>,
    hints: Hints,
    members: Box<[Member]>,
}

impl Window {
    pub fn create(memory: Buffer, unit: usize, info: Option<&Info>, comm: &Comm) -> Result<Arc<Window>> {
        Draft::new(Flavor::Created, memory.len(), unit, info, comm)?.with_agent(Some(exposed(memory)))
    }

    pub fn create_dynamic(info: Option<&Info>, comm: &Comm) -> Result<Arc<Window>> {
        Draft::new(Flavor::Dynamic, usize::MAX, 1, info, comm)?.with_agent(None)
    }

    pub fn allocate(size: usize, unit: usize, info: Option<&Info>, comm: &Comm) -> Result<Arc<Window>> {
        let mut draft = Draft::new(Flavor::Allocated, size, unit, info, comm)?;
        let is_direct = ferry_settings::DIRECT_WINDOWS.get()
            && comm.group().peers().all(|peer| comm.process().shares_segment(peer));
        if !share(&draft.comm, [is_direct.into()])?.contains(&[0])
            && let Ok(control) = draft.map_all()
        {
            return Ok(draft.finish(Path::Direct(control)));
        }
        let memory = draft.allocate_own(size)?;
        draft.with_agent(Some(memory))
    }

    pub fn allocate_shared(size: usize, unit: usize, info: Option<&Info>, comm: &Comm) -> Result<Arc<Window>> {
        let mut draft = Draft::new(Flavor::Shared, size, unit, info, comm)?;
        ensure!(
            comm.group().peers().all(|peer| comm.process().shares_memory(peer)),
            RmaShared,
            "comm spans several hosts or jobs"
        );
        let control = draft.map_all()?;
        Ok(draft.finish(Path::Direct(control)))
    }

    /// Once this returns, no member accesses the memory any more.
    pub fn free(self: &Arc<Self>) -> Result<()> {
        self.check_idle()?;
        attribute::delete_all(self)?;
        let met = self.barrier();
        match &self.path {
            Path::Direct(_) => met,
            Path::Messages(agent) => met.and(agent.stop()),
        }
    }
}

impl Draft {
    fn new(flavor: Flavor, size: usize, unit: usize, info: Option<&Info>, comm: &Comm) -> Result<Self> {
        ensure!(!comm.is_inter(), Comm, "comm is an intercommunicator, on which no window can be made");
        let mut hints = Hints::new(flavor, info);
        hints.overrule(memory_kinds::SUPPORTED, Some(comm.memory_kinds()));
        let comm = comm.private_copy();
        let member = |[size, unit]: [usize; 2]| Member { size, unit, memory: None, access: 0.into() };
        let members = share(&comm, [size, unit])?.into_iter().map(member).collect();
        Ok(Self { flavor, comm, hints, members })
    }

    fn alignment(&self) -> usize {
        self.hints.get(ALIGNMENT).unwrap_or(1).max(LEAST_ALIGNMENT)
    }

    fn allocate_own(&self, size: usize) -> Result<Shared> {
        let padded = Buffer::zeroed(size.saturating_add(self.alignment())).ok().map(exposed);
        let memory = padded.and_then(|padded| padded.part(padded.source().base().align_offset(self.alignment()), size));
        let failed = share(&self.comm, [memory.is_none().into()])?.iter().position(|&[failed]| failed != 0);
        let rank = failed.unwrap_or(self.comm.rank());
        memory
            .filter(|_| failed.is_none())
            .ok_or_else(|| error!(NoMem, "rank {rank} cannot allocate {} bytes", self.members[rank].size))
    }

    /// Puts the locks and all members' memory in one range, and maps it everywhere.
    fn map_all(&mut self) -> Result<Control> {
        let (starts, len) = self.lay_out()?;
        let made = (self.comm.rank() == 0).then(|| segment::allocate(self.comm.runtime, len)).transpose();
        let address = made.as_ref().ok().and_then(Option::as_ref).map_or([FAILED; 2], |&(_, address, _)| address);
        let address = share(&self.comm, address)?[0];
        let made = made.map_err(|cause| error!(NoMem, "cannot map {len} bytes of shared memory: {cause}"))?;
        ensure!(address != [FAILED; 2], NoMem, "rank 0 cannot map {len} bytes of shared memory");

        let (mapped, reservation) = match made {
            Some((mapping, _, reservation)) => (Ok(Arc::new(mapping)), reservation),
            None => (segment::map(self.comm.runtime, address, len).map(Arc::new), None),
        };
        // SAFETY: as in `exposed`.
        #[allow(unsafe_code)]
        let whole = mapped.as_ref().ok().map(|mapping| unsafe { Shared::of_mapping(mapping.clone()) });
        // Each member aligns its part by its own address, since the others map it elsewhere.
        let (own, alignment) = (starts[self.comm.rank()], self.hints.get(ALIGNMENT).unwrap_or(1));
        let aligned = |whole: &Shared| own + whole.source().base().wrapping_add(own).align_offset(alignment);
        let starts = share(&self.comm, [whole.as_ref().map_or(FAILED, aligned)])?;
        let mapping = mapped.map_err(|cause| error!(NoMem, "cannot map {len} bytes of shared memory: {cause}"))?;
        let whole = whole.filter(|_| !starts.contains(&[FAILED]));
        let whole = whole.ok_or_else(|| error!(NoMem, "another member cannot map {len} bytes of shared memory"))?;
        let is_contiguous = self.hints.get(NONCONTIGUOUS) == Some(false);
        for (member, [start]) in self.members.iter_mut().zip(starts) {
            // An empty part has an address only where programs work out their neighbours' from it.
            member.memory = whole.part(start, member.size).filter(|part| is_contiguous || part.size() > 0);
        }
        Ok(Control::new(mapping, reservation))
    }

    /// Where each member's part starts, and the length of the whole.
    fn lay_out(&mut self) -> Result<(Vec<usize>, usize)> {
        let page = ferry_os::page_size();
        let may_be_apart = self.flavor == Flavor::Allocated || self.hints.get(NONCONTIGUOUS) == Some(true);
        let wishes = share(&self.comm, [may_be_apart.into(), self.alignment().saturating_sub(page)])?;
        // Parts on pages of their own share no cache line, and lie near the rank that first touches them.
        let are_apart = wishes.iter().all(|&[may_be_apart, _]| may_be_apart != 0);
        if !are_apart {
            self.hints.overrule(NONCONTIGUOUS, Some("false"));
            self.hints.overrule(ALIGNMENT, None);
        }
        let (mut end, limit) = (Control::bytes(self.members.len()).next_multiple_of(page), ferry_os::host_memory());
        let mut starts = Vec::new();
        for (member, [_, slack]) in self.members.iter().zip(wishes) {
            let size = member.size.min(limit);
            starts.push(end);
            end += if are_apart { (size + slack).next_multiple_of(page) } else { size };
        }
        ensure!(end <= limit, NoMem, "the window is larger than this host's {limit} bytes of memory");
        Ok((starts, end.next_multiple_of(page)))
    }

    fn with_agent(mut self, memory: Option<Shared>) -> Result<Arc<Window>> {
        self.members[self.comm.rank()].memory = memory.clone();
        let agent = Agent::spawn(self.comm.clone(), memory)?;
        let window = self.finish(Path::Messages(agent));
        window.serve_in_background();
        Ok(window)
    }

    fn finish(self, path: Path) -> Arc<Window> {
        let Self { flavor, comm, hints, members } = self;
        let (hints, handler) = (Mutex::new(hints), HandlerSlot::new(Target::Window, Errhandler::fatal()));
        let (identity, epochs, attributes, name) = Default::default();
        Arc::new(Window { identity, flavor, comm, members, path, epochs, hints, handler, attributes, name })
    }
}

/// Every member's numbers, by rank.
fn share<const N: usize>(comm: &Comm, own: [usize; N]) -> Result<Vec<[usize; N]>> {
    let all = comm.block_on(internal::allgather_bytes(comm, own.map(usize::to_le_bytes).as_flattened()))?;
    Ok(all.as_chunks().0.as_chunks().0.iter().map(|words| words.map(usize::from_le_bytes)).collect())
}
