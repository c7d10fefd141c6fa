//! Communicators.

use ferry_core::attribute::{self, Cached};
use ferry_core::construct::{self, Bridge, SplitType};
use ferry_core::group::Comparison;
use ferry_core::progress::{Activity, Runner};

use super::prelude::*;

enumeration!(SplitType, Arg, {
    Shared = COMM_TYPE_SHARED, HardwareGuided = COMM_TYPE_HW_GUIDED, HardwareUnguided = COMM_TYPE_HW_UNGUIDED,
    ResourceGuided = COMM_TYPE_RESOURCE_GUIDED,
});

pub type NewComm = Out<Option<Arc<Comm>>>;

impl NewComm {
    /// A constructor that fails leaves the null handle.
    #[inline]
    pub fn made_by<T: Into<Option<Arc<Comm>>>>(&self, constructor: impl FnOnce() -> Result<T>) -> Result<()> {
        match constructor() {
            Ok(comm) => self.write(comm.into()),
            Err(error) => self.write(None).and(Err(error)),
        }
    }
}

pub fn hints(info: &Option<Ref<Info>>) -> Option<&Info> {
    info.as_ref().map(|info| &***info)
}

/// `None` for `MPI_UNDEFINED`.
fn unless_undefined<T: Decode>(name: &str, value: i64) -> Result<Option<T>> {
    (value != c::UNDEFINED.value()).then(|| T::decode(value).map_err(|error| error.argument(name, value))).transpose()
}

fn checked_tag(tag: Tag) -> Result<i32> {
    if let Tag::Number(tag @ 0..) = tag { Ok(tag) } else { Err(error!(Tag, "tag is {tag}: it must be 0 or more")) }
}

#[inline(always)]
pub fn comm_size(comm: Lent<Comm>, size: Out<usize>) -> Result<()> {
    size.write(comm.size())
}

#[inline(always)]
pub fn comm_rank(comm: Lent<Comm>, rank: Out<usize>) -> Result<()> {
    rank.write(comm.rank())
}

#[inline(always)]
pub fn comm_group(comm: Lent<Comm>, group: Out<i64>) -> Result<()> {
    group.write(comm.group().encode()?)
}

#[inline(always)]
pub fn comm_compare(comm1: Lent<Comm>, comm2: Lent<Comm>, result: Out<Comparison>) -> Result<()> {
    result.write(comm1.compare(&comm2))
}

pub fn comm_dup(comm: Ref<Comm>, newcomm: NewComm) -> Result<()> {
    newcomm.made_by(|| comm.duplicate(None))
}

pub fn comm_dup_with_info(comm: Ref<Comm>, info: Option<Ref<Info>>, newcomm: NewComm) -> Result<()> {
    newcomm.made_by(|| comm.duplicate_for_threads(hints(&info)))
}

pub fn comm_idup(comm: Ref<Comm>, newcomm: NewComm, request: Out<Request>) -> Result<()> {
    comm_idup_with_info(comm, None, newcomm, request)
}

pub fn comm_idup_with_info(
    comm: Ref<Comm>,
    info: Option<Ref<Info>>,
    newcomm: NewComm,
    request: Out<Request>,
) -> Result<()> {
    request.write(comm.request(match newcomm.made_by(|| comm.duplicate(hints(&info))) {
        // Only the call that completes a request reports a failed process.
        Err(error) if error.comes_from_failure() => comm.start_collective(Runner::AnyThread, async { Err(error) }),
        made => made.map(|()| Activity::Done)?,
    })?)
}

pub fn comm_create(comm: Ref<Comm>, group: Ref<Group>, newcomm: NewComm) -> Result<()> {
    newcomm.made_by(|| comm.create(&group))
}

pub fn comm_create_group(comm: Ref<Comm>, group: Ref<Group>, tag: Tag, newcomm: NewComm) -> Result<()> {
    newcomm.made_by(|| comm.create_group(&group, checked_tag(tag)?))
}

pub fn comm_split(comm: Ref<Comm>, color: i64, key: i32, newcomm: NewComm) -> Result<()> {
    newcomm.made_by(|| comm.split(unless_undefined("color", color)?, key))
}

pub fn comm_split_type(
    comm: Ref<Comm>,
    split_type: i64,
    key: i32,
    info: Option<Ref<Info>>,
    newcomm: NewComm,
) -> Result<()> {
    newcomm.made_by(|| comm.split_type(unless_undefined("split_type", split_type)?, key, hints(&info)))
}

pub fn get_hw_resource_info(hw_info: Out<Arc<Info>>) -> Result<()> {
    hw_info.write(construct::hardware_resources())
}

pub fn comm_free(comm: InOut<Ref<Comm>>) -> Result<()> {
    let freed = comm.lent_to_free()?;
    if !freed.attributes().were_never_used() {
        attribute::delete_all(&freed.share())?;
    }
    // A callback may have freed it.
    let freed = comm.lent_to_free()?;
    LIBRARY.tools.diagnosis.note_freed(&freed);
    freed.disown_requests();
    comm.release(freed)
}

pub fn comm_set_info(comm: Ref<Comm>, info: Option<Ref<Info>>) -> Result<()> {
    info.inspect(|info| comm.set_hints(info));
    Ok(())
}

pub fn comm_get_info(comm: Ref<Comm>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.write(comm.hints_in_use())
}

#[inline(always)]
pub fn comm_test_inter(comm: Lent<Comm>, flag: Out<bool>) -> Result<()> {
    flag.write(comm.is_inter())
}

#[inline(always)]
pub fn comm_remote_size(comm: Lent<Comm>, size: Out<usize>) -> Result<()> {
    size.write(comm.checked_remote_group()?.size())
}

pub fn comm_remote_group(comm: Ref<Comm>, group: Out<Arc<Group>>) -> Result<()> {
    group.write(comm.checked_remote_group()?.clone())
}

pub fn intercomm_create(
    local_comm: Ref<Comm>,
    local_leader: Rank,
    peer_comm: Late<Ref<Comm>>,
    remote_leader: Rank,
    tag: Tag,
    newintercomm: NewComm,
) -> Result<()> {
    let bridge = || Bridge::over(&*peer_comm.get()?, remote_leader, checked_tag(tag)?);
    newintercomm.made_by(|| local_comm.join_group(local_leader, bridge))
}

pub fn intercomm_merge(intercomm: Ref<Comm>, high: bool, newintracomm: NewComm) -> Result<()> {
    newintracomm.made_by(|| intercomm.merge(high))
}
