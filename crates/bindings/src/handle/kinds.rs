//! The kinds of object that have handles.

use std::sync::Arc;

pub use ferry_core::comm::Comm;
use ferry_core::error::Class;
pub use ferry_core::error::Errhandler;
pub use ferry_core::file::File;
pub use ferry_core::group::Group;
pub use ferry_core::info::Info;
pub use ferry_core::op::Op;
pub use ferry_core::p2p::Message;
pub use ferry_core::session::Session;
pub use ferry_core::types::Type;
pub use ferry_core::window::Window;
use ferry_datatype::Predefined;

use super::HandleKind;
use super::table::{Ledger, Table};
use crate::LIBRARY;
use crate::abi::{Constant, c};

/// The types for Fortran's kinds have handles like a derived one's, and last for ever.
fn can_be_freed(object: &dyn std::any::Any) -> bool {
    !object.downcast_ref::<Type>().is_some_and(Type::is_predefined)
}

/// Each row: the type, its null handle, its error class, its noun, whether its predefined objects may be passed to the
/// routine that frees, and the predefined object of a given name.
macro_rules! kinds {
    ($($type:ty, $null:ident, $class:ident, $noun:literal, $frees_predefined:literal, $predefined:expr;)*) => {
        /// How many objects of each kind the program has made and not freed.
        pub fn census() -> Vec<(usize, &'static str)> {
            vec![$((super::all::<$type>().iter().filter(|&it| can_be_freed(&**it)).count(), $noun)),*]
        }

        $(
        impl HandleKind for $type {
            const NULL: Constant = c::$null;
            const CLASS: Class = Class::$class;
            const NOUN: &str = $noun;
            const FREES_PREDEFINED: bool = $frees_predefined;

            #[inline(always)]
            fn table() -> &'static Table {
                static TABLE: Table = Table::new();
                &TABLE
            }

            #[inline(always)]
            fn ledger() -> &'static Ledger {
                static LEDGER: Ledger = Ledger::new();
                &LEDGER
            }

            fn predefined(name: &str) -> Option<Arc<Self>> {
                let find: fn(&str) -> Option<Arc<Self>> = $predefined;
                find(name)
            }
        }
    )*};
}

kinds! {
    Comm, COMM_NULL, Comm, "communicator", false, predefined_comm;
    Errhandler, ERRHANDLER_NULL, Errhandler, "error handler", true, Errhandler::predefined;
    File, FILE_NULL, File, "file", false, |_| None;
    Group, GROUP_NULL, Group, "group", true, |name| (name == "MPI_GROUP_EMPTY").then(Group::empty);
    Info, INFO_NULL, Info, "info object", false, |name| (name == "MPI_INFO_ENV").then(Info::environment);
    Message, MESSAGE_NULL, Request, "message", true, |name| (name == "MPI_MESSAGE_NO_PROC").then(Message::no_proc);
    Op, OP_NULL, Op, "reduction operation", false, Op::predefined;
    Session, SESSION_NULL, Session, "session", false, |_| None;
    Type, DATATYPE_NULL, Type, "datatype", false, |name| Predefined::from_name(name).map(Type::predefined);
    Window, WIN_NULL, Win, "window", false, |_| None;
}

fn predefined_comm(name: &str) -> Option<Arc<Comm>> {
    let world = LIBRARY.world().ok()?;
    match name {
        "MPI_COMM_WORLD" => Some(world.comm_world.clone()),
        "MPI_COMM_SELF" => Some(world.comm_self.clone()),
        _ => None,
    }
}

/// Those that the program has handles to.
pub fn all_comms() -> Vec<Arc<Comm>> {
    ["MPI_COMM_WORLD", "MPI_COMM_SELF"].into_iter().filter_map(predefined_comm).chain(super::all()).collect()
}
