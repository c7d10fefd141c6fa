//! What Ferry needs from the operating system.

pub mod topology;
