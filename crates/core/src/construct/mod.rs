//! Making communicators from others.

mod create;
mod inter;
mod split;
mod topology;

pub use inter::Bridge;
pub(crate) use inter::{check_disjoint, introduce};
pub use split::{SplitType, hardware_resources};
