//! The objects that a call names. Another thread or a callback may free their handles while the call is under way.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use ferry_core::error::Result;

use super::{HandleKind, look_up, show};
use crate::abi::trim_handle;
use crate::argument::Decode;

/// Keeps its object alive. A predefined one never dies, and is not counted, since all threads would write its count.
pub struct Ref<T> {
    object: Lent<T>,
    is_counted: bool,
}

/// Does not keep its object alive. It is for the calls whose cost a count would double, and which have done with the
/// object before they wait or call the program. What they start keeps its own reference.
pub struct Lent<T>(ManuallyDrop<Arc<T>>);

impl<T: HandleKind> Lent<T> {
    /// # Safety
    /// `object` is from this kind's table, which holds a reference from `Arc::<T>::into_raw`.
    #[inline(always)]
    pub(super) unsafe fn of_table(object: *const ()) -> Self {
        // SAFETY: the caller's promise. This reference is never dropped.
        Self(ManuallyDrop::new(unsafe { Arc::from_raw(object.cast()) }))
    }

    #[inline(always)]
    pub fn counted(self) -> Ref<T> {
        let is_counted = self.identity().predefined_name().is_none();
        Ref { object: if is_counted { Self(ManuallyDrop::new(self.share())) } else { self }, is_counted }
    }
}

impl<T> Lent<T> {
    #[inline]
    pub fn share(&self) -> Arc<T> {
        Arc::clone(self)
    }
}

impl<T> Ref<T> {
    #[inline]
    pub fn share(&self) -> Arc<T> {
        Arc::clone(self)
    }
}

impl<T> Drop for Ref<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_counted {
            // SAFETY: `counted` made this reference, and nothing uses it after this.
            drop(unsafe { ManuallyDrop::take(&mut self.object.0) });
        }
    }
}

impl<T> Deref for Lent<T> {
    type Target = Arc<T>;

    #[inline(always)]
    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

impl<T> Deref for Ref<T> {
    type Target = Arc<T>;

    #[inline(always)]
    fn deref(&self) -> &Arc<T> {
        &self.object
    }
}

impl<T: HandleKind> Decode for Lent<T> {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        // SAFETY: the object is from this kind's table.
        look_up::<T>(value).map(|object| unsafe { Self::of_table(object.as_ptr()) })
    }

    fn show(value: i64) -> String {
        show(T::NULL, value)
    }
}

impl<T: HandleKind> Decode for Ref<T> {
    #[inline(always)]
    fn decode(value: i64) -> Result<Self> {
        Lent::decode(value).map(Lent::counted)
    }

    fn show(value: i64) -> String {
        show(T::NULL, value)
    }
}

/// `None` for the null handle.
impl<T: HandleKind> Decode for Option<Ref<T>> {
    #[inline]
    fn decode(value: i64) -> Result<Self> {
        (trim_handle(value) != T::NULL.value()).then(|| Ref::decode(value)).transpose()
    }

    fn show(value: i64) -> String {
        show(T::NULL, value)
    }
}
