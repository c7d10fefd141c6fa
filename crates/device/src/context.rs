//! What Ferry keeps in each of the program's contexts. It is made on first use, and goes with the context.

use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::driver::{Driver, Handle, Owner};
use crate::lane::Equipment;
use crate::scratch::Arena;
use crate::sharing::Mappings;
use crate::{Allocation, Kernel, Result, driver, lock};

static KNOWN: Mutex<Vec<(Owner, &'static Context)>> = Mutex::new(Vec::new());

pub struct Context {
    pub(crate) entrance: Entrance,
    /// The same in all of the host's processes that use this device.
    pub device_id: u32,
    /// The address and id of some pinned memory. A new context may get a destroyed one's handle, but not this.
    witness: (usize, Option<u64>),
    /// Never given any work.
    idle_stream: Handle,
    pub(crate) first_lane: Mutex<Equipment>,
    /// Those not in use, and how many more may be made.
    pub(crate) spare_lanes: Mutex<(Vec<Equipment>, usize)>,
    functions: Mutex<FxHashMap<Kernel, Option<Handle>>>,
    pub(crate) arena: OnceLock<Option<Arena>>,
    pub(crate) mappings: Mutex<Mappings>,
}

/// A kernel, compiled for one context.
#[derive(Clone, Copy)]
pub struct Function {
    pub(crate) handle: Handle,
    pub(crate) width: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Entrance(pub Handle);

impl Entrance {
    /// Makes the context the thread's own for that long.
    pub fn within<T>(self, work: impl FnOnce(&dyn Driver) -> Result<T>) -> Result<T> {
        driver().enter(self.0)?;
        let outcome = work(driver());
        let left = driver().leave();
        outcome.and_then(|value| left.map(|()| value))
    }
}

impl Allocation {
    pub fn context(&self) -> Result<&'static Context> {
        find_or_make(&mut lock(&KNOWN), self.owner, self.ordinal)
    }
}

fn find_or_make(known: &mut Vec<(Owner, &'static Context)>, owner: Owner, device: i32) -> Result<&'static Context> {
    if let Some(at) = known.iter().position(|&(whose, _)| whose == owner) {
        let (address, id) = known[at].1.witness;
        if id_of(address) == id {
            return Ok(known[at].1);
        }
        known.swap_remove(at);
    }
    let context = match owner {
        Owner::Device(_) => find_or_make(known, Owner::Context(driver().primary_context(device)?), device)?,
        Owner::Context(handle) => Box::leak(Box::new(Context::new(Entrance(handle), device)?)),
    };
    known.push((owner, context));
    Ok(context)
}

/// Lets go of all other processes' memory, since they may reset their devices once MPI has ended.
pub fn close_mappings() {
    let known = lock(&KNOWN).clone();
    known.iter().filter(|(_, it)| id_of(it.witness.0) == it.witness.1).for_each(|(_, it)| it.close_mappings());
}

fn id_of(address: usize) -> Option<u64> {
    driver().describe(address).map(|allocation| allocation.id)
}

impl Context {
    fn new(entrance: Entrance, device: i32) -> Result<Self> {
        let (idle_stream, lane) = entrance.within(|driver| Ok((driver.new_stream()?, Equipment::new(driver)?)))?;
        Ok(Self {
            entrance,
            device_id: FxBuildHasher.hash_one(driver().bus_of(device)?) as u32,
            witness: (lane.stage, id_of(lane.stage)),
            idle_stream,
            first_lane: Mutex::new(lane),
            spare_lanes: Mutex::new((Vec::new(), crate::lane::SPARE_LANES)),
            functions: Mutex::default(),
            arena: OnceLock::new(),
            mappings: Mutex::default(),
        })
    }

    /// Fails once a fault of the program's kernels has spoilt the context.
    pub fn check(&self) -> Result<()> {
        self.entrance.within(|driver| driver.wait(self.idle_stream))
    }

    /// `None` if the driver cannot compile it, as in a container that lacks its compiler.
    pub fn function(&self, kernel: Kernel) -> Option<Function> {
        let compile = || self.entrance.within(|driver| driver.compile(kernel)).ok();
        let handle = (*lock(&self.functions).entry(kernel).or_insert_with(compile))?;
        Some(Function { handle, width: kernel.width() })
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
