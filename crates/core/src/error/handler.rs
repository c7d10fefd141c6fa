//! Error handlers, and the objects that have one.

use std::sync::{Arc, LazyLock};

use super::Result;
use crate::ensure;
use crate::object::{Identity, Object};
use crate::sync::Mutex;

/// The kinds of object that have an error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Communicator,
    Window,
    File,
    Session,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Ends the job, with the reason.
    Abort,
    Return,
    /// Calls the program's function at this address.
    Call {
        target: Target,
        function: usize,
        in_fortran: bool,
    },
}

#[derive(Debug)]
pub struct Errhandler {
    identity: Identity,
    pub action: Action,
}

crate::object!(Errhandler);

static PREDEFINED: LazyLock<[Arc<Errhandler>; 3]> = LazyLock::new(|| {
    [
        ("MPI_ERRORS_ARE_FATAL", Action::Abort),
        ("MPI_ERRORS_ABORT", Action::Abort),
        ("MPI_ERRORS_RETURN", Action::Return),
    ]
    .map(|(name, action)| Arc::new(Errhandler { identity: Identity::predefined(name), action }))
});

impl Errhandler {
    pub fn user(target: Target, function: usize, in_fortran: bool) -> Arc<Self> {
        Arc::new(Self { identity: Identity::default(), action: Action::Call { target, function, in_fortran } })
    }

    pub fn predefined(name: &str) -> Option<Arc<Self>> {
        PREDEFINED.iter().find(|handler| handler.identity.predefined_name() == Some(name)).cloned()
    }

    pub fn fatal() -> Arc<Self> {
        PREDEFINED[0].clone()
    }

    /// What the launcher chose for the predefined communicators, and for errors while MPI is not running.
    pub fn initial() -> Arc<Self> {
        static INITIAL: LazyLock<Arc<Errhandler>> = LazyLock::new(|| {
            let chosen = ferry_pmi::env_info().into_iter().find(|(key, _)| key == "mpi_initial_errhandler");
            chosen.and_then(|(_, name)| Errhandler::predefined(&name.to_uppercase())).unwrap_or_else(Errhandler::fatal)
        });
        INITIAL.clone()
    }

    pub fn returning() -> Arc<Self> {
        PREDEFINED[2].clone()
    }

    pub fn check_suits(&self, wanted: Target) -> Result<()> {
        if let Action::Call { target, .. } = self.action {
            ensure!(target == wanted, Errhandler, "errhandler was made for a {target:?}, not for a {wanted:?}");
        }
        Ok(())
    }
}

/// An object's current handler.
pub struct HandlerSlot {
    target: Target,
    current: Mutex<Arc<Errhandler>>,
}

impl HandlerSlot {
    pub fn new(target: Target, handler: Arc<Errhandler>) -> Self {
        Self { target, current: Mutex::new(handler) }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    pub fn get(&self) -> Arc<Errhandler> {
        self.current.lock().clone()
    }

    pub fn set(&self, handler: Arc<Errhandler>) -> Result<()> {
        handler.check_suits(self.target)?;
        *self.current.lock() = handler;
        Ok(())
    }
}

/// An object on which errors are raised.
pub trait Raises: Object {
    fn handler(&self) -> &HandlerSlot;
}
