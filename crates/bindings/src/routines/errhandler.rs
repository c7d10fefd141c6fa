//! Error handlers, for every kind of object that has one.

use ferry_core::error::{Raises, Target};

use super::prelude::*;
use crate::raise::{self, Owns};

pub fn create<T: Owns>(function: Pointer, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    errhandler.write(Errhandler::user(T::TARGET, function.non_null()?.address as usize, false))
}

pub fn set<T: Owns>(object: Ref<T>, errhandler: Ref<Errhandler>) -> Result<()> {
    object.handler().set(errhandler.share())
}

pub fn get<T: Owns>(object: Ref<T>, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    errhandler.write(object.handler().get())
}

pub fn call<T: Owns>(object: Ref<T>, errorcode: Code) -> Result<()> {
    call_on::<T>(object.share(), errorcode)
}

pub fn call_on<T: Owns>(owner: Arc<dyn Raises>, errorcode: Code) -> Result<()> {
    let error = Error::new(errorcode, format_args!("the program called the {}'s error handler", T::NOUN));
    let routine = match T::TARGET {
        Target::Communicator => "MPI_Comm_call_errhandler",
        Target::Window => "MPI_Win_call_errhandler",
        Target::File => "MPI_File_call_errhandler",
        Target::Session => "MPI_Session_call_errhandler",
    };
    raise::invoke(routine, error, owner);
    Ok(())
}

pub fn errhandler_free(errhandler: InOut<Ref<Errhandler>>) -> Result<()> {
    errhandler.free()
}
