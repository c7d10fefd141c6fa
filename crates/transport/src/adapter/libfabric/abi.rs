//! The part of libfabric's C interface that is used, under its own names. A test compares it with the headers.
//!
//! A structure that libfabric allocates is declared only as far as its last field of interest. Later versions append.
#![allow(non_camel_case_types, dead_code, reason = "these mirror C declarations")]

use std::ffi::{c_char, c_int};

use crate::adapter::foreign::{Any, Unused, constants, structures};

constants! {
    FI_MSG: u64 = 1 << 1;
    FI_RMA: u64 = 1 << 2;
    FI_TAGGED: u64 = 1 << 3;
    FI_ATOMIC: u64 = 1 << 4;
    FI_RECV: u64 = 1 << 10;
    FI_SEND: u64 = 1 << 11;
    FI_REMOTE_READ: u64 = 1 << 12;
    FI_REMOTE_WRITE: u64 = 1 << 13;
    FI_COMPLETION: u64 = 1 << 24;
    FI_DELIVERY_COMPLETE: u64 = 1 << 28;
    FI_ORDER_SAS: u64 = 1 << 8;
    FI_HMEM: u64 = 1 << 47;
    FI_CONTEXT2: u64 = 1 << 52;
    FI_CONTEXT: u64 = 1 << 59;
    FI_ADDR_UNSPEC: u64 = u64::MAX;
    FI_MR_VIRT_ADDR: c_int = 1 << 4;
    FI_MR_ALLOCATED: c_int = 1 << 5;
    FI_MR_PROV_KEY: c_int = 1 << 6;
    FI_MR_ENDPOINT: c_int = 1 << 9;
    FI_MR_HMEM: c_int = 1 << 10;
    FI_HMEM_CUDA: c_int = 1;
    FI_SOCKADDR: u32 = 1;
    FI_SOCKADDR_IN: u32 = 2;
    FI_SOCKADDR_IN6: u32 = 3;
    FI_EP_RDM: c_int = 3;
    FI_THREAD_DOMAIN: c_int = 3;
    FI_RM_ENABLED: c_int = 2;
    FI_CQ_FORMAT_MSG: c_int = 2;
    FI_ENABLE: c_int = 6;
    FI_UINT32: c_int = 5;
    FI_UINT64: c_int = 7;
    FI_SUM: c_int = 2;
    FI_ATOMIC_WRITE: c_int = 11;
    FI_CSWAP: c_int = 12;
    FI_EAGAIN: isize = libc::EAGAIN as isize;
    FI_EAVAIL: isize = 259;
}

/// The room that `FI_CONTEXT2` asks for, which covers `FI_CONTEXT` too.
pub const CONTEXT_BYTES: usize = 64;

