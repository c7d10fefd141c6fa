//! Info objects: string pairs in the order they were first set. They work at any time and from any thread.

use std::sync::{Arc, LazyLock};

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
    pairs: Mutex<Vec<(Text, Text)>>,
}

crate::object!(Info);

impl Info {
    pub fn from_pairs<K: AsRef<[u8]>, V: AsRef<[u8]>>(pairs: impl IntoIterator<Item = (K, V)>) -> Arc<Info> {
        let text = |(key, value): (K, V)| (Text::from_slice(key.as_ref()), Text::from_slice(value.as_ref()));
        Arc::new(Info { identity: Identity::default(), pairs: Mutex::new(pairs.into_iter().map(text).collect()) })
    }

    /// `MPI_INFO_ENV`.
    pub fn environment() -> Arc<Info> {
        static ENVIRONMENT: LazyLock<Arc<Info>> = LazyLock::new(|| {
            let pairs = Info::describing(std::env::args_os().map(|word| word.into_encoded_bytes()).collect()).pairs();
            Arc::new(Info { identity: Identity::predefined("MPI_INFO_ENV"), pairs: Mutex::new(pairs) })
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
        Info::from_pairs(self.pairs())
    }

    pub fn pairs(&self) -> Vec<(Text, Text)> {
        self.pairs.lock().clone()
    }

    pub fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let (mut pairs, key, value) = (self.pairs.lock(), key.as_ref(), Text::from_slice(value.as_ref()));
        match pairs.iter_mut().find(|(known, _)| **known == *key) {
            Some((_, old)) => *old = value,
            None => pairs.push((Text::from_slice(key), value)),
        }
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Text> {
        self.pairs.lock().iter().find(|(known, _)| **known == *key.as_ref()).map(|(_, value)| value.clone())
    }

    /// The value without the blanks around it.
    pub fn text(&self, key: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.get(key)?.trim_ascii()).into_owned())
    }

    /// A hint's value as a boolean, in any letter case. Hints that make no sense are ignored, as the standard allows.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.text(key)?.to_ascii_lowercase().parse().ok()
    }

    pub fn delete(&self, key: &[u8]) -> Result<()> {
        let mut pairs = self.pairs.lock();
        let at = pairs.iter().position(|(known, _)| **known == *key);
        pairs.remove(at.ok_or_else(|| error!(InfoNokey, "key is \"{}\": it is not set", key.escape_ascii()))?);
        Ok(())
    }

    pub fn key_count(&self) -> usize {
        self.pairs.lock().len()
    }

    pub fn nth_key(&self, n: usize) -> Result<Text> {
        let pairs = self.pairs.lock();
        ensure!(n < pairs.len(), Arg, "n is {n}: the info object has {} keys", pairs.len());
        Ok(pairs[n].0.clone())
    }
}
