//! How a process asks for a new job. It shares a socket with a launcher of its own, `ferry spawned-job`, writes a
//! [`Request`], and reads [`STARTED`] or else the reason for failing. The socket closes when that job has ended.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::str::FromStr;

/// The launcher's name among Ferry's commands. The socket is its standard input.
pub const COMMAND: &str = "spawned-job";
pub const STARTED: u8 = 0;

pub type Pairs = Vec<(OsString, OsString)>;

/// No text in it holds a zero byte.
#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    /// Where the parents accept their children.
    pub port: OsString,
    pub directory: OsString,
    pub variables: Pairs,
    pub programs: Vec<Program>,
    pub slots: Slots,
    pub universe_size: Option<usize>,
    /// Whether the parents go on when a process dies.
    pub tolerant: bool,
}

/// Two lists that the parents' mpiexec makes for the new launcher.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Slots {
    /// For the ranks that name no host. If it is empty, they run beside the process that asks.
    pub hosts: String,
    /// For the jobs that they spawn in turn.
    pub spare: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Program {
    pub ranks: usize,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub info: Pairs,
}

impl Program {
    pub fn ranks_without_host(&self) -> usize {
        if self.info.iter().any(|(key, _)| key == "host" || key == "hostfile") { 0 } else { self.ranks }
    }
}

impl Request {
    /// Words that each end with a zero byte; a list starts with its length.
    pub fn to_bytes(&self) -> Vec<u8> {
        let number = |number: usize| OsString::from(number.to_string());
        let pairs = |pairs: &Pairs| {
            [number(pairs.len())].into_iter().chain(pairs.iter().cloned().flat_map(<[_; 2]>::from)).collect::<Vec<_>>()
        };
        let mut words = vec![self.port.clone(), self.directory.clone()];
        words.extend(pairs(&self.variables));
        words.push(number(self.programs.len()));
        for Program { ranks, command, info } in &self.programs {
            words.extend([number(*ranks), number(command.len())].into_iter().chain(command.clone()).chain(pairs(info)));
        }
        let rest: [&dyn ToString; 4] =
            [&self.slots.hosts, &self.slots.spare, &self.universe_size.unwrap_or(0), &self.tolerant];
        to_bytes(words.into_iter().chain(rest.map(|fact| fact.to_string().into())))
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut words = Words::of(bytes)?;
        let (port, directory, variables) = (words.word()?, words.word()?, words.pairs()?);
        let programs = words.list(|words| {
            let (ranks, command) = (words.parse()?, words.list(Words::word).filter(|words| !words.is_empty())?);
            Some(Program { ranks, command, info: words.pairs()? })
        })?;
        let slots = Slots { hosts: words.parse()?, spare: words.parse()? };
        let universe_size = Some(words.parse()?).filter(|&size| size > 0);
        Some(Self { port, directory, variables, programs, slots, universe_size, tolerant: words.parse()? })
    }
}

pub fn to_bytes(words: impl IntoIterator<Item = OsString>) -> Vec<u8> {
    words.into_iter().flat_map(|word| word.into_vec().into_iter().chain([0])).collect()
}

/// Reads what [`to_bytes`] wrote.
pub struct Words<'a>(std::slice::Split<'a, u8, fn(&u8) -> bool>);

impl<'a> Words<'a> {
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        Some(Self(bytes.strip_suffix(&[0])?.split(|&byte| byte == 0)))
    }

    pub fn word(&mut self) -> Option<OsString> {
        self.0.next().map(|word| OsString::from_vec(word.into()))
    }

    pub fn parse<T: FromStr>(&mut self) -> Option<T> {
        self.word()?.to_str()?.parse().ok()
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.parse::<usize>()?).map(|_| item(self)).collect()
    }

    fn pairs(&mut self) -> Option<Pairs> {
        self.list(|words| words.word().zip(words.word()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_survives_its_bytes_and_no_part_of_them_is_one() {
        let command = ["a b", "", ":", "\n"].map(OsString::from).into();
        let programs = vec![Program { ranks: 3, command, info: vec![("wdir".into(), "/".into())] }];
        let variables = vec![("A".into(), OsString::from_vec(vec![0xff]))];
        let (slots, universe_size) = (Slots { hosts: "a/1,".into(), spare: String::new() }, Some(4));
        let request = Request {
            port: "port".into(),
            directory: "/".into(),
            variables,
            programs,
            slots,
            universe_size,
            tolerant: true,
        };
        let bytes = request.to_bytes();
        assert!((0..bytes.len()).all(|len| Request::from_bytes(&bytes[..len]).is_none()));
        assert_eq!(Request::from_bytes(&bytes), Some(request));
    }
}
