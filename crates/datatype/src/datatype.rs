//! The datatype and its queries.

use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use crate::layout::Loop;
use crate::shape::Shape;
use crate::signature::Signature;
use crate::summary::{self, Bounds, Summary};
use crate::{Memory, Predefined, Result, TypeError};

/// The deepest nesting of a datatype, which bounds the stack that dropping it takes. A constructor adds one level, and
/// a distributed array up to two more for each dimension.
pub const MAX_DEPTH: usize = 2048;

/// A type nested deeper is compiled as it is made, which bounds the stack that compiling takes.
const MAX_LAZY_DEPTH: usize = 16;

/// An immutable type map with its bounds.
///
/// It points to a predefined type's static summary, or holds a reference to a `Derived`, which starts with its summary.
pub struct Datatype(NonNull<Summary>);

// SAFETY: it stands for a `&'static Summary` or an `Arc<Derived>`, which are both.
unsafe impl Send for Datatype {}
// SAFETY: as above.
unsafe impl Sync for Datatype {}

impl Clone for Datatype {
    #[inline(always)]
    fn clone(&self) -> Self {
        if self.is_derived() {
            // SAFETY: the pointer is from `Arc::<Derived>::into_raw`, and this reference is alive.
            unsafe { Arc::increment_strong_count(self.0.as_ptr().cast::<Derived>()) };
        }
        Self(self.0)
    }
}

impl Drop for Datatype {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_derived() {
            // SAFETY: the pointer is from `Arc::<Derived>::into_raw`, and this reference ends here.
            unsafe { Arc::decrement_strong_count(self.0.as_ptr().cast::<Derived>()) };
        }
    }
}

/// The summary comes first, in the cache line of the reference count.
#[derive(Default)]
#[repr(C)]
struct Derived {
    summary: Summary,
    makeup: Makeup,
}

/// What a type is made of, and what is worked out from that on first use. Many types are only ever parts of others, or
/// have no gaps, and only `mpiexec --check` asks for signatures.
#[derive(Default)]
struct Makeup {
    shape: Shape,
    layout: OnceLock<Loop>,
    signature: OnceLock<Signature>,
    /// The same type map in the other kind of memory. It has its own copy of the shape, so the two form no cycle.
    twin: OnceLock<Datatype>,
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
        Datatype(NonNull::from_ref(&summary::PREDEFINED[predefined as usize]))
    }

    /// The type whose shape `describe` fills in. It is built where it will live, since moving it would cost as much.
    #[inline(always)]
    pub(crate) fn derived(describe: impl FnOnce(&mut Shape) -> Result<Bounds>) -> Result<Datatype> {
        let mut derived = Arc::<Derived>::default();
        let Derived { summary, makeup } = Arc::get_mut(&mut derived).expect("nothing shares a new type");
        let bounds = describe(&mut makeup.shape)?;
        summary.derive(&makeup.shape, bounds)?;
        summary.is_derived = true;
        let is_deep = summary.depth > MAX_LAZY_DEPTH;
        let datatype = Datatype::owning(derived);
        if is_deep { datatype.compiled() } else { Ok(datatype) }
    }

    pub(crate) fn of_shape(given: Shape) -> Result<Datatype> {
        Datatype::derived(|shape| {
            *shape = given;
            Ok(Bounds::Aligned)
        })
    }

    #[cold]
    fn compiled(self) -> Result<Datatype> {
        if self.summary().depth > MAX_DEPTH {
            return Err(TypeError::TooDeep);
        }
        if self.size() > 0 {
            self.layout();
            self.signature();
        }
        Ok(self)
    }

    /// The same type map, for items that lie in that kind of memory.
    #[inline(always)]
    pub fn in_memory(&self, memory: Memory) -> &Datatype {
        if self.summary().memory == memory { self } else { self.twin(memory) }
    }

    #[cold]
    fn twin(&self, memory: Memory) -> &Datatype {
        static OF_PREDEFINED: [[OnceLock<Datatype>; Predefined::ALL.len()]; 2] =
            [const { [const { OnceLock::new() }; _] }; _];
        if let Some(predefined) = self.as_predefined() {
            let table = if memory == Memory::Host { &summary::PREDEFINED } else { &summary::PREDEFINED_ON_DEVICE };
            let make = || Datatype(NonNull::from_ref(&table[predefined as usize]));
            return OF_PREDEFINED[memory as usize][predefined as usize].get_or_init(make);
        }
        self.makeup().twin.get_or_init(|| {
            let makeup = Makeup { shape: self.shape().clone(), ..Makeup::default() };
            Datatype::owning(Arc::new(Derived { summary: self.summary().placed_in(memory), makeup }))
        })
    }

    #[inline(always)]
    fn owning(derived: Arc<Derived>) -> Datatype {
        Datatype(NonNull::new(Arc::into_raw(derived).cast_mut()).expect("it is allocated").cast())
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
        self.uniform().filter(|_| !self.is_derived())
    }

    /// The one predefined type that all its data is made of. A pair counts as one type.
    #[inline]
    pub fn uniform(&self) -> Option<Predefined> {
        self.summary().uniform
    }

    /// A hash of the type signature of `count` items, in O(log count). Equal signatures hash alike in every process,
    /// however they were built; the empty signature hashes to 0.
    pub fn signature_hash(&self, count: usize) -> u64 {
        self.signature().repeated(count).hash
    }

    /// Whether both are clones of one datatype.
    #[inline]
    pub fn is_same(&self, other: &Datatype) -> bool {
        std::ptr::eq(self.summary(), other.summary())
    }

    #[inline(always)]
    pub(crate) fn summary(&self) -> &Summary {
        // SAFETY: it is static, or this holds a reference.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn is_derived(&self) -> bool {
        self.summary().is_derived
    }

    /// The layout of one item, which must hold data and be no basic type.
    #[inline(always)]
    pub(crate) fn layout(&self) -> &Loop {
        let makeup = self.makeup();
        makeup.layout.get_or_init(|| Loop::compile(&makeup.shape))
    }

    pub(crate) fn signature(&self) -> Signature {
        match self.as_predefined() {
            _ if self.size() == 0 => Signature::EMPTY,
            Some(basic) if basic.pair().is_none() => Signature::of(basic),
            _ => *self.makeup().signature.get_or_init(|| Signature::of_shape(self.shape())),
        }
    }

    /// The parts of a derived type or a pair. A basic type has none.
    pub(crate) fn shape(&self) -> &Shape {
        &self.makeup().shape
    }

    #[inline(always)]
    fn makeup(&self) -> &Makeup {
        if !self.is_derived() {
            return predefined_makeup(self.uniform().unwrap_or(Predefined::Byte));
        }
        // SAFETY: this holds a reference to a `Derived`.
        unsafe { &self.0.cast::<Derived>().as_ref().makeup }
    }
}

#[inline(never)]
fn predefined_makeup(predefined: Predefined) -> &'static Makeup {
    static MADE: [OnceLock<Box<Makeup>>; Predefined::ALL.len()] = [const { OnceLock::new() }; _];
    MADE[predefined as usize].get_or_init(|| {
        let mut makeup = Box::<Makeup>::default();
        if let Some((value, index, offset)) = predefined.pair() {
            makeup.shape.push(0, 1, value.into());
            makeup.shape.push(offset as isize, 1, index.into());
        }
        makeup
    })
}
