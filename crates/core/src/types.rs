//! Datatypes as programs hold them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use ferry_datatype::{Datatype, Predefined};

use crate::object::Identity;

pub struct Type {
    identity: Identity,
    map: Datatype,
    committed: AtomicBool,
}

crate::object!(Type);

impl Type {
    pub fn predefined(which: Predefined) -> Arc<Type> {
        static MADE: [OnceLock<Arc<Type>>; Predefined::ALL.len()] = [const { OnceLock::new() }; _];
        let identity = Identity::predefined(which.name());
        let make = || Arc::new(Type { identity, map: Datatype::predefined(which), committed: AtomicBool::new(true) });
        MADE[which as usize].get_or_init(make).clone()
    }

    #[inline(always)]
    pub fn map(&self) -> &Datatype {
        &self.map
    }

    #[inline(always)]
    pub fn is_committed(&self) -> bool {
        self.committed.load(Relaxed)
    }
}
