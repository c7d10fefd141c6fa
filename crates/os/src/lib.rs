//! What Ferry needs from the operating system.
