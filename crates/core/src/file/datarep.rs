//! Data representations: how long values are in a file, and where that puts the parts of a datatype.

use std::sync::Arc;

use ferry_datatype::{Datatype, Predefined, Target};
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::sync::Mutex;
use crate::types::{Combiner, Type};
use crate::{ensure, error};

#[derive(Clone)]
pub enum Datarep {
    Native,
    /// The same bytes as native.
    Internal,
    External32,
    User(Arc<UserDatarep>),
}

/// Converts a number of elements, from a position in the program's items, to or from the file's bytes.
pub type Conversion = Box<dyn Fn(Target<'_>, &Arc<Type>, usize, usize, Target<'_>) -> Result<()> + Send + Sync>;

type Extent = Box<dyn Fn(Arc<Type>) -> Result<usize> + Send + Sync>;

pub struct UserDatarep {
    name: Vec<u8>,
    /// `None` leaves the bytes as they are.
    pub(super) read: Option<Conversion>,
    pub(super) write: Option<Conversion>,
    extent: Extent,
    extents: Mutex<FxHashMap<Predefined, usize>>,
}

/// Those that the program has registered.
pub struct Datareps(Mutex<Vec<Datarep>>);

impl Datareps {
    pub(crate) const fn none() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn register(
        &self,
        name: &[u8],
        read: Option<Conversion>,
        write: Option<Conversion>,
        extent: Extent,
    ) -> Result<()> {
        let mut registered = self.0.lock();
        let is_new = all(&registered).all(|known| known.name() != name);
        ensure!(is_new, DupDatarep, "datarep is \"{}\": it exists", name.escape_ascii());
        let extents = Default::default();
        registered.push(Datarep::User(Arc::new(UserDatarep { name: name.into(), read, write, extent, extents })));
        Ok(())
    }

    /// Letter case counts only where it tells two names apart.
    pub fn named(&self, name: &[u8]) -> Result<Datarep> {
        let is_alike = |known: &Datarep| known.name().trim_ascii().eq_ignore_ascii_case(name.trim_ascii());
        let (alike, shown) = (all(&self.0.lock()).filter(is_alike).collect::<Vec<_>>(), name.escape_ascii());
        match (alike.iter().find(|known| known.name() == name), &alike[..]) {
            (Some(found), _) | (None, [found]) => Ok(found.clone()),
            (None, []) => Err(error!(UnsupportedDatarep, "datarep is \"{shown}\": it is not registered")),
            _ => Err(error!(UnsupportedDatarep, "datarep is \"{shown}\": several differ from it only in letter case")),
        }
    }
}

impl UserDatarep {
    fn extent_of(&self, basic: Predefined) -> Result<usize> {
        let known = self.extents.lock().get(&basic).copied();
        let extent = known.map_or_else(|| (self.extent)(Type::predefined(basic)), Ok)?;
        self.extents.lock().insert(basic, extent);
        Ok(extent)
    }
}

fn all(registered: &[Datarep]) -> impl Iterator<Item = Datarep> {
    [Datarep::Native, Datarep::Internal, Datarep::External32].into_iter().chain(registered.iter().cloned())
}

impl Datarep {
    pub fn name(&self) -> &[u8] {
        match self {
            Datarep::Native => b"native",
            Datarep::Internal => b"internal",
            Datarep::External32 => b"external32",
            Datarep::User(user) => &user.name,
        }
    }

    pub(super) fn converts(&self) -> bool {
        matches!(self, Datarep::External32 | Datarep::User(_))
    }

    pub(super) fn size_of_basic(&self, basic: Predefined) -> Result<usize> {
        match self {
            Datarep::Native | Datarep::Internal => Ok(basic.size()),
            Datarep::External32 => Ok(basic.external32_size()),
            Datarep::User(user) => user.extent_of(basic),
        }
    }

    /// The bytes that `count` items take in a file.
    pub(super) fn size_of(&self, count: usize, datatype: &Datatype) -> Result<usize> {
        let each = match self {
            Datarep::Native | Datarep::Internal => datatype.size(),
            Datarep::External32 => datatype.external32_size(),
            Datarep::User(user) => datatype.type_map(1).try_fold(0_usize, |sum, (_, basic, repeat)| {
                user.extent_of(basic).map(|extent| sum.saturating_add(extent.saturating_mul(repeat)))
            })?,
        };
        let len = each.checked_mul(count).filter(|&len| len < isize::MAX as usize);
        len.ok_or_else(|| error!(Count, "count is {count}: that many items of {each} bytes fit in no file"))
    }

    /// The datatype as it lies in a file. Distances given in items scale with the items; those in bytes stay.
    pub(super) fn layout_of(&self, datatype: &Arc<Type>) -> Result<Datatype> {
        let map = datatype.map();
        if !self.converts() || map.size() == 0 {
            return Ok(map.clone());
        }
        if map.as_predefined().is_some() {
            return Ok(Datatype::contiguous(self.size_of(1, map)?, &Predefined::Byte.into())?);
        }
        let mut datatype = datatype.clone();
        while datatype.recipe().combiner == Combiner::Dup {
            let original = datatype.recipe().parts().next().expect("a duplicate has an original");
            datatype = original;
        }
        self.rebuild(&datatype)
    }

    fn rebuild(&self, datatype: &Type) -> Result<Datatype> {
        let (recipe, map) = (datatype.recipe(), datatype.map());
        let parts: Vec<_> = recipe.parts().collect();
        let layouts = parts.iter().map(|part| self.layout_of(part)).collect::<Result<Vec<_>>>()?;
        let (old, new) = (parts[0].map(), &layouts[0]);
        let arguments = recipe.arguments();
        let counts: Vec<_> = arguments.iter().map(|&argument| argument as usize).collect();
        let bytes: Vec<_> = arguments.iter().map(|&argument| argument as isize).collect();
        let layout = match recipe.combiner {
            Combiner::Hvector => Datatype::hvector(counts[0], counts[1], bytes[2], new),
            Combiner::Hindexed => Datatype::hindexed(&counts[1..=counts[0]], &bytes[counts[0] + 1..], new),
            Combiner::HindexedBlock => Datatype::hindexed_block(counts[1], &bytes[2..], new),
            Combiner::Struct => Datatype::structure(&counts[1..=counts[0]], &bytes[counts[0] + 1..], &layouts),
            Combiner::Resized => Datatype::resized(new, bytes[0], bytes[1]),
            Combiner::Subarray | Combiner::Darray => {
                Datatype::resized(&map.with_element(old, new)?, 0, Datatype::rescale(map.extent(), old, new)?)
            }
            _ => map.with_element(old, new),
        };
        Ok(layout?)
    }
}
