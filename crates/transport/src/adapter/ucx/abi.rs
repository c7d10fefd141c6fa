//! The part of UCP's C interface that is used, under its own names. A test compares it with the headers.
//!
//! UCX reads only the fields that a structure's mask names, so each is declared only as far as its last one of interest.
#![allow(non_camel_case_types, dead_code, reason = "these mirror C declarations")]

use std::ffi::{OsStr, c_char, c_int, c_uint};
use std::io;

use crate::adapter::foreign::{Any, Unused, constants, load, structures, text};

/// The first release with all that is used here.
pub const OLDEST: (c_uint, c_uint) = (1, 10);

constants! {
    UCS_OK: Status = 0;
    UCS_INPROGRESS: Status = 1;
    UCS_ERR_LAST: Status = -100;
    UCS_THREAD_MODE_SERIALIZED: c_int = 1;
    UCS_MEMORY_TYPE_CUDA: c_int = 1;
    UCP_PARAM_FIELD_FEATURES: u64 = 1;
    UCP_PARAM_FIELD_ESTIMATED_NUM_EPS: u64 = 1 << 6;
    UCP_FEATURE_TAG: u64 = 1;
    UCP_FEATURE_RMA: u64 = 1 << 1;
    UCP_FEATURE_AMO32: u64 = 1 << 2;
    UCP_FEATURE_AMO64: u64 = 1 << 3;
    UCP_FEATURE_AM: u64 = 1 << 6;
    UCP_ATTR_FIELD_MEMORY_TYPES: u64 = 1 << 2;
    UCP_WORKER_PARAM_FIELD_THREAD_MODE: u64 = 1;
    UCP_EP_PARAM_FIELD_REMOTE_ADDRESS: u64 = 1;
    UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE: u64 = 1 << 1;
    UCP_EP_PARAM_FIELD_ERR_HANDLER: u64 = 1 << 2;
    UCP_ERR_HANDLING_MODE_NONE: c_int = 0;
    UCP_ERR_HANDLING_MODE_PEER: c_int = 1;
    UCP_MEM_MAP_PARAM_FIELD_ADDRESS: u64 = 1;
    UCP_MEM_MAP_PARAM_FIELD_LENGTH: u64 = 1 << 1;
    UCP_AM_HANDLER_PARAM_FIELD_ID: u64 = 1;
    UCP_AM_HANDLER_PARAM_FIELD_FLAGS: u64 = 1 << 1;
    UCP_AM_HANDLER_PARAM_FIELD_CB: u64 = 1 << 2;
    UCP_AM_HANDLER_PARAM_FIELD_ARG: u64 = 1 << 3;
    UCP_AM_FLAG_WHOLE_MSG: u32 = 1;
    UCP_AM_SEND_FLAG_EAGER: u32 = 1 << 1;
    UCP_AM_RECV_ATTR_FLAG_RNDV: u64 = 1 << 17;
    UCP_OP_ATTR_FIELD_CALLBACK: u32 = 1 << 1;
    UCP_OP_ATTR_FIELD_USER_DATA: u32 = 1 << 2;
    UCP_OP_ATTR_FIELD_DATATYPE: u32 = 1 << 3;
    UCP_OP_ATTR_FIELD_FLAGS: u32 = 1 << 4;
    UCP_OP_ATTR_FIELD_REPLY_BUFFER: u32 = 1 << 5;
    UCP_OP_ATTR_FIELD_MEMORY_TYPE: u32 = 1 << 6;
    UCP_OP_ATTR_FLAG_NO_IMM_CMPL: u32 = 1 << 16;
    UCP_DATATYPE_SHIFT: u32 = 3;
    UCP_ATOMIC_OP_ADD: c_int = 0;
    UCP_ATOMIC_OP_SWAP: c_int = 1;
    UCP_ATOMIC_OP_CSWAP: c_int = 2;
}

/// A packed enumeration.
pub type Status = i8;
/// Null if the operation is complete, a status if it has failed, and otherwise a request.
pub type Started = Any;
type Options = *const ucp_request_param_t;

