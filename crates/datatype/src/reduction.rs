//! Reduction operations, bound to the type they work on.

use std::fmt;
use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::buffer::fits;
use crate::kernels::{self, Kernel};
use crate::{Buffer, Bytes, Datatype, Predefined};

/// The size of each operand's temporary when a buffer has gaps.
const STAGE_BYTES: usize = 2048;

macro_rules! builtin_ops {
    ($($variant:ident $name:literal,)*) => {
        /// A predefined reduction operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum BuiltinOp { $(#[doc = $name] $variant,)* }

        impl BuiltinOp {
            /// Every variant, in the order of the discriminants.
            pub const ALL: &'static [BuiltinOp] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

builtin_ops! {
    Max "MPI_MAX", Min "MPI_MIN", Sum "MPI_SUM", Prod "MPI_PROD",
    Land "MPI_LAND", Band "MPI_BAND", Lor "MPI_LOR", Bor "MPI_BOR", Lxor "MPI_LXOR", Bxor "MPI_BXOR",
    Minloc "MPI_MINLOC", Maxloc "MPI_MAXLOC", Replace "MPI_REPLACE", NoOp "MPI_NO_OP",
}

impl BuiltinOp {
    pub fn from_name(name: &str) -> Option<BuiltinOp> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }

    pub const fn is_commutative(self) -> bool {
        !matches!(self, BuiltinOp::Replace | BuiltinOp::NoOp)
    }
}

/// Called with `left` and `right`, it sets `right = left op right`.
pub type UserFunction = Arc<dyn Fn(&Buffer, &Buffer) + Send + Sync>;

#[derive(Clone)]
pub struct Reduction(Kind);

#[derive(Clone)]
enum Kind {
    Builtin(Builtin),
    User { commutative: bool, function: UserFunction },
}

#[derive(Clone, Copy)]
struct Builtin {
    op: BuiltinOp,
    item_size: u32,
    kernel: Kernel,
}

impl fmt::Debug for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.builtin_op().map_or("user-defined reduction", BuiltinOp::name))
    }
}

impl Reduction {
    /// `None` where `op` is not defined on the type. `Replace` yields the left operand and `NoOp` the right, of any
    /// type; the others need a [uniform](Datatype::uniform) one.
    #[inline(always)]
    pub fn builtin(op: BuiltinOp, datatype: &Datatype) -> Option<Reduction> {
        let kernel = match op {
            BuiltinOp::Replace => kernels::take_left,
            BuiltinOp::NoOp => kernels::take_right,
            _ => kernels::select(op, datatype.uniform()?)?,
        };
        let item_size = Datatype::predefined(datatype.uniform().unwrap_or(Predefined::Byte)).size().max(1) as u32;
        Some(Reduction(Kind::Builtin(Builtin { op, item_size, kernel })))
    }

    pub fn user(commutative: bool, function: UserFunction) -> Reduction {
        Reduction(Kind::User { commutative, function })
    }

    #[inline]
    pub fn is_commutative(&self) -> bool {
        match self.0 {
            Kind::Builtin(builtin) => builtin.op.is_commutative(),
            Kind::User { commutative, .. } => commutative,
        }
    }

    #[inline]
    pub fn is_builtin(&self) -> bool {
        self.as_builtin().is_some()
    }

    #[inline]
    pub fn builtin_op(&self) -> Option<BuiltinOp> {
        self.as_builtin().map(|builtin| builtin.op)
    }

    /// The packed size of the values that a builtin combines. Data may be split at any multiple of it.
    #[inline]
    pub fn item_size(&self) -> Option<usize> {
        self.as_builtin().map(|builtin| builtin.item_size as usize)
    }

    /// `right = left op right`
    #[inline]
    pub fn apply(&self, left: &Buffer, right: &Buffer) {
        self.combine(left, right, right);
    }

    /// `out = left op right`. `out` may be the same memory as `right` or, for a builtin, as `left`. A builtin takes
    /// any three layouts, and stops at the end of the shortest.
    #[inline]
    pub fn combine(&self, left: &Buffer, right: &Buffer, out: &Buffer) {
        match &self.0 {
            Kind::Builtin(builtin) => {
                let len = left.len().min(right.len()).min(out.len());
                builtin.run(Operand::of(left, 0), Operand::of(right, 0), out, 0, len);
            }
            Kind::User { function, .. } => {
                out.copy_from(right);
                function(left, out);
            }
        }
    }

