//! What a rank that has waited long tells Ferry's mpiexec: an [`Answer`] to each [`Probe`], after any facts asked for.

use std::fmt::{self, Display};
use std::io::{Cursor, Write};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::net::SendFlags;

use crate::wire::{LINE_MAX, Message};

/// Every request of this module starts so.
pub const COMMAND: &str = "ferry_tell";
/// No job is ended before all its ranks have waited this long.
pub const LEAST_WAIT: Duration = Duration::from_secs(2);
/// The place of a call that has none among the collective calls on its communicator.
pub const UNNUMBERED: u32 = u32::MAX;
/// Longer texts are cut, so that a line holds two of them.
const TEXT_MAX: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub number: u64,
    pub wants_facts: bool,
}

/// Given only after the rank has seen the probe, and then looked for work and found none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub probe: u64,
    /// It changes if the rank does anything between two answers.
    pub activity: u64,
    pub idle: Duration,
    /// Why the rank might go on with no help from another. Empty if it cannot.
    pub doubt: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Receives,
    Sends,
    /// The message has come, and nothing receives it.
    Holds,
    /// It waits for the lock of a window.
    Locks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Party {
    /// In `MPI_COMM_WORLD`.
    Rank(usize),
    Any,
    Unknown,
}

/// An unfinished operation, or a message that none matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub role: Role,
    pub party: Party,
    pub context: u64,
    pub comm: String,
    /// `None` for any.
    pub tag: Option<i32>,
    /// If it belongs to a collective call: its place among those on the communicator, and the call in words.
    pub call: Option<(u32, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    pub module: String,
    pub offset: usize,
    pub symbol: String,
    /// It is in Ferry's library.
    pub is_ours: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Told {
    /// The frames that follow are those of a waiting thread.
    Thread,
    /// The frames that follow are those of a crash by this signal.
    Crash(i32),
    Frame(Frame),
    Item(Item),
    Remark(String),
    Answer(Answer),
}

impl Probe {
    /// Every rank starts with this one, so that mpiexec writes only to ranks that understand it.
    pub const FIRST: Probe = Probe { number: 0, wants_facts: true };

    pub fn parse(line: &str) -> Option<Probe> {
        let message = Some(Message::new(line)).filter(|message| message.command() == Some("ferry_probe"))?;
        Some(Probe { number: message.number("number")?, wants_facts: message.number("facts")? })
    }
}

/// What follows `cmd=`.
impl Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ferry_probe number={} facts={}", self.number, self.wants_facts)
    }
}

const ROLES: [Role; 4] = [Role::Receives, Role::Sends, Role::Holds, Role::Locks];

impl Told {
    pub fn parse(line: &str) -> Option<Told> {
        let message = Message::new(line);
        let text = |key| message.field(key).and_then(unescape);
        Some(match message.field("what")? {
            "thread" => Told::Thread,
            "crash" => Told::Crash(message.number("signal").unwrap_or(0)),
            "frame" => Told::Frame(Frame {
                module: text("module")?,
                offset: message.number("offset")?,
                symbol: text("symbol")?,
                is_ours: message.number("ours")?,
            }),
            "item" => Told::Item(Item {
                role: *ROLES.get(message.number::<usize>("role")?)?,
                party: match message.field("party")? {
                    "any" => Party::Any,
                    rank => rank.parse().map_or(Party::Unknown, Party::Rank),
                },
                context: message.number("context")?,
                comm: text("comm")?,
                tag: message.number("tag"),
                call: message.number("nth").zip(text("call")),
            }),
            "remark" => Told::Remark(text("text")?),
            "answer" => Told::Answer(Answer {
                probe: message.number("probe")?,
                activity: message.number("activity")?,
                idle: Duration::from_millis(message.number("idle")?),
                doubt: text("doubt")?,
            }),
            _ => return None,
        })
    }
}

