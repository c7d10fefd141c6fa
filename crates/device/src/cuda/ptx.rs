//! The kernels as PTX, which the driver compiles for whatever GPU there is.
//!
//! Each operation rounds by itself and keeps subnormal numbers, so results have the bits that the host computes.

use std::ffi::CStr;

use crate::{Direction, Kernel, Number, Operator};

pub const ENTRY: &CStr = c"ferry";

pub fn module(kernel: Kernel) -> String {
    let (body, bits) = match kernel {
        Kernel::Move { direction, width } => (moving(direction, width), 64),
        Kernel::Reduce(operator, number) => (on_values(&[number], &reduction(operator, number)), bits_of(number)),
        Kernel::ComplexProduct(part) => (on_values(&[part; 2], &complex_product(part)), bits_of(part)),
        Kernel::Locate { greatest, value, index } => {
            (on_values(&[value, index], &location(greatest, value, index)), bits_of(value))
        }
    };
    let (entry, width) = (ENTRY.to_string_lossy(), kernel.width());
    format!(
        ".version 6.0
        .target sm_50
        .address_size 64
        .visible .entry {entry}(.param .u64 threads, .param .u64 first, .param .u64 second, .param .u64 third)
        {{
        .reg .pred %p, %q, %r;
        .reg .b16 %half;
        .reg .b32 %block, %size, %thread;
        .reg .b{bits} %a0, %a1, %b0, %b1, %c0, %c1, %term;
        .reg .b64 %at, %word, %first, %second, %third, %low, %middle, %row, %address, %len, %step;
        mov.u32 %block, %ctaid.x;
        mov.u32 %size, %ntid.x;
        mov.u32 %thread, %tid.x;
        mul.wide.u32 %at, %block, %size;
        cvt.u64.u32 %word, %thread;
        add.u64 %at, %at, %word;
        ld.param.u64 %word, [threads];
        setp.ge.u64 %p, %at, %word;
        @%p bra done;
        mul.lo.u64 %at, %at, {width};
        ld.param.u64 %first, [first];
        ld.param.u64 %second, [second];
        ld.param.u64 %third, [third];
        add.u64 %third, %third, %at;
        {body}
        done:
        ret;
        }}
        "
    )
}

/// A binary search finds the last row that starts at or before the thread's word.
fn moving(direction: Direction, width: usize) -> String {
    let (from, to) = if direction == Direction::Pack { ("%address", "%third") } else { ("%third", "%address") };
    let bits = 8 * width;
    format!(
        "mov.u64 %low, 0;
        search:
        add.u64 %middle, %low, %second;
        shr.u64 %middle, %middle, 1;
        mad.lo.u64 %row, %middle, 32, %first;
        ld.u64 %word, [%row];
        setp.eq.u64 %p, %middle, %low;
        @%p bra found;
        setp.le.u64 %p, %word, %at;
        selp.b64 %low, %middle, %low, %p;
        selp.b64 %second, %second, %middle, %p;
        bra search;
        found:
        ld.u64 %address, [%row+8];
        ld.u64 %len, [%row+16];
        ld.u64 %step, [%row+24];
        sub.u64 %at, %at, %word;
        div.u64 %word, %at, %len;
        sub.u64 %step, %step, %len;
        mad.lo.u64 %address, %word, %step, %address;
        add.u64 %address, %address, %at;
        ld.u{bits} %c0, [{from}];
        st.u{bits} [{to}], %c0;"
    )
}

/// Narrower numbers are widened to this in registers.
fn bits_of(number: Number) -> usize {
    8 * number.size().max(4)
}

/// The type of the instructions that work on it.
fn type_of(number: Number) -> String {
    format!("{}{}", letter_of(number), bits_of(number))
}

fn letter_of(number: Number) -> char {
    match number {
        Number::Signed(_) => 's',
        Number::Unsigned(_) => 'u',
        Number::Float(_) => 'f',
    }
}

