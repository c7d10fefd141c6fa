//! The datatype and its queries.

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::layout::{Layout, Loop};
use crate::summary::{self, Bounds, Summary};
use crate::{Predefined, Result, TypeError};

/// The deepest nesting of a datatype, which bounds the stack that dropping it takes. A constructor adds one level, a
/// vector of longer blocks two, and an array type up to four for each dimension.
pub const MAX_DEPTH: usize = 2048;

/// An immutable type map with its bounds.
#[derive(Clone)]
pub struct Datatype(Kind);

#[derive(Clone)]
enum Kind {
    Predefined(&'static Summary),
    Derived(Arc<Derived>),
}

struct Derived {
    summary: Summary,
    /// Only the members that hold data.
    members: Vec<Member>,
    layout: Layout,
}

/// `count` items of `datatype`, the first at `offset` and each `stride` bytes after the last.
pub(crate) struct Member {
    pub offset: isize,
    pub count: usize,
    pub stride: isize,
    pub datatype: Datatype,
}

impl Member {
    pub fn block(offset: isize, count: usize, datatype: &Datatype) -> Member {
        Member { offset, count, stride: datatype.extent(), datatype: datatype.clone() }
    }

    fn compile(&self) -> Loop {
        self.datatype.layout().repeated(self.count, self.stride).shifted(self.offset)
    }
}

impl From<Predefined> for Datatype {
    #[inline]
    fn from(predefined: Predefined) -> Datatype {
        Datatype::predefined(predefined)
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_predefined() {
            Some(predefined) => f.write_str(predefined.name()),
            None => write!(f, "derived type of size {} and extent {}", self.size(), self.extent()),
        }
    }
}

impl Datatype {
    #[inline(always)]
    pub const fn predefined(predefined: Predefined) -> Datatype {
        Datatype(Kind::Predefined(&summary::PREDEFINED[predefined as usize]))
    }

    pub(crate) fn derived(mut members: Vec<Member>, bounds: Bounds) -> Result<Datatype> {
        let mut summary = Summary::derived(&members, bounds)?;
        if summary.depth > MAX_DEPTH {
            return Err(TypeError::TooDeep);
        }
        members.retain(|member| member.count > 0 && member.datatype.size() > 0);
        let layout = Layout::new(members.iter().map(Member::compile));
        summary.set_dense_limit(layout.is_one_run());
        Ok(Datatype(Kind::Derived(Arc::new(Derived { summary, members, layout }))))
    }

    /// Does now what little compiling the constructor left for the first use.
    pub fn commit(&self) {
        self.layout().item();
    }

    /// The bytes of data in one item.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.summary().size
    }

    #[inline]
    pub fn lower_bound(&self) -> isize {
        self.summary().lower
    }

    #[inline]
    pub fn extent(&self) -> isize {
        self.summary().extent
    }

    /// The distance that so many extents make.
    pub fn bytes_across(&self, items: isize) -> Result<isize> {
        items.checked_mul(self.extent()).ok_or(TypeError::Overflow)
    }

    #[inline]
    pub fn true_lower_bound(&self) -> isize {
        self.summary().true_lower
    }

    #[inline]
    pub fn true_extent(&self) -> isize {
        self.summary().true_extent
    }

    /// The strictest alignment of the basic types in it.
    #[inline]
    pub fn alignment(&self) -> usize {
        self.summary().alignment
    }

    /// Whether the data of `count` items is one run, in order, from the true lower bound.
    #[inline(always)]
    pub fn is_dense(&self, count: usize) -> bool {
        count <= self.summary().dense_limit
    }

    /// The bytes of `count` items, if the type is predefined and they have no gaps.
    #[inline(always)]
    pub fn plain_len(&self, count: usize) -> Option<usize> {
        match self.0 {
            // Its size is tiny, and the cast shows that a small count cannot overflow.
            Kind::Predefined(summary) if count <= summary.dense_limit => {
                count.checked_mul(summary.size as u32 as usize)
            }
            _ => None,
        }
    }

    /// The lowest offset that the data of `count` items touches and the bytes from there to the highest, or `None` if
    /// they overflow.
    #[inline]
    pub fn span(&self, count: usize) -> Option<(isize, usize)> {
        if count == 0 || self.size() == 0 {
            return Some((0, 0));
        }
        let travel = isize::try_from(count - 1).ok()?.checked_mul(self.extent())?;
        let len = self.true_extent().checked_add(travel.checked_abs()?)?;
        Some((self.true_lower_bound().checked_add(travel.min(0))?, len as usize))
    }

    #[inline]
    pub fn as_predefined(&self) -> Option<Predefined> {
        match self.0 {
            Kind::Predefined(summary) => summary.uniform,
            Kind::Derived(_) => None,
        }
    }

    /// The one predefined type that all its data is made of. A pair counts as one type.
    #[inline]
    pub fn uniform(&self) -> Option<Predefined> {
        self.summary().uniform
    }

    /// A hash of the type signature of `count` items, in O(log count). Equal signatures hash alike in every process,
    /// however they were built; the empty signature hashes to 0.
    pub fn signature_hash(&self, count: usize) -> u64 {
        self.summary().signature.repeated(count).hash
    }

    /// Whether both are clones of one datatype.
    #[inline]
    pub fn is_same(&self, other: &Datatype) -> bool {
        std::ptr::eq(self.summary(), other.summary())
    }

    #[inline(always)]
    pub(crate) fn summary(&self) -> &Summary {
        match &self.0 {
            Kind::Predefined(summary) => summary,
            Kind::Derived(derived) => &derived.summary,
        }
    }

    #[inline(always)]
    pub(crate) fn is_derived(&self) -> bool {
        matches!(self.0, Kind::Derived(_))
    }

    pub(crate) fn layout(&self) -> &Layout {
        static LAYOUTS: LazyLock<Vec<Layout>> =
            LazyLock::new(|| Predefined::ALL.iter().copied().map(Layout::predefined).collect());
        match &self.0 {
            Kind::Predefined(_) => &LAYOUTS[self.uniform().map_or(0, |predefined| predefined as usize)],
            Kind::Derived(derived) => &derived.layout,
        }
    }

    /// The parts of a derived type or a pair. A basic type has none.
    pub(crate) fn members(&self) -> &[Member] {
        static PAIRS: LazyLock<Vec<Option<[Member; 2]>>> =
            LazyLock::new(|| Predefined::ALL.iter().copied().map(pair_members).collect());
        match (&self.0, self.uniform()) {
            (Kind::Derived(derived), _) => &derived.members,
            (_, Some(predefined)) => PAIRS[predefined as usize].as_slice().as_flattened(),
            (_, None) => &[],
        }
    }
}

fn pair_members(predefined: Predefined) -> Option<[Member; 2]> {
    let (value, index, offset) = predefined.pair()?;
    Some([Member::block(0, 1, &value.into()), Member::block(offset as isize, 1, &index.into())])
}
