//! What mpiexec and an agent say to each other. A frame travels as its length, and then in postcard's format.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::order::Order;
use crate::VERSION;
use crate::mpiexec::news::News;

/// An order holds a command line and an environment, which are far shorter.
const LONGEST: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub enum Frame {
    /// Shows that the sender lives.
    Beat,
    /// For the tunnel of this standard descriptor. It is answered by `Credit` for as many bytes, once they are written.
    Data(usize, #[serde(with = "serde_bytes")] Vec<u8>),
    Credit(usize, usize),
    EndOfData(usize),

    // To an agent.
    Order(Box<Order>),
    /// For this rank's PMI socket. `None` closes it.
    Reply(usize, Option<String>),
    /// For all its ranks.
    Signal(i32),
    /// The job goes on without this rank.
    Death(usize),
    /// End the ranks within this time, and deliver their output.
    End(Duration),
    /// Answers `AskTime`.
    Time(u64),

    // From an agent.
    /// All its ranks run.
    Started,
    News(News),
    AskTime,
    /// A piece of this rank's record.
    Record(usize, #[serde(with = "serde_bytes")] Vec<u8>),
}

/// Each side starts with this. What comes before it is a login script's chatter.
pub fn greeting() -> Vec<u8> {
    format!("\x01Ferry {VERSION} link\x01").into_bytes()
}

/// The length's highest byte comes first, so that even one stray character makes it too long.
pub fn write(out: &mut VecDeque<u8>, frame: &Frame) {
    let body = postcard::to_stdvec(frame).expect("a frame is plain data");
    out.extend((body.len() as u32).to_be_bytes());
    out.extend(body);
}

/// Takes the whole frames out of `input`. Gives `None` if it holds something else.
pub fn take(input: &mut Vec<u8>) -> Option<Vec<Frame>> {
    let (mut frames, mut rest) = (Vec::new(), &input[..]);
    while let Some((&len, tail)) = rest.split_first_chunk() {
        let len = Some(u32::from_be_bytes(len) as usize).filter(|&len| len <= LONGEST)?;
        let Some((body, after)) = tail.split_at_checked(len) else { break };
        frames.push(postcard::from_bytes(body).ok()?);
        rest = after;
    }
    input.drain(..input.len() - rest.len());
    Some(frames)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(frames: &[Frame]) -> Vec<u8> {
        let mut stream = VecDeque::new();
        frames.iter().for_each(|frame| write(&mut stream, frame));
        stream.into()
    }

    #[test]
    fn frames_survive_any_cut_and_garbage_is_refused() {
        let stream = encoded(&[Frame::Beat, Frame::Data(70_000, b"\0\n".into()), Frame::Reply(3, None)]);
        for step in 1..stream.len() {
            let (mut input, mut frames) = (Vec::new(), Vec::new());
            for piece in stream.chunks(step) {
                input.extend(piece);
                frames.extend(take(&mut input).unwrap());
            }
            assert_eq!(encoded(&frames), stream);
        }
        for garbage in [&b"Welcome to this host"[..], b"\n", b"\0\0\0\x01\x7f"] {
            assert!(take(&mut [garbage, &stream].concat()).is_none());
        }
    }
}
