//! Reduction operations, bound to the type they work on.

use std::fmt;
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock};

use crate::device::{self, Operand};
use crate::kernels::{self, Kernel, PAIR_BYTES};
use crate::memory::fits;
use crate::{Datatype, Memory, Predefined, Source, Target};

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
pub type UserFunction = Arc<dyn Fn(Source<'_>, Target<'_>) + Send + Sync>;

/// Of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone)]
pub struct Reduction(Function);

#[derive(Clone)]
enum Function {
    Builtin(Builtin),
    User { commutative: bool, function: UserFunction },
}

#[derive(Clone, Copy)]
struct Builtin {
    op: BuiltinOp,
    element: Option<Predefined>,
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
            _ => kernel_for(op, datatype.uniform()?)?,
        };
        Some(Reduction(Function::Builtin(Builtin { op, element: datatype.uniform(), kernel })))
    }

    pub fn user(commutative: bool, function: UserFunction) -> Reduction {
        Reduction(Function::User { commutative, function })
    }

    #[inline]
    pub fn is_commutative(&self) -> bool {
        match self.0 {
            Function::Builtin(builtin) => builtin.op.is_commutative(),
            Function::User { commutative, .. } => commutative,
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
        self.as_builtin().map(|builtin| builtin.item_size())
    }

    /// `right = left op right`. A builtin takes any two layouts, and stops at the end of the shorter.
    #[inline(always)]
    pub fn apply(&self, left: Source<'_>, right: Target<'_>) {
        match &self.0 {
            Function::Builtin(builtin) => {
                builtin.run((left.0, 0), (right.0, 0), (right.0, 0), left.len().min(right.len()))
            }
            Function::User { function, .. } if left.memory() == Memory::Host && right.memory() == Memory::Host => {
                function(left, right)
            }
            Function::User { function, .. } => call_on_copies(function, left, right),
        }
    }

    /// Combines all of `incoming`, on the given side, with the values from packed byte `offset` of `own`, into the same
    /// place in `out`. Without `own`, those are in `out`. The offset is a multiple of [`Reduction::item_size`].
    ///
    /// # Panics
    /// If the reduction is not builtin, or `own` or `out` ends before `incoming` does.
    #[inline(always)]
    pub fn combine(&self, incoming: Source<'_>, side: Side, own: Option<Source<'_>>, out: Target<'_>, offset: usize) {
        let builtin = self.as_builtin().expect("only a builtin reduction combines part of a vector");
        let (theirs, ours) = ((incoming.0, 0), (own.map_or(out.0, |own| own.0), offset));
        assert!(fits(offset, incoming.len(), ours.0.len.min(out.len())), "reducing beyond the end of the buffer");
        let (left, right) = if side == Side::Left { (theirs, ours) } else { (ours, theirs) };
        builtin.run(left, right, (out.0, offset), incoming.len());
    }

    #[inline]
    fn as_builtin(&self) -> Option<&Builtin> {
        match &self.0 {
            Function::Builtin(builtin) => Some(builtin),
            Function::User { .. } => None,
        }
    }
}

/// The program's function gets host copies of what lies on a device.
#[cold]
fn call_on_copies(function: &UserFunction, left: Source<'_>, mut right: Target<'_>) {
    let count = left.count().min(right.count());
    let [left_copy, right_copy] = [left, right.source()].map(|items| {
        let copy = (items.memory() == Memory::Device).then(|| items.items(0..count).host_copy());
        copy.transpose().unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<u8>()))
    });
    let left = left_copy.as_ref().map_or(left, crate::Buffer::source);
    let Some(mut copy) = right_copy else { return function(left, right) };
    function(left, copy.target());
    right.copy_from(copy.source());
}

type Stage = MaybeUninit<[u8; STAGE_BYTES]>;

#[inline(always)]
fn kernel_for(op: BuiltinOp, element: Predefined) -> Option<Kernel> {
    static CHOSEN: [[OnceLock<Option<Kernel>>; Predefined::ALL.len()]; BuiltinOp::ALL.len()] =
        [const { [const { OnceLock::new() }; _] }; _];
    *CHOSEN[op as usize][element as usize].get_or_init(|| kernels::select(op, element))
}

impl Builtin {
    #[inline]
    fn item_size(&self) -> usize {
        Datatype::predefined(self.element.unwrap_or(Predefined::Byte)).size().max(1)
    }

    /// The callers have checked that all three hold `len` bytes, and that `out` may be written.
    #[inline(always)]
    fn run(&self, left: Operand<'_>, right: Operand<'_>, out: Operand<'_>, len: usize) {
        let start = |(region, offset): Operand<'_>| Some(region.dense_start()?.wrapping_add(offset));
        let (Some(left), Some(right), Some(out)) = (start(left), start(right), start(out)) else {
            let this = *self;
            return ferry_os::out_of_line(move || {
                this.run_spaced([left, right, out], len).unwrap_or_else(|| this.run_staged(left, right, out, len))
            });
        };
        // SAFETY: all three are dense and hold `len` bytes.
        unsafe { (self.kernel)(left, right, out, len) }
    }

    /// `None` unless the values are pairs that end in padding, and each operand has them packed or as an array.
    #[inline(always)]
    fn run_spaced(self, operands: [Operand<'_>; 3], len: usize) -> Option<()> {
        let kernel = kernels::spaced(self.op, self.element?)?;
        let spaced = |(region, offset): Operand<'_>| match region.dense_start() {
            Some(start) => Some((start.wrapping_add(offset), PAIR_BYTES)),
            None => {
                let extent = region.datatype.extent() as usize;
                let is_array = region.datatype.as_predefined() == self.element && offset.is_multiple_of(PAIR_BYTES);
                (is_array && region.memory() == Memory::Host)
                    .then(|| (region.base.wrapping_add(offset / PAIR_BYTES * extent), extent))
            }
        };
        // SAFETY: each holds that many values in host memory, packed or as an array.
        unsafe { kernel([spaced(operands[0])?, spaced(operands[1])?, spaced(operands[2])?], len / PAIR_BYTES) };
        Some(())
    }

    #[inline(never)]
    fn run_staged(self, left: Operand<'_>, right: Operand<'_>, (out, offset): Operand<'_>, len: usize) {
        let item_size = self.item_size();
        let (len, step) = (len - len % item_size, STAGE_BYTES - STAGE_BYTES % item_size);
        if [left.0, right.0, out].iter().any(|region| region.memory() == Memory::Device) {
            // SAFETY: the callers of `run` have checked.
            return unsafe { device::reduce(self.op, self.element, [left, right, (out, offset)], len) };
        }
        let [mut left_stage, mut right_stage, mut result] = [Stage::uninit(); 3];
        for done in (0..len).step_by(step) {
            let chunk = step.min(len - done);
            let packed = |(region, offset): Operand<'_>, stage: &mut Stage| {
                if let Some(start) = region.dense_start() {
                    return start.wrapping_add(offset + done).cast_const();
                }
                // SAFETY: the operand may be read, and the stage holds the chunk.
                unsafe { region.pack(offset + done, stage.as_mut_ptr().cast(), chunk) };
                stage.as_ptr().cast()
            };
            let (left, right) = (packed(left, &mut left_stage), packed(right, &mut right_stage));
            // SAFETY: both operands hold the chunk, and the kernel writes all of it to the result before it is read.
            unsafe {
                (self.kernel)(left, right, result.as_mut_ptr().cast(), chunk);
                out.unpack(offset + done, result.as_ptr().cast(), chunk);
            }
        }
    }
}
