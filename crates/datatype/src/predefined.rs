//! The table of predefined datatypes. Fortran sizes are gfortran's defaults.

/// The families by which the standard says what reductions a type allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Integer,
    FloatingPoint,
    Complex,
    Logical,
    Byte,
    Pair,
    Other,
}

/// How a number is held in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    F128,
    CLongDouble,
}

impl Scalar {
    /// The size, which is also the alignment.
    pub const fn size(self) -> usize {
        match self {
            I8 | U8 => 1,
            I16 | U16 | F16 | Bf16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
            I128 | F128 | CLongDouble => 16,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Integer(Scalar),
    Real(Scalar),
    Complex(Scalar),
    Logical(Scalar),
    /// Not a number: a wide character or packed data.
    Opaque(Scalar),
    Byte,
    Pair(Predefined, Predefined),
    Marker,
}

use Form::{Complex, Integer, Logical, Marker, Opaque, Pair, Real};
use Predefined as P;
use Scalar::*;

const C_CHAR: Scalar = if std::ffi::c_char::MIN == 0 { U8 } else { I8 };

macro_rules! predefined {
    ($($variant:ident $name:literal $form:expr;)*) => {
        /// A predefined datatype.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Predefined { $(#[doc = $name] $variant,)* }

        impl Predefined {
            /// Every variant, in the order of the discriminants.
            pub const ALL: &'static [Predefined] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            #[inline]
            pub(crate) const fn form(self) -> Form {
                const FORMS: &[Form] = &[$($form,)*];
                FORMS[self as usize]
            }
        }
    };
}

predefined! {
    Byte "MPI_BYTE" Form::Byte;
    Packed "MPI_PACKED" Opaque(U8);
    Aint "MPI_AINT" Integer(I64);
    Count "MPI_COUNT" Integer(I64);
    Offset "MPI_OFFSET" Integer(I64);

    Char "MPI_CHAR" Integer(C_CHAR);
    Wchar "MPI_WCHAR" Opaque(U32);
    SignedChar "MPI_SIGNED_CHAR" Integer(I8);
    Short "MPI_SHORT" Integer(I16);
    Int "MPI_INT" Integer(I32);
    Long "MPI_LONG" Integer(I64);
    LongLong "MPI_LONG_LONG_INT" Integer(I64);
    UnsignedChar "MPI_UNSIGNED_CHAR" Integer(U8);
    UnsignedShort "MPI_UNSIGNED_SHORT" Integer(U16);
    Unsigned "MPI_UNSIGNED" Integer(U32);
    UnsignedLong "MPI_UNSIGNED_LONG" Integer(U64);
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" Integer(U64);
    Int8T "MPI_INT8_T" Integer(I8);
    Int16T "MPI_INT16_T" Integer(I16);
    Int32T "MPI_INT32_T" Integer(I32);
    Int64T "MPI_INT64_T" Integer(I64);
    Uint8T "MPI_UINT8_T" Integer(U8);
    Uint16T "MPI_UINT16_T" Integer(U16);
    Uint32T "MPI_UINT32_T" Integer(U32);
    Uint64T "MPI_UINT64_T" Integer(U64);
    Float "MPI_FLOAT" Real(F32);
    Double "MPI_DOUBLE" Real(F64);
    LongDouble "MPI_LONG_DOUBLE" Real(CLongDouble);
    CBool "MPI_C_BOOL" Logical(U8);
    CFloatComplex "MPI_C_COMPLEX" Complex(F32);
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" Complex(F64);
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" Complex(CLongDouble);

    CxxBool "MPI_CXX_BOOL" Logical(U8);
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" Complex(F32);
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" Complex(F64);
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" Complex(CLongDouble);

    Character "MPI_CHARACTER" Integer(C_CHAR);
    Logical "MPI_LOGICAL" Logical(I32);
    Integer "MPI_INTEGER" Integer(I32);
    Real "MPI_REAL" Real(F32);
    DoublePrecision "MPI_DOUBLE_PRECISION" Real(F64);
    Complex "MPI_COMPLEX" Complex(F32);
    DoubleComplex "MPI_DOUBLE_COMPLEX" Complex(F64);
    Logical1 "MPI_LOGICAL1" Logical(I8);
    Logical2 "MPI_LOGICAL2" Logical(I16);
    Logical4 "MPI_LOGICAL4" Logical(I32);
    Logical8 "MPI_LOGICAL8" Logical(I64);
    Logical16 "MPI_LOGICAL16" Logical(I128);
    Integer1 "MPI_INTEGER1" Integer(I8);
    Integer2 "MPI_INTEGER2" Integer(I16);
    Integer4 "MPI_INTEGER4" Integer(I32);
    Integer8 "MPI_INTEGER8" Integer(I64);
    Integer16 "MPI_INTEGER16" Integer(I128);
    Real2 "MPI_REAL2" Real(F16);
    Real4 "MPI_REAL4" Real(F32);
    Real8 "MPI_REAL8" Real(F64);
    Real16 "MPI_REAL16" Real(F128);
    Complex4 "MPI_COMPLEX4" Complex(F16);
    Complex8 "MPI_COMPLEX8" Complex(F32);
    Complex16 "MPI_COMPLEX16" Complex(F64);
    Complex32 "MPI_COMPLEX32" Complex(F128);

    FloatInt "MPI_FLOAT_INT" Pair(P::Float, P::Int);
    DoubleInt "MPI_DOUBLE_INT" Pair(P::Double, P::Int);
    LongInt "MPI_LONG_INT" Pair(P::Long, P::Int);
    TwoInt "MPI_2INT" Pair(P::Int, P::Int);
    ShortInt "MPI_SHORT_INT" Pair(P::Short, P::Int);
    LongDoubleInt "MPI_LONG_DOUBLE_INT" Pair(P::LongDouble, P::Int);
    TwoReal "MPI_2REAL" Pair(P::Real, P::Real);
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" Pair(P::DoublePrecision, P::DoublePrecision);
    TwoInteger "MPI_2INTEGER" Pair(P::Integer, P::Integer);

    // Outside MPI 5.0, for programs built against MPICH or Open MPI.
    TwoComplex "MPI_2COMPLEX" Pair(P::Complex, P::Complex);
    TwoDoubleComplex "MPI_2DOUBLE_COMPLEX" Pair(P::DoubleComplex, P::DoubleComplex);
    Lb "MPI_LB" Marker;
    Ub "MPI_UB" Marker;
    CFloat16 "MPIX_C_FLOAT16" Real(F16);
    Bfloat16 "MPIX_BFLOAT16" Real(Bf16);
}

impl Predefined {
    /// Looks a type up by its name or by a synonym of it.
    pub fn from_name(name: &str) -> Option<Predefined> {
        match name {
            "MPI_LONG_LONG" => Some(P::LongLong),
            "MPI_C_FLOAT_COMPLEX" => Some(P::CFloatComplex),
            "MPI_CXX_COMPLEX" => Some(P::CxxFloatComplex),
            _ => Self::ALL.iter().copied().find(|predefined| predefined.name() == name),
        }
    }

    pub const fn group(self) -> Group {
        match self.form() {
            Integer(_) => Group::Integer,
            Real(_) => Group::FloatingPoint,
            Complex(_) => Group::Complex,
            Logical(_) => Group::Logical,
            Form::Byte => Group::Byte,
            Pair(..) => Group::Pair,
            Opaque(_) | Marker => Group::Other,
        }
    }

    /// The bytes of data, without the padding of a pair.
    #[inline]
    pub const fn size(self) -> usize {
        // Not recursive, so that it can be inlined.
        match self.form() {
            Pair(value, index) => value.single_size() + index.single_size(),
            _ => self.single_size(),
        }
    }

    #[inline]
    const fn single_size(self) -> usize {
        match self.form() {
            Integer(scalar) | Real(scalar) | Logical(scalar) | Opaque(scalar) => scalar.size(),
            Complex(scalar) => 2 * scalar.size(),
            Form::Byte => 1,
            Pair(..) | Marker => 0,
        }
    }

    pub const fn alignment(self) -> usize {
        match self.form() {
            Integer(scalar) | Real(scalar) | Logical(scalar) | Opaque(scalar) | Complex(scalar) => scalar.size(),
            Form::Byte | Marker => 1,
            Pair(value, index) if value.alignment() < index.alignment() => index.alignment(),
            Pair(value, _) => value.alignment(),
        }
    }

    /// For a pair: the type of its value, the type of its index and the offset of its index.
    pub const fn pair(self) -> Option<(Predefined, Predefined, usize)> {
        match self.form() {
            Pair(value, index) => Some((value, index, value.size().next_multiple_of(index.alignment()))),
            _ => None,
        }
    }
}
