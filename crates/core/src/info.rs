//! Info objects: numbered pairs of strings. They work at any time and from any thread.

use std::ops::Deref;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use ferry_datatype::append;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::error::Result;
use crate::object::Identity;
use crate::sync::Mutex;
use crate::{ensure, error};

/// Bytes, as the program gave them. Short ones take no allocation.
pub type Text = SmallVec<[u8; 32]>;

#[derive(Default)]
pub struct Info {
    identity: Identity,
    pairs: Mutex<Contents>,
    /// Changed under the lock, and read without it.
    key_count: AtomicUsize,
}

#[derive(Clone)]
enum Contents {
    Own(Pairs),
    /// Until someone changes them, so that reporting an object's hints copies no text.
    Shared(Arc<Pairs>),
}

impl Default for Contents {
    fn default() -> Self {
        Contents::Own(Pairs::default())
    }
}

impl Deref for Contents {
    type Target = Pairs;

    #[inline]
    fn deref(&self) -> &Pairs {
        match self {
            Contents::Own(pairs) => pairs,
            Contents::Shared(pairs) => pairs,
        }
    }
}

impl Contents {
    #[inline]
    fn to_mut(&mut self) -> &mut Pairs {
        match self {
            Contents::Own(pairs) => pairs,
            Contents::Shared(pairs) => Arc::make_mut(pairs),
        }
    }
}

crate::object!(Info);

/// Up to this many keys are searched one by one.
const FEW: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Pairs {
    /// In the order they were first set, until one is deleted from an indexed list.
    list: SmallVec<[(Text, Text); 1]>,
    /// Where each key is, once there have been more than a few.
    index: Option<Box<FxHashMap<Text, usize>>>,
}

impl Pairs {
    pub(crate) fn of<K: AsRef<[u8]>, V: AsRef<[u8]>>(list: impl IntoIterator<Item = (K, V)>) -> Arc<Pairs> {
        let mut pairs = Pairs::default();
        for (key, value) in list {
            pairs.push(key.as_ref(), value.as_ref());
        }
        Arc::new(pairs)
    }

    #[inline]
    fn position(&self, key: &[u8]) -> Option<usize> {
        match &self.index {
            Some(index) => index.get(key).copied(),
            None => self.list.iter().position(|(known, _)| **known == *key),
        }
    }

    #[inline(always)]
    fn push(&mut self, key: &[u8], value: &[u8]) {
        // Filled in place, since moving freshly copied bytes stalls the processor.
        self.list.push(Default::default());
        if let Some((new_key, new_value)) = self.list.last_mut() {
            append(new_key, key);
            append(new_value, value);
        }
        if self.index.is_some() || self.list.len() > FEW {
            self.index_new_keys();
        }
    }

    #[cold]
    fn index_new_keys(&mut self) {
        let index = self.index.get_or_insert_default();
        index.extend((index.len()..self.list.len()).map(|at| (self.list[at].0.clone(), at)));
    }

    /// The standard lets any change renumber the keys, so in a long list the last one fills the gap.
    fn remove(&mut self, at: usize) {
        let Some(index) = &mut self.index else { return drop(self.list.remove(at)) };
        index.remove(&self.list.swap_remove(at).0);
        if let Some((moved, _)) = self.list.get(at) {
            index.insert(moved.clone(), at);
        }
    }
}

impl Info {
    #[inline]
    fn new(identity: Identity, pairs: Contents) -> Arc<Info> {
        Arc::new(Info { identity, key_count: pairs.list.len().into(), pairs: Mutex::new(pairs) })
    }

    pub fn from_pairs<K: AsRef<[u8]>, V: AsRef<[u8]>>(pairs: impl IntoIterator<Item = (K, V)>) -> Arc<Info> {
        Info::sharing(Pairs::of(pairs))
    }

    #[inline]
    pub(crate) fn sharing(pairs: Arc<Pairs>) -> Arc<Info> {
        Info::new(Identity::default(), Contents::Shared(pairs))
    }

    /// `MPI_INFO_ENV`.
    pub fn environment() -> Arc<Info> {
        static ENVIRONMENT: LazyLock<Arc<Info>> = LazyLock::new(|| {
            let pairs = Info::describing(std::env::args_os().map(|word| word.into_encoded_bytes()).collect()).pairs();
            Info::new(Identity::predefined("MPI_INFO_ENV"), Contents::Shared(Pairs::of(pairs)))
        });
        ENVIRONMENT.clone()
    }

    /// How this process was started, given its command line.
    pub fn describing(command_line: Vec<Vec<u8>>) -> Arc<Info> {
        let info = Info::from_pairs([("maxprocs", "1"), ("host", &ferry_os::host_name())]);
        for (key, value) in ferry_pmi::env_info() {
            info.set(key, value);
        }
        if let Some((command, arguments)) = command_line.split_first() {
            info.set("command", command);
            if !arguments.is_empty() {
                info.set("argv", arguments.join(&b' '));
            }
        }
        info
    }

    pub fn duplicate(&self) -> Arc<Info> {
        Info::new(Identity::default(), self.pairs.lock().clone())
    }

    pub fn pairs(&self) -> Vec<(Text, Text)> {
        self.pairs.lock().list.to_vec()
    }

    pub fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let (mut pairs, key, value) = (self.pairs.lock(), key.as_ref(), value.as_ref());
        let pairs = pairs.to_mut();
        match pairs.position(key) {
            Some(at) => pairs.list[at].1 = Text::from_slice(value),
            None => pairs.push(key, value),
        }
        self.key_count.store(pairs.list.len(), Relaxed);
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Text> {
        let pairs = self.pairs.lock();
        pairs.position(key.as_ref()).map(|at| pairs.list[at].1.clone())
    }

    /// The value without the blanks around it.
    pub fn text(&self, key: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.get(key)?.trim_ascii()).into_owned())
    }

    /// The choice whose name is the value, in any letter case.
    pub fn keyword<'a, T>(&self, key: &str, choices: impl IntoIterator<Item = (T, &'a str)>) -> Option<T> {
        let value = self.get(key)?;
        let is_named = |name: &str| name.as_bytes().eq_ignore_ascii_case(value.trim_ascii());
        choices.into_iter().find_map(|(choice, name)| is_named(name).then_some(choice))
    }

    /// A hint's value as a boolean. Hints that make no sense are ignored, as the standard allows.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.keyword(key, [(true, "true"), (false, "false")])
    }

    pub fn delete(&self, key: &[u8]) -> Result<()> {
        let mut pairs = self.pairs.lock();
        let at =
            pairs.position(key).ok_or_else(|| error!(InfoNokey, "key is \"{}\": it is not set", key.escape_ascii()))?;
        pairs.to_mut().remove(at);
        self.key_count.store(pairs.list.len(), Relaxed);
        Ok(())
    }

    #[inline]
    pub fn key_count(&self) -> usize {
        self.key_count.load(Relaxed)
    }

    pub fn nth_key(&self, n: usize) -> Result<Text> {
        let pairs = &self.pairs.lock().list;
        ensure!(n < pairs.len(), Arg, "n is {n}: the info object has {} keys", pairs.len());
        Ok(pairs[n].0.clone())
    }
}
