//! How gfortran describes an array: in its own way or, to a `bind(C)` procedure, as `ISO_Fortran_binding.h` says.

use crate::given::Given;

/// gfortran's own, since version 8. A stride, a lower and an upper bound follow for each dimension.
#[derive(Clone, Copy)]
#[repr(C)]
struct Native {
    base: Given,
    _offset: isize,
    element_bytes: isize,
    _version: i32,
    rank: u8,
    /// The bytes that a stride of 1 stands for, which for a pointer to `a(:)%x` are more than an element's.
    span: isize,
}

/// gfortran's `CFI_cdesc_t`. A lower bound, an extent and a stride in bytes follow for each dimension.
#[derive(Clone, Copy)]
#[repr(C)]
struct Interoperable {
    base: Given,
    element_bytes: isize,
    _version: i32,
    rank: u8,
    attribute: u8,
    element_type: i16,
}

/// `CFI_type_other`, which gfortran gives only to a polymorphic variable.
const OTHER: i16 = -1;

#[derive(Clone, Copy)]
pub struct Dimension {
    pub extent: isize,
    /// In bytes.
    pub stride: isize,
}

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub base: Given,
    pub element_bytes: isize,
    /// Then `element_bytes` is the size of gfortran's own record of the variable, and a scalar's `base` points to that.
    pub is_polymorphic: bool,
    rank: u8,
    bounds: Given,
    /// `None` for an interoperable one.
    span: Option<isize>,
}

impl Descriptor {
    /// The descriptor itself tells its layout, so that one shim serves both.
    #[inline]
    pub fn at(given: Given) -> Self {
        let Interoperable { base, element_bytes, rank, attribute, element_type, .. } = given.read();
        // A buffer is `CFI_attribute_other`, which is 2. In the other layout, this byte counts an element's tebibytes.
        if attribute != 0 {
            let bounds = given.offset(size_of::<Interoperable>() as isize);
            let is_polymorphic = element_type == OTHER;
            return Self { base, element_bytes, is_polymorphic, rank, bounds, span: None };
        }
        let Native { base, element_bytes, rank, span, .. } = given.read();
        let bounds = given.offset(size_of::<Native>() as isize);
        Self { base, element_bytes, is_polymorphic: false, rank, bounds, span: Some(span.max(element_bytes)) }
    }

    /// The address of a scalar, or of a vector with no gaps. `None` for any other buffer.
    #[inline(always)]
    pub fn plain_base(given: Given) -> Option<Given> {
        let Interoperable { base, element_bytes, rank, attribute, element_type, .. } = given.read();
        // Both layouts have the first stride here.
        let stride = || given.offset(size_of::<Native>() as isize).read::<isize>();
        if attribute != 0 {
            return (element_type != OTHER && (rank == 0 || rank == 1 && stride() == element_bytes)).then_some(base);
        }
        let Native { element_bytes, rank, span, .. } = given.read();
        (rank == 1 && stride() == 1 && span <= element_bytes || rank == 0).then_some(base)
    }

    /// The one that varies fastest is first.
    #[inline]
    pub fn dimensions(self) -> impl Iterator<Item = Dimension> {
        (0..usize::from(self.rank)).map(move |nth| {
            match (self.span, self.bounds.offset((nth * size_of::<[isize; 3]>()) as isize).read::<[isize; 3]>()) {
                (Some(span), [stride, lower, upper]) => Dimension { extent: upper - lower + 1, stride: stride * span },
                (None, [_lower, extent, stride]) => Dimension { extent, stride },
            }
        })
    }
}
