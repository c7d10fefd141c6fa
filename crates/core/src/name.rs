//! The names that the program gives to communicators, datatypes and windows.

use crate::object::Object;
use crate::sync::Mutex;

/// `None` until the program sets it.
#[derive(Default)]
pub struct Name(Mutex<Option<Box<[u8]>>>);

/// A kind of object that has a name. A predefined one starts with that of its constant.
pub trait Named: Object {
    fn name_slot(&self) -> &Name;

    fn note_name(&self, _name: &[u8]) {}

    fn name(&self) -> Vec<u8> {
        let default = self.identity().predefined_name().unwrap_or_default().as_bytes();
        self.name_slot().0.lock().as_deref().unwrap_or(default).to_vec()
    }

    /// Trailing blanks do not count, as in Fortran.
    fn set_name(&self, name: &[u8]) {
        let len = name.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        *self.name_slot().0.lock() = Some(name[..len].into());
        self.note_name(&name[..len]);
    }
}