structures! {
    ucp_params_t {
        field_mask: u64, features: u64, request_size: usize, request_init: Unused, request_cleanup: Unused,
        tag_sender_mask: u64, mt_workers_shared: c_int, estimated_num_eps: usize,
    }
    ucp_context_attr_t { field_mask: u64, request_size: usize, thread_mode: c_int, memory_types: u64 }
    ucp_worker_params_t { field_mask: u64, thread_mode: c_int }
    ucp_err_handler_t { cb: unsafe extern "C" fn(Any, Any, Status), arg: Any }
    ucp_ep_params_t { field_mask: u64, address: *const u8, err_mode: c_int, err_handler: ucp_err_handler_t }
    ucp_mem_map_params_t { field_mask: u64, address: *mut u8, length: usize }
    ucp_am_recv_param_t { recv_attr: u64 }
    ucp_am_handler_param_t {
        field_mask: u64, id: c_uint, flags: u32,
        cb: unsafe extern "C" fn(Any, Any, usize, *const u8, usize, *const ucp_am_recv_param_t) -> Status, arg: Any,
    }
    ucp_tag_recv_info_t { sender_tag: u64, length: usize }
    ucp_request_param_t {
        op_attr_mask: u32, flags: u32, request: Any, cb: Any, datatype: u64, user_data: Any, reply_buffer: Any,
        memory_type: c_int,
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[derive(Clone, Copy)]
        pub struct Library { $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?),* }

        impl Library {
            pub fn load(file: &OsStr) -> io::Result<Self> {
                let library = load(file)?;
                // SAFETY: each symbol has the type of its field.
                unsafe { Ok(Self { $($name: library.symbol(stringify!($name), None)?),* }) }
            }
        }
    };
}

functions! {
    ucs_status_string(Status) -> *const c_char;
    ucp_get_version(*mut c_uint, *mut c_uint, *mut c_uint);
    ucp_init_version(c_uint, c_uint, *const ucp_params_t, Any, *mut Any) -> Status;
    ucp_context_query(Any, *mut ucp_context_attr_t) -> Status;
    ucp_cleanup(Any);
    ucp_worker_create(Any, *const ucp_worker_params_t, *mut Any) -> Status;
    ucp_worker_get_address(Any, *mut *mut u8, *mut usize) -> Status;
    ucp_worker_release_address(Any, *mut u8);
    ucp_worker_set_am_recv_handler(Any, *const ucp_am_handler_param_t) -> Status;
    ucp_worker_progress(Any) -> c_uint;
    ucp_worker_destroy(Any);
    ucp_ep_create(Any, *const ucp_ep_params_t, *mut Any) -> Status;
    ucp_ep_flush_nbx(Any, Options) -> Started;
    ucp_request_free(Any);
    ucp_am_send_nbx(Any, c_uint, Any, usize, *const u8, usize, Options) -> Started;
    ucp_tag_send_nbx(Any, *const u8, usize, u64, Options) -> Started;
    ucp_tag_recv_nbx(Any, *mut u8, usize, u64, u64, Options) -> Started;
    ucp_put_nbx(Any, *const u8, usize, u64, Any, Options) -> Started;
    ucp_get_nbx(Any, *mut u8, usize, u64, Any, Options) -> Started;
    ucp_atomic_op_nbx(Any, c_int, *const u64, usize, u64, Any, Options) -> Started;
    ucp_mem_map(Any, *const ucp_mem_map_params_t, *mut Any) -> Status;
    ucp_mem_unmap(Any, Any) -> Status;
    ucp_rkey_pack(Any, Any, *mut *mut u8, *mut usize) -> Status;
    ucp_rkey_buffer_release(*mut u8);
    ucp_ep_rkey_unpack(Any, *const u8, *mut Any) -> Status;
    ucp_rkey_destroy(Any);
}

impl Library {
    pub fn failure(&self, call: &str, status: Status) -> io::Error {
        // SAFETY: any status gives a C string.
        io::Error::other(format!("{call} failed: {}", unsafe { text((self.ucs_status_string)(status)) }))
    }

    pub fn check(&self, call: &str, status: Status) -> io::Result<()> {
        if status < UCS_OK { Err(self.failure(call, status)) } else { Ok(()) }
    }
}

pub fn status_of(started: Started) -> Status {
    if (UCS_ERR_LAST as isize..=0).contains(&(started as isize)) { started as isize as Status } else { UCS_INPROGRESS }
}
