//! The tag of a collective call says what call it is, so that calls that differ never match, and a report can name them.
//!
//! | Form | Bit 30 | 25 to 29 | The rest, from the top |
//! |---|---|---|---|
//! | Blocking | 1 | kind | operation (4 bits), root (11), number (10) |
//! | Nonblocking | 0 | kind | a digest of both (3), number (22) |
//! | The library's own | 0 | 0 | number (25) |
//!
//! Blocking calls do not overlap, and messages keep their order, so their numbers may wrap soon.

use ferry_datatype::{BuiltinOp, Reduction};

use super::{Call, Root};

const BLOCKING: u32 = 1 << 30;
const KIND_SHIFT: u32 = 25;
const DIGEST_SHIFT: u32 = 22;
const OP_SHIFT: u32 = 21;
const ROOT_SHIFT: u32 = 10;
const ROOTS: u32 = 1 << (OP_SHIFT - ROOT_SHIFT);
const NO_ROOT: u32 = ROOTS - 1;
const USER_OP: u32 = 15;

macro_rules! kinds {
    ($($kind:ident $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum CallType { Internal, $($kind,)* }

        const NAMES: &[&str] = &["", $($name,)*];
    };
}

kinds! {
    Barrier "Barrier", Bcast "Bcast", Gather "Gather", Gatherv "Gatherv", Scatter "Scatter", Scatterv "Scatterv",
    Allgather "Allgather", Allgatherv "Allgatherv", Alltoall "Alltoall", Alltoallv "Alltoallv or w", Reduce "Reduce",
    Allreduce "Allreduce", ReduceScatter "Reduce_scatter", ReduceScatterBlock "Reduce_scatter_block", Scan "Scan",
    Exscan "Exscan", Neighbor "Neighbor_allgather or alltoall",
}

/// What all members' calls must have in common, laid out as in a blocking call's tag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature(pub(super) u32);

impl Signature {
    #[inline(always)]
    pub fn of(kind: CallType) -> Self {
        Self((kind as u32) << KIND_SHIFT | NO_ROOT << ROOT_SHIFT)
    }

    /// The two sides of an intercommunicator name the root differently.
    #[inline(always)]
    pub fn rooted(self, root: Root) -> Self {
        let Root::Within { rank, .. } = root else { return self };
        Self(self.0 & !(NO_ROOT << ROOT_SHIFT) | (rank as u32 % NO_ROOT) << ROOT_SHIFT)
    }

    #[inline(always)]
    pub fn reducing(self, reduction: &Reduction) -> Self {
        Self(self.0 | reduction.builtin_op().map_or(USER_OP, |op| op as u32 + 1) << OP_SHIFT)
    }

    /// Without those that a tag has the call's number in.
    #[inline(always)]
    pub(super) fn bits(self) -> u32 {
        self.0 >> ROOT_SHIFT
    }

    pub(super) fn from_bits(bits: u32) -> Self {
        Self(bits << ROOT_SHIFT)
    }

    pub(super) fn is(self, kind: CallType) -> bool {
        self.0 >> KIND_SHIFT == kind as u32
    }

    fn root(self) -> u32 {
        (self.0 >> ROOT_SHIFT) % ROOTS
    }

    fn op(self) -> u32 {
        self.0 >> OP_SHIFT & USER_OP
    }

    fn name(self) -> &'static str {
        NAMES.get((self.0 & !BLOCKING) as usize >> KIND_SHIFT).unwrap_or(&"")
    }

    pub(super) fn describe(self) -> String {
        if self.is(CallType::Internal) {
            return "another collective routine".into();
        }
        let op = self.op().checked_sub(1).map(|nth| {
            BuiltinOp::ALL.get(nth as usize).map_or("an operation of the program's", |op| op.name()).to_string()
        });
        let root = (self.root() != NO_ROOT).then(|| format!("root {}", self.root()));
        let details: Vec<_> = op.into_iter().chain(root).collect();
        format!("MPI_{}{}{}", self.name(), if details.is_empty() { "" } else { " with " }, details.join(" and "))
    }
}

impl Call {
    #[inline(always)]
    pub(super) fn blocking(number: u32, signature: Signature) -> Call {
        Call((BLOCKING | signature.0 | (number % (1 << ROOT_SHIFT))) as i32)
    }

    #[inline(always)]
    pub(super) fn nonblocking(number: u32, signature: Signature) -> Call {
        let (kind, digest) = (signature.0 >> KIND_SHIFT, (signature.root() + signature.op()) % 7);
        Call((kind << KIND_SHIFT | digest << DIGEST_SHIFT | (number % (1 << DIGEST_SHIFT))) as i32)
    }

    #[inline(always)]
    pub(super) fn internal(number: u32) -> Call {
        Call((number % (1 << KIND_SHIFT)) as i32)
    }

    /// For a blocking call, or one of the library's own.
    #[inline(always)]
    pub(super) fn signature(self) -> Signature {
        if self.is_blocking() { Signature(self.0 as u32 & !BLOCKING) } else { Signature::of(CallType::Internal) }
    }

    pub(crate) fn of_tag(tag: i32) -> Call {
        Call(tag)
    }

    #[inline(always)]
    pub(crate) fn is_blocking(self) -> bool {
        self.0 >= 0 && self.0 as u32 & BLOCKING != 0
    }

    /// Whether it is one of the standard's collective operations, rather than a step of some other routine.
    #[inline(always)]
    pub(crate) fn is_programs(self) -> bool {
        self.0 as u32 >> KIND_SHIFT != 0 && self != Call::LAST
    }

    /// The bits of its number that every form keeps, and the call in words.
    pub(crate) fn describe(self) -> (u32, String) {
        let (signature, number) = (Signature(self.0 as u32), if self.0 < 0 { -2 - self.0 } else { self.0 });
        let words = match self.0 {
            _ if !self.is_programs() => "a collective step".into(),
            ..0 => "a persistent collective operation".into(),
            _ if signature.0 & BLOCKING != 0 => signature.describe(),
            _ => format!("MPI_I{}", signature.name().to_lowercase()),
        };
        let is_counted_apart = self.0 >= 0 && self.is_programs() && signature.0 & BLOCKING == 0;
        (number as u32 % (1 << ROOT_SHIFT) + (u32::from(is_counted_apart) << ROOT_SHIFT), words)
    }
}
