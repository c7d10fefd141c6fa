//! How a process asks for a new job. It shares a socket with a launcher of its own, `ferry spawned-job`, writes a
//! [`Request`], and reads [`STARTED`] or else the reason for failing. The socket closes when that job has ended.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// The launcher's name among Ferry's commands. The socket is its standard input.
pub const COMMAND: &str = "spawned-job";
pub const STARTED: u8 = 0;

pub type Pairs = Vec<(OsString, OsString)>;

/// No text in it holds a zero byte.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    /// For the ranks that name no host. If it is empty, they run beside the process that asks.
    pub hosts: String,
    /// For the jobs that they spawn in turn.
    pub spare: String,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a request is plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let request: Self = postcard::from_bytes(bytes).ok()?;
        request.programs.iter().all(|program| !program.command.is_empty()).then_some(request)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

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
