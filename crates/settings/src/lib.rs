//! Every `FERRY_*` environment variable. Each is read once, on first use, and is also an `MPI_T` control variable.
#![forbid(unsafe_code)]

mod check;
mod setting;
mod table;
mod value;

pub use check::{REPORTED, Report};
pub use setting::{Read, Row, Setting};
pub use table::*;
pub use value::{Kind, Value};
