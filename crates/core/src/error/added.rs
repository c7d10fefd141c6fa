//! The error classes, codes and strings that the program adds. They work at any time and from any thread.

use std::collections::BTreeMap;

use super::{Code, Error, Result};
use crate::sync::Mutex;
use crate::{ensure, error};

/// Leaves room in an int above every ABI's `MPI_ERR_LASTCODE`.
const LIMIT: u32 = 1 << 29;

struct Entry {
    /// A class has itself here.
    class: Code,
    /// How many codes belong to this class.
    members: usize,
    string: Option<Vec<u8>>,
}

struct Registry(BTreeMap<u32, Entry>);

pub struct AddedErrors(Mutex<Registry>);

impl Registry {
    fn entry(&mut self, code: Code) -> Result<&mut Entry> {
        match code {
            Code::Added(nth) => self.0.get_mut(&nth).ok_or_else(unknown),
            Code::Unknown(_) => Err(unknown()),
            Code::Success | Code::Class(_) => Err(error!(Arg, "it is predefined")),
        }
    }

    fn add(&mut self, class: Option<Code>) -> Result<Code> {
        let nth = self.0.last_key_value().map_or(0, |(last, _)| last + 1);
        ensure!(nth < LIMIT, NoMem, "all {LIMIT} error codes have been used");
        self.0.insert(nth, Entry { class: class.unwrap_or(Code::Added(nth)), members: 0, string: None });
        Ok(Code::Added(nth))
    }

    fn remove(&mut self, code: Code) -> Result<()> {
        let Entry { class, members, ref string } = *self.entry(code)?;
        ensure!(string.is_none(), Arg, "it still has a string; call MPI_Remove_error_string first");
        ensure!(members == 0, Arg, "it still has codes; call MPI_Remove_error_code first");
        if let Code::Added(nth) = code {
            self.0.remove(&nth);
        }
        if let Ok(class) = self.entry(class) {
            class.members -= 1;
        }
        Ok(())
    }
}

fn unknown() -> Error {
    error!(Arg, "there is no such error code")
}

impl AddedErrors {
    pub(crate) const fn none() -> Self {
        Self(Mutex::new(Registry(BTreeMap::new())))
    }

    pub fn add_class(&self) -> Result<Code> {
        self.0.lock().add(None)
    }

    pub fn add_code(&self, class: Code) -> Result<Code> {
        let mut registry = self.0.lock();
        if !matches!(class, Code::Class(_)) {
            ensure!(class != Code::Success && registry.entry(class)?.class == class, Arg, "that is no class of errors");
        }
        let code = registry.add(Some(class))?;
        if let Ok(class) = registry.entry(class) {
            class.members += 1;
        }
        Ok(code)
    }

    pub fn set_string(&self, code: Code, string: &[u8]) -> Result<()> {
        self.0.lock().entry(code)?.string = Some(string.to_vec());
        Ok(())
    }

    pub fn remove_class(&self, class: Code) -> Result<()> {
        let mut registry = self.0.lock();
        ensure!(registry.entry(class)?.class == class, Arg, "that is a code, not a class");
        registry.remove(class)
    }

    pub fn remove_code(&self, code: Code) -> Result<()> {
        let mut registry = self.0.lock();
        ensure!(registry.entry(code)?.class != code, Arg, "that is a class, not a code");
        registry.remove(code)
    }

    pub fn remove_string(&self, code: Code) -> Result<()> {
        self.0.lock().entry(code)?.string.take().map(drop).ok_or_else(|| error!(Arg, "it has no string"))
    }

    pub fn class_of(&self, code: Code) -> Result<Code> {
        match code {
            Code::Success | Code::Class(_) => Ok(code),
            Code::Added(_) | Code::Unknown(_) => Ok(self.0.lock().entry(code)?.class),
        }
    }

    /// Empty where the program has given none.
    pub fn string_of(&self, code: Code) -> Result<Vec<u8>> {
        Ok(self.0.lock().entry(code)?.string.clone().unwrap_or_default())
    }

    /// For `MPI_LASTUSEDCODE`. `None` stands for `MPI_ERR_LASTCODE`.
    pub fn last_used_code(&self) -> Option<Code> {
        self.0.lock().0.last_key_value().map(|(&nth, _)| Code::Added(nth))
    }
}