/// The line, without its end.
impl Display for Told {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Told::Thread => write!(f, "cmd={COMMAND} what=thread"),
            Told::Crash(signal) => write!(f, "cmd={COMMAND} what=crash signal={signal}"),
            Told::Frame(Frame { module, offset, symbol, is_ours }) => {
                frame_line(module.as_bytes(), *offset, symbol.as_bytes(), *is_ours).fmt(f)
            }
            Told::Item(item) => write!(f, "cmd={COMMAND} what=item {item}"),
            Told::Remark(text) => write!(f, "cmd={COMMAND} what=remark text={}", escaped(text)),
            Told::Answer(Answer { probe, activity, idle, doubt }) => {
                let (idle, doubt) = (idle.as_millis(), escaped(doubt));
                write!(f, "cmd={COMMAND} what=answer probe={probe} activity={activity} idle={idle} doubt={doubt}")
            }
        }
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "role={} context={} comm={}", self.role as usize, self.context, escaped(&self.comm))?;
        match self.party {
            Party::Rank(rank) => write!(f, " party={rank}")?,
            Party::Any => f.write_str(" party=any")?,
            Party::Unknown => f.write_str(" party=unknown")?,
        }
        self.tag.iter().try_for_each(|tag| write!(f, " tag={tag}"))?;
        self.call.iter().try_for_each(|(nth, call)| write!(f, " nth={nth} call={}", escaped(call)))
    }
}

/// The line of a [`Told::Frame`], with no allocation.
pub fn frame_line(module: &[u8], offset: usize, symbol: &[u8], is_ours: bool) -> impl Display {
    let (module, symbol) = (escaped(module), escaped(symbol));
    fmt::from_fn(move |f| {
        write!(f, "cmd={COMMAND} what=frame module={module} offset={offset} symbol={symbol} ours={is_ours}")
    })
}

pub fn escaped(text: &(impl AsRef<[u8]> + ?Sized)) -> impl Display {
    let bytes = text.as_ref();
    fmt::from_fn(move |f| bytes.iter().take(TEXT_MAX).try_for_each(|byte| write!(f, "{byte:02x}")))
}

pub fn unescape(digits: &str) -> Option<String> {
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let bytes = (0..digits.len()).step_by(2).map(byte).collect::<Option<Vec<_>>>()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Writes to mpiexec with no lock and no allocation, so that a signal handler can use it too.
#[derive(Clone, Copy, Debug)]
pub struct Reporter(pub(crate) BorrowedFd<'static>);

impl Reporter {
    /// A line this short goes whole, or not at all, as when mpiexec is gone.
    pub fn tell(self, line: impl Display) {
        let mut out = Cursor::new([0; LINE_MAX]);
        if writeln!(out, "{line}").is_ok() {
            let line = &out.get_ref()[..out.position() as usize];
            let _ = rustix::io::retry_on_intr(|| rustix::net::send(self.0, line, SendFlags::NOSIGNAL));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_told_arrives_the_same() {
        let odd = || "a b\nwhat=answer é".to_string();
        let item = |party, tag, call| Item { role: Role::Holds, party, context: u64::MAX, comm: odd(), tag, call };
        for told in [
            Told::Thread,
            Told::Crash(11),
            Told::Frame(Frame { module: odd(), offset: 7, symbol: String::new(), is_ours: true }),
            Told::Item(item(Party::Any, None, None)),
            Told::Item(item(Party::Rank(3), Some(-9), Some((4, odd())))),
            Told::Item(item(Party::Unknown, Some(0), None)),
            Told::Remark(odd()),
            Told::Answer(Answer { probe: 1, activity: 2, idle: LEAST_WAIT, doubt: String::new() }),
        ] {
            assert_eq!(Told::parse(&told.to_string()), Some(told));
        }
        assert_eq!(Probe::parse(&format!("cmd={}\n", Probe::FIRST)), Some(Probe::FIRST));
    }
}
