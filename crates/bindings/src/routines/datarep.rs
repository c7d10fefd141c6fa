//! The data representations that a program registers.

use ferry_core::file::Conversion;
use ferry_datatype::Target;

use super::prelude::*;
use crate::handle;

/// The count is passed in a register and fits an int, so one signature serves both forms.
type ConversionFunction = unsafe extern "C-unwind" fn(*mut u8, i64, usize, *mut u8, usize, usize) -> i32;
type ExtentFunction = unsafe extern "C-unwind" fn(i64, *mut isize, usize) -> i32;

pub fn register_datarep(
    name: Str,
    read: Option<ConversionFunction>,
    write: Option<ConversionFunction>,
    extent: ExtentFunction,
    state: Address,
) -> Result<()> {
    let state = state.get();
    let bind = |function: ConversionFunction| {
        // SAFETY: the program gave this function, for this state.
        conversion(move |items, datatype, count, file_bytes, position| unsafe {
            function(items, datatype, count, file_bytes, position, state)
        })
    };
    // SAFETY: likewise.
    register(name, read.map(bind), write.map(bind), move |datatype, bytes| unsafe { extent(datatype, bytes, state) })
}

/// `extent` takes a datatype's C handle, and returns an error code.
pub fn register(
    Str(name): Str,
    read: Option<Conversion>,
    write: Option<Conversion>,
    extent: impl Fn(i64, &mut isize) -> i32 + Send + Sync + 'static,
) -> Result<()> {
    let (len, limit) = (name.len(), c::MAX_DATAREP_STRING.size());
    ensure!(0 < len && len < limit, Arg, "datarep has {len} characters: it needs 1 to {}", limit - 1);
    LIBRARY.datareps.register(name, read, write, Box::new(move |basic| ask_extent(&extent, basic)))
}

fn ask_extent(function: impl Fn(i64, &mut isize) -> i32, basic: Arc<Type>) -> Result<usize> {
    let (name, mut extent) = (format!("{:?}", basic.map()), 0);
    let code = function(basic.encode()?, &mut extent);
    ensure!(code == 0, Conversion, "the program's extent function returned {code} for {name}");
    ensure!(extent as i64 != c::UNDEFINED.value(), ValueTooLarge, "the extent of {name} in the file is too large");
    ensure!(extent > 0, Conversion, "the program's extent function gave {name} the extent {extent}");
    Ok(extent as usize)
}

/// `function` takes the arguments of a conversion function in C, less the state.
pub fn conversion(function: impl Fn(*mut u8, i64, usize, *mut u8, usize) -> i32 + Send + Sync + 'static) -> Conversion {
    Box::new(move |items: Target<'_>, datatype: &Arc<Type>, position, count, file_bytes: Target<'_>| {
        let code = handle::lend(datatype, |handle| function(items.base(), handle, count, file_bytes.base(), position))?;
        ensure!(code == 0, Conversion, "the program's conversion function returned {code}");
        Ok(())
    })
}