structures! {
    fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize, dest_addrlen: usize,
        src_addr: Any, dest_addr: Any, handle: Any, tx_attr: *mut fi_tx_attr, rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr, domain_attr: *mut fi_domain_attr, fabric_attr: *mut fi_fabric_attr,
    }
    fi_tx_attr { caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize, size: usize }
    fi_rx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, total_buffered_recv: usize, size: usize,
    }
    fi_ep_attr { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize }
    fi_domain_attr {
        domain: Any, name: *const c_char, threading: c_int, control_progress: c_int, data_progress: c_int,
        resource_mgmt: c_int, av_type: c_int, mr_mode: c_int, mr_key_size: usize,
    }
    fi_fabric_attr { fabric: Any, name: *const c_char, prov_name: *const c_char }

    fi_av_attr {
        r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: Any, map_addr: Any, flags: u64,
    }
    fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int, wait_cond: c_int,
        wait_set: Any,
    }
    fi_cq_msg_entry { op_context: Any, flags: u64, len: usize }
    fi_cq_err_entry {
        op_context: Any, flags: u64, len: usize, buf: Any, data: u64, tag: u64, olen: usize, err: c_int,
        prov_errno: c_int, err_data: Any, err_data_size: usize,
    }
    fi_mr_attr {
        mr_iov: *const libc::iovec, iov_count: usize, access: u64, offset: u64, requested_key: u64, context: Any,
        auth_key_size: usize, auth_key: Any, iface: c_int, device: u64,
    }
    fi_rma_iov { addr: u64, len: usize, key: u64 }
    fi_msg_rma {
        msg_iov: *const libc::iovec, desc: *mut Any, iov_count: usize, addr: u64, rma_iov: *const fi_rma_iov,
        rma_iov_count: usize, context: Any, data: u64,
    }

    fid { fclass: usize, context: Any, ops: *const fi_ops }
    fid_fabric { fid: fid, ops: *const fi_ops_fabric }
    fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    fid_av { fid: fid, ops: *const fi_ops_av }
    fid_cq { fid: fid, ops: *const fi_ops_cq }
    fid_ep {
        fid: fid, ops: Unused, cm: *const fi_ops_cm, msg: *const fi_ops_msg, rma: *const fi_ops_rma,
        tagged: *const fi_ops_tagged, atomic: *const fi_ops_atomic,
    }
    fid_mr { fid: fid, mem_desc: Any, key: u64 }

    fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, Any) -> c_int,
    }
    fi_ops_fabric {
        size: usize,
        domain: unsafe extern "C" fn(*mut fid_fabric, *mut fi_info, *mut *mut fid_domain, Any) -> c_int,
    }
    fi_ops_domain {
        size: usize,
        av_open: unsafe extern "C" fn(*mut fid_domain, *mut fi_av_attr, *mut *mut fid_av, Any) -> c_int,
        cq_open: unsafe extern "C" fn(*mut fid_domain, *mut fi_cq_attr, *mut *mut fid_cq, Any) -> c_int,
        endpoint: unsafe extern "C" fn(*mut fid_domain, *mut fi_info, *mut *mut fid_ep, Any) -> c_int,
    }
    fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(*mut fid, *const u8, usize, u64, u64, u64, u64, *mut *mut fid_mr, Any) -> c_int,
        regv: Unused,
        regattr: unsafe extern "C" fn(*mut fid, *const fi_mr_attr, u64, *mut *mut fid_mr) -> c_int,
    }
    fi_ops_av { size: usize, insert: unsafe extern "C" fn(*mut fid_av, *const u8, usize, *mut u64, u64, Any) -> c_int }
    fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
    }
    fi_ops_cm { size: usize, setname: Unused, getname: unsafe extern "C" fn(*mut fid, *mut u8, *mut usize) -> c_int }
    fi_ops_msg {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Any, u64, Any) -> isize,
        recvv: Unused,
        recvmsg: Unused,
        send: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, Any, u64, Any) -> isize,
        sendv: Unused,
        sendmsg: Unused,
        inject: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, u64) -> isize,
    }
    fi_ops_tagged {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Any, u64, u64, u64, Any) -> isize,
        recvv: Unused,
        recvmsg: Unused,
        send: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, Any, u64, u64, Any) -> isize,
    }
    fi_ops_rma {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Any, u64, u64, u64, Any) -> isize,
        readv: Unused, readmsg: Unused, write: Unused, writev: Unused,
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
    }
    fi_ops_atomic {
        size: usize,
        write: Unused, writev: Unused, writemsg: Unused, inject: Unused,
        readwrite:
            unsafe extern "C" fn(*mut fid_ep, Any, usize, Any, Any, Any, u64, u64, u64, c_int, c_int, Any) -> isize,
        readwritev: Unused, readwritemsg: Unused,
        compwrite: unsafe extern "C" fn(
            *mut fid_ep, Any, usize, Any, Any, Any, Any, Any, u64, u64, u64, c_int, c_int, Any,
        ) -> isize,
        compwritev: Unused, compwritemsg: Unused, writevalid: Unused,
        readwritevalid: unsafe extern "C" fn(*mut fid_ep, c_int, c_int, *mut usize) -> c_int,
        compwritevalid: unsafe extern "C" fn(*mut fid_ep, c_int, c_int, *mut usize) -> c_int,
    }
}
