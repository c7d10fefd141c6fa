//! Hands tagged messages, RMA and atomics to the provider.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::abi::*;
use crate::adapter::driver::{Action, Atomic, Operands, Operation, Place};
use crate::adapter::foreign::Any;

fn code_of(atomic: Atomic) -> c_int {
    match atomic {
        Atomic::Add => FI_SUM,
        Atomic::Swap => FI_ATOMIC_WRITE,
        Atomic::SwapIf(_) => FI_CSWAP,
    }
}

/// # Safety
/// The endpoint is open, with `FI_ATOMIC`.
pub unsafe fn has_all_atomics(endpoint: *mut fid_ep) -> bool {
    // SAFETY: as promised.
    let is_valid = |datatype, op| unsafe {
        let ops = &*(*endpoint).atomic;
        (if op == FI_CSWAP { ops.compwritevalid } else { ops.readwritevalid })(endpoint, datatype, op, &mut 0) == 0
    };
    let all = [Atomic::Add, Atomic::Swap, Atomic::SwapIf(0)].map(code_of);
    all.into_iter().all(|op| is_valid(FI_UINT32, op) && is_valid(FI_UINT64, op))
}

/// Posts `len` bytes of the operation, from `offset` on, with the descriptor of a GPU's memory. Gives libfabric's code.
///
/// # Safety
/// The endpoint is open with the action's capability, and that memory and the context are the provider's to keep.
pub unsafe fn post(
    endpoint: *mut fid_ep,
    operation: Operation,
    offset: usize,
    len: usize,
    descriptor: Any,
    context: Any,
) -> isize {
    let (start, to, none) = (operation.start.wrapping_add(offset), operation.route.address, null_mut());
    // SAFETY: as promised.
    unsafe {
        let fid_ep { tagged, rma, atomic: atomics, .. } = *endpoint;
        match operation.action {
            Action::Send(tag) => ((*tagged).send)(endpoint, start, len, descriptor, to, tag, context),
            Action::Receive(tag) => ((*tagged).recv)(endpoint, start, len, descriptor, FI_ADDR_UNSPEC, tag, 0, context),
            Action::Get(Place { address, key }) => {
                ((*rma).read)(endpoint, start, len, none, to, address + offset as u64, key, context)
            }
            Action::Put(Place { address, key }) => {
                let (local, mut descriptor) = (libc::iovec { iov_base: start.cast(), iov_len: len }, none);
                let remote = fi_rma_iov { addr: address + offset as u64, len, key };
                let (msg_iov, desc, rma_iov) = (&raw const local, &raw mut descriptor, &raw const remote);
                let put =
                    fi_msg_rma { msg_iov, desc, iov_count: 1, addr: to, rma_iov, rma_iov_count: 1, context, data: 0 };
                ((*rma).writemsg)(endpoint, &put, FI_COMPLETION | FI_DELIVERY_COMPLETE)
            }
            Action::Update(Place { address, key }, atomic) => {
                let (words, op) = (start.cast::<Operands>(), code_of(atomic));
                let [operand, expected, old] =
                    [&raw mut (*words).operand, &raw mut (*words).expected, &raw mut (*words).old].map(|it| it.cast());
                let (fetch, compare) = ((*atomics).readwrite, (*atomics).compwrite);
                let kind = if len == size_of::<u32>() { FI_UINT32 } else { FI_UINT64 };
                if op == FI_CSWAP {
                    compare(endpoint, operand, 1, none, expected, none, old, none, to, address, key, kind, op, context)
                } else {
                    fetch(endpoint, operand, 1, none, old, none, to, address, key, kind, op, context)
                }
            }
        }
    }
}