    /// Combines packed values with those at packed byte `offset` of `own`, into the same place in `out`, which may be
    /// `own`. The offset and the length are multiples of [`Reduction::item_size`].
    ///
    /// # Panics
    /// If the reduction is not builtin, or a buffer ends before `incoming` does.
    #[inline]
    pub fn combine_bytes(&self, incoming: &[u8], incoming_is_left: bool, own: &Buffer, out: &Buffer, offset: usize) {
        let builtin = self.as_builtin().expect("only a builtin reduction combines packed bytes");
        assert!(fits(offset, incoming.len(), own.len().min(out.len())), "reducing beyond the end of the buffer");
        let (theirs, ours) = (Operand::Dense(incoming.as_ptr()), Operand::of(own, offset));
        let (left, right) = if incoming_is_left { (theirs, ours) } else { (ours, theirs) };
        builtin.run(left, right, out, offset, incoming.len());
    }

    /// [`Reduction::combine`] for packed values.
    ///
    /// # Panics
    /// If the reduction is not builtin.
    #[inline(always)]
    pub fn combine_packed(&self, left: Bytes<'_>, right: Bytes<'_>, out: Bytes<'_>) {
        let builtin = self.as_builtin().expect("only a builtin reduction combines packed bytes");
        // SAFETY: all three hold that many bytes.
        unsafe {
            (builtin.kernel)(left.start(), right.start(), out.start(), left.size().min(right.size()).min(out.size()))
        }
    }

    /// [`Reduction::apply`] where `right` is the bytes from `at` of a dense buffer.
    ///
    /// # Panics
    /// If the reduction is not builtin, or `dense` has gaps or ends too soon.
    #[inline(always)]
    pub fn apply_at(&self, left: &Buffer, dense: &Buffer, at: usize) {
        let builtin = self.as_builtin().expect("only a builtin reduction combines packed bytes");
        let right = Operand::Dense(dense.dense_range(at, left.len()));
        builtin.run(Operand::of(left, 0), right, dense, at, left.len());
    }

    #[inline]
    fn as_builtin(&self) -> Option<&Builtin> {
        match &self.0 {
            Kind::Builtin(builtin) => Some(builtin),
            Kind::User { .. } => None,
        }
    }
}

#[derive(Clone, Copy)]
enum Operand<'a> {
    /// The address of the first value to combine.
    Dense(*const u8),
    /// With the packed offset of that value.
    Scattered(&'a Buffer, usize),
}

type Stage = MaybeUninit<[u8; STAGE_BYTES]>;

impl<'a> Operand<'a> {
    #[inline]
    fn of(buffer: &'a Buffer, offset: usize) -> Operand<'a> {
        buffer
            .dense_start()
            .map_or(Operand::Scattered(buffer, offset), |start| Operand::Dense(start.wrapping_add(offset)))
    }

    /// The address of `len` packed bytes, `done` bytes after the first value.
    fn packed(self, done: usize, len: usize, stage: &mut Stage) -> *const u8 {
        match self {
            Operand::Dense(start) => start.wrapping_add(done),
            Operand::Scattered(buffer, offset) => {
                // SAFETY: no more is written than the stage holds.
                unsafe { buffer.pack_raw(offset + done, stage.as_mut_ptr().cast(), len.min(STAGE_BYTES)) };
                stage.as_ptr().cast()
            }
        }
    }
}

impl Builtin {
    /// Combines `len` bytes into `out`, from its packed byte `offset`. The callers have checked that all three hold them.
    #[inline]
    fn run(&self, left: Operand<'_>, right: Operand<'_>, out: &Buffer, offset: usize, len: usize) {
        let (Operand::Dense(left), Operand::Dense(right), Some(start)) = (left, right, out.dense_start()) else {
            return self.run_staged(left, right, out, offset, len);
        };
        // SAFETY: all three are dense and hold `len` bytes.
        unsafe { (self.kernel)(left, right, start.wrapping_add(offset), len) }
    }

    #[inline(never)]
    fn run_staged(&self, left: Operand<'_>, right: Operand<'_>, out: &Buffer, offset: usize, len: usize) {
        let item_size = self.item_size as usize;
        let (len, step) = (len - len % item_size, STAGE_BYTES - STAGE_BYTES % item_size);
        let [mut left_stage, mut right_stage, mut result] = [Stage::uninit(); 3];
        for done in (0..len).step_by(step) {
            let chunk = step.min(len - done);
            let left = left.packed(done, chunk, &mut left_stage);
            let right = right.packed(done, chunk, &mut right_stage);
            // SAFETY: both operands hold the chunk, and the kernel writes all of it to the result before it is read.
            unsafe {
                (self.kernel)(left, right, result.as_mut_ptr().cast(), chunk);
                out.unpack_raw(offset + done, result.as_ptr().cast(), chunk);
            }
        }
    }
}
