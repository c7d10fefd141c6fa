//! What mpiexec and an agent say to each other. A frame is a kind, a number, a length and that many bytes.

use crate::VERSION;

const HEADER_BYTES: usize = 9;
/// An order holds a command line and an environment, which are far shorter.
const LONGEST: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Shows that the sender lives.
    Beat,
    /// The number is a standard descriptor's. `Data` is answered by `Credit` for as many bytes, once they are written.
    Data,
    Credit,
    EndOfData,
    /// Bytes from or to this rank's PMI socket, which an agent does not look at.
    Pmi,
    /// To an agent: what to run.
    Order,
    /// To an agent: close this rank's PMI socket.
    HangUp,
    /// To an agent: send its ranks this signal.
    Signal,
    /// To an agent: the job goes on without this rank.
    Death,
    /// To an agent: end its ranks within this many milliseconds, and deliver their output.
    End,
    /// From an agent: this rank exited, with the code or by the signal in the one byte.
    Exited,
    Killed,
    /// From an agent: the job must end with this code and message.
    Failure,
    /// From an agent: all its ranks run.
    Started,
    /// From an agent: it started the launcher of a spawned job, under this number, for the rank in the bytes.
    Spawned,
    /// From an agent: that job ended without ending this one. The bytes are how, and its exit code.
    SpawnedJobEnded,
    /// From an agent: this rank is the process in the bytes.
    RunsAs,
    /// An agent asks for mpiexec's time, and gets it.
    Clock,
    /// From an agent: a piece of this rank's record.
    Record,
}

const KINDS: [Kind; 19] = {
    use Kind::*;
    [
        Beat,
        Data,
        Credit,
        EndOfData,
        Pmi,
        Order,
        HangUp,
        Signal,
        Death,
        End,
        Exited,
        Killed,
        Failure,
        Started,
        Spawned,
        SpawnedJobEnded,
        RunsAs,
        Clock,
        Record,
    ]
};

#[derive(Debug, PartialEq)]
pub struct Frame {
    pub kind: Kind,
    pub number: usize,
    pub bytes: Vec<u8>,
}

/// Each side starts with this. What comes before it is a login script's chatter.
pub fn greeting() -> Vec<u8> {
    format!("\x01Ferry {VERSION} link\x01").into_bytes()
}

pub fn write(out: &mut impl Extend<u8>, kind: Kind, number: usize, bytes: &[u8]) {
    let numbers = [number, bytes.len()].into_iter().flat_map(|number| (number as u32).to_le_bytes());
    out.extend([kind as u8].into_iter().chain(numbers).chain(bytes.iter().copied()));
}

/// Takes the whole frames out of `input`. Gives `None` if it holds something else.
pub fn take(input: &mut Vec<u8>) -> Option<Vec<Frame>> {
    let (mut frames, mut rest) = (Vec::new(), &input[..]);
    while let Some((&[kind, a, b, c, d, len @ ..], body)) = rest.split_first_chunk::<HEADER_BYTES>() {
        let (kind, number) = (*KINDS.get(usize::from(kind))?, u32::from_le_bytes([a, b, c, d]) as usize);
        let len = Some(u32::from_le_bytes(len) as usize).filter(|&len| len <= LONGEST)?;
        let Some((bytes, after)) = body.split_at_checked(len) else { break };
        frames.push(Frame { kind, number, bytes: bytes.into() });
        rest = after;
    }
    input.drain(..input.len() - rest.len());
    Some(frames)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_cut_and_garbage_is_refused() {
        let mut stream = Vec::new();
        KINDS.into_iter().for_each(|kind| write(&mut stream, kind, 70_000, b"\0\n"));
        for step in 1..stream.len() {
            let (mut input, mut frames) = (Vec::new(), Vec::new());
            for piece in stream.chunks(step) {
                input.extend(piece);
                frames.extend(take(&mut input).unwrap());
            }
            assert_eq!(frames, KINDS.map(|kind| Frame { kind, number: 70_000, bytes: b"\0\n".into() }));
        }
        assert_eq!(take(&mut b"Welcome to this host".to_vec()), None);
        assert_eq!(take(&mut [&[1; 5][..], &[255; 4]].concat()), None);
    }
}
