//! Making communicators from others.

mod create;
mod inter;
mod split;

pub use inter::Bridge;
pub(crate) use inter::{check_disjoint, introduce};
pub use split::{SplitType, hardware_resources};
