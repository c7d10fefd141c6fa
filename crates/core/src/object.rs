//! What all objects that programs hold handles to have in common.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// An index and a generation, so that a freed or made-up handle is recognised. Its top two bits are set, which keeps
/// it apart from every ABI's predefined handles, and it fits a Fortran integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(NonZeroU32);

impl Handle {
    const INDEX_BITS: u32 = 23;
    const MARK: u32 = 0b11 << 30;
    /// The most objects of one kind that can be alive at once.
    pub const LIMIT: usize = 1 << Self::INDEX_BITS;

    /// The first handle of a slot. Kinds start at different generations, so that a mix-up usually shows.
    #[inline(always)]
    pub const fn first(index: usize, generation: u32) -> Self {
        Self::marked(generation << Self::INDEX_BITS | index as u32)
    }

    #[inline(always)]
    const fn marked(bits: u32) -> Self {
        Self(NonZeroU32::new(bits | Self::MARK).expect("the mark is not zero"))
    }

    /// The handle that the slot's next object gets.
    #[inline(always)]
    pub fn successor(self) -> Self {
        Self::marked(self.0.get().wrapping_add(1 << Self::INDEX_BITS))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.get() as usize % Self::LIMIT
    }

    #[inline(always)]
    pub fn to_int(self) -> i32 {
        self.0.get() as i32
    }

    #[inline(always)]
    pub fn from_int(value: i32) -> Option<Self> {
        NonZeroU32::new(value as u32).filter(|bits| bits.get() >= Self::MARK).map(Self)
    }
}

/// How the program knows an object, so that it gets the same handle back from queries and in callbacks.
#[derive(Debug, Default)]
pub struct Identity {
    predefined: Option<&'static str>,
    /// Or for a predefined object, its constant, counted from 1.
    handle: AtomicU32,
}

impl Identity {
    /// For the object that the constant `name` stands for.
    pub const fn predefined(name: &'static str) -> Self {
        Self { predefined: Some(name), handle: AtomicU32::new(0) }
    }

    #[inline]
    pub fn predefined_name(&self) -> Option<&'static str> {
        self.predefined
    }

    /// `None` if the object is predefined, or the program holds no handle to it.
    #[inline]
    pub fn handle(&self) -> Option<Handle> {
        Handle::from_int(self.handle.load(Relaxed) as i32)
    }

    /// For a predefined object: its place among its kind's constants, which `find` works out on first use.
    #[inline]
    pub fn constant(&self, find: impl FnOnce(&'static str) -> Option<usize>) -> Option<usize> {
        let name = self.predefined?;
        let remember = |&nth: &usize| self.handle.store(nth as u32 + 1, Relaxed);
        (self.handle.load(Relaxed) as usize).checked_sub(1).or_else(|| find(name).inspect(remember))
    }

    #[inline]
    pub fn set_handle(&self, handle: Option<Handle>) {
        self.handle.store(handle.map_or(0, |handle| handle.0.get()), Relaxed);
    }
}

pub trait Object: Send + Sync + 'static {
    fn identity(&self) -> &Identity;
}

/// Implements [`Object`] for a type with an `identity` field.
#[macro_export]
macro_rules! object {
    ($type:ty) => {
        impl $crate::object::Object for $type {
            #[inline]
            fn identity(&self) -> &$crate::object::Identity {
                &self.identity
            }
        }
    };
}