/// Loads the parts of the operands into `%aN` and `%bN`, computes, and stores `%cN`.
fn on_values(parts: &[Number], compute: &str) -> String {
    let (mut loads, mut stores) = (String::new(), String::new());
    for (nth, &part) in parts.iter().enumerate() {
        let offset = nth * part.size();
        loads += &load(part, &format!("%a{nth}"), &format!("[%first+{offset}]"));
        loads += &load(part, &format!("%b{nth}"), &format!("[%second+{offset}]"));
        stores += &store(part, &format!("%c{nth}"), &format!("[%third+{offset}]"));
    }
    format!("add.u64 %first, %first, %at;\nadd.u64 %second, %second, %at;\n{loads}{compute}\n{stores}")
}

fn load(number: Number, register: &str, place: &str) -> String {
    match number {
        Number::Float(2) => format!("ld.b16 %half, {place};\ncvt.f32.f16 {register}, %half;\n"),
        _ => format!("ld.{}{} {register}, {place};\n", letter_of(number), 8 * number.size()),
    }
}

fn store(number: Number, register: &str, place: &str) -> String {
    match number {
        Number::Float(2) => format!("cvt.rn.f16.f32 %half, {register};\nst.b16 {place}, %half;\n"),
        _ => format!("st.{}{} {place}, {register};\n", letter_of(number), 8 * number.size()),
    }
}

fn reduction(operator: Operator, number: Number) -> String {
    let (of, bits, is_float) = (type_of(number), bits_of(number), letter_of(number) == 'f');
    let plain = |instruction: String| format!("{instruction} %c0, %a0, %b0;");
    // Not `max` and `min`, which treat a NaN and the zeros otherwise than the host's comparison.
    let picking = |test: &str| format!("setp.{test}.{of} %p, %a0, %b0;\nselp.b{bits} %c0, %a0, %b0, %p;");
    let logical = |join: &str| {
        format!(
            "setp.ne.{of} %p, %a0, 0;\nsetp.ne.{of} %q, %b0, 0;\n{join}.pred %p, %p, %q;\nselp.b{bits} %c0, 1, 0, %p;"
        )
    };
    match operator {
        Operator::Max => picking("gt"),
        Operator::Min => picking("lt"),
        Operator::Sum => plain(format!("add{}.{of}", if is_float { ".rn" } else { "" })),
        Operator::Product => plain(format!("mul.{}.{of}", if is_float { "rn" } else { "lo" })),
        Operator::And => plain(format!("and.b{bits}")),
        Operator::Or => plain(format!("or.b{bits}")),
        Operator::Xor => plain(format!("xor.b{bits}")),
        Operator::LogicalAnd => logical("and"),
        Operator::LogicalOr => logical("or"),
        Operator::LogicalXor => logical("xor"),
    }
}

/// An explicit rounding keeps the compiler from fusing a product with a sum.
fn complex_product(part: Number) -> String {
    let of = type_of(part);
    format!(
        "mul.rn.{of} %c0, %a0, %b0;
        mul.rn.{of} %term, %a1, %b1;
        sub.rn.{of} %c0, %c0, %term;
        mul.rn.{of} %c1, %a0, %b1;
        mul.rn.{of} %term, %a1, %b0;
        add.rn.{of} %c1, %c1, %term;"
    )
}

fn location(greatest: bool, value: Number, index: Number) -> String {
    let (beats, bits, value, index) =
        (if greatest { "gt" } else { "lt" }, bits_of(value), type_of(value), type_of(index));
    format!(
        "setp.eq.{value} %q, %a0, %b0;
        setp.lt.{index} %r, %a1, %b1;
        and.pred %q, %q, %r;
        setp.{beats}.{value} %p, %a0, %b0;
        or.pred %p, %p, %q;
        selp.b{bits} %c0, %a0, %b0, %p;
        selp.b{bits} %c1, %a1, %b1, %p;"
    )
}
