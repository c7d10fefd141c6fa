//! Types laid out for another representation.

use crate::{Datatype, Result, TypeError};

impl Datatype {
    /// For a type whose distances are all whole items of `old`: the same arrangement of items of `new`.
    pub fn with_element(&self, old: &Datatype, new: &Datatype) -> Result<Datatype> {
        if self.is_same(old) {
            return Ok(new.clone());
        }
        let scale = |bytes| Datatype::rescale(bytes, old, new);
        Datatype::of_shape(self.shape().converted(scale, |part| part.with_element(old, new))?)
    }

    /// The bytes across as many items of `new` as `bytes` are of `old`.
    pub fn rescale(bytes: isize, old: &Datatype, new: &Datatype) -> Result<isize> {
        bytes.checked_div(old.extent()).unwrap_or(0).checked_mul(new.extent()).ok_or(TypeError::Overflow)
    }
}
