//! The small steps by which the ranks of a collective call come to the same values and the same error class.

use std::hash::{BuildHasher, Hash};

use ferry_datatype::{Buffer, BuiltinOp, Predefined, Reduction, Target};
use ferry_engine::collective::{self as algorithms, Team};

use super::hints::Hints;
use crate::collective::{Call, CommTeam};
use crate::comm::Comm;
use crate::ensure;
use crate::error::{Class, Code, Error, Result};

/// One collective call on a file. All its steps share a tag, and match by their order.
pub(super) struct Meeting<'a> {
    pub team: CommTeam<'a>,
}

impl<'a> Meeting<'a> {
    pub fn of(comm: &'a Comm) -> Self {
        Self::new(comm, comm.next_call())
    }

    pub fn new(comm: &'a Comm, call: Call) -> Self {
        Self { team: comm.team(call) }
    }

    pub fn is_leader(&self) -> bool {
        self.team.rank() == 0
    }

    /// Fails everywhere if it failed anywhere, with the class of the lowest rank that did. It is also a barrier.
    pub async fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.greatest(outcome.as_ref().map(|_| []).map_err(Clone::clone)).await?;
        outcome
    }

    /// Like [`Meeting::agree`], and tells whether the flag is set on any rank.
    pub async fn any(&self, flag: Result<bool>) -> Result<bool> {
        Ok(self.greatest(flag.map(|flag| [flag.into()])).await? == [1])
    }

    /// For an argument that must be the same on all ranks.
    pub async fn agree_on<T: Hash>(&self, argument: &str, value: Result<T>) -> Result<T> {
        self.compare(argument, value.as_ref().map_err(Clone::clone), []).await.and(value)
    }

    /// The same, and in the same step gives the greatest of each of the ranks' words.
    pub async fn compare<const N: usize>(
        &self,
        argument: &str,
        value: Result<impl Hash>,
        words: [i64; N],
    ) -> Result<[i64; N]> {
        let (words, [most, least]) = self.combine(value.map(|value| (words, hash_of(value)))).await?;
        ensure!(most == !least, NotSame, "{argument} is not the same on all ranks");
        Ok(words)
    }

    /// Rank 0 does the work, and all get its result.
    pub async fn led(&self, work: impl FnOnce() -> Result<usize>) -> Result<usize> {
        let outcome = if self.is_leader() { work() } else { Ok(0) };
        Ok(self.greatest(outcome.map(|value| [value as i64])).await?[0] as usize)
    }

    /// The hints of rank 0, since ranks with different ones would not understand each other.
    pub async fn share_hints(&self, own: Result<Hints>) -> Result<Hints> {
        self.greatest(own.map(|own| self.words_for(own))).await.map(Hints::from_words)
    }

    /// Those of rank 0 are the greatest.
    pub fn words_for(&self, hints: Hints) -> [i64; Hints::WORDS] {
        if self.is_leader() { hints.to_words() } else { [0; _] }
    }

    /// Each rank's row.
    pub async fn gather<const N: usize>(&self, own: [i64; N]) -> Result<Vec<[i64; N]>> {
        let mut all = room_for_rows::<N>(self.team.size())?;
        algorithms::allgather(&self.team, Some(to_buffer(own).source()), all.target()).await?;
        Ok(to_rows(&all))
    }

    /// Gives each rank a row, and returns those that they had for this one.
    pub async fn trade<const N: usize>(&self, rows: Vec<[i64; N]>) -> Result<Vec<[i64; N]>> {
        let mut theirs = room_for_rows::<N>(self.team.size())?;
        algorithms::alltoall(&self.team, Some(to_buffer(rows.into_flattened()).source()), theirs.target()).await?;
        Ok(to_rows(&theirs))
    }

    async fn greatest<const N: usize>(&self, own: Result<[i64; N]>) -> Result<[i64; N]> {
        Ok(self.combine(own.map(|words| (words, 0))).await?.0)
    }

    /// Gives the greatest of each word, of the hashes, and of their complements.
    async fn combine<const N: usize>(&self, own: Result<([i64; N], i64)>) -> Result<([i64; N], [i64; 2])> {
        let classes = Class::ALL.len() as i64;
        let failure = own.as_ref().map_or_else(|error| (self.team.rank() as i64 * classes) + index_of(error), |_| NONE);
        let ((words, hash), word) = (own.as_ref().map_or(([0; N], 0), |own| *own), Predefined::Int64T.into());
        let mut all = Words([[0; 8]; MOST_WORDS]);
        let given = [!failure, hash, !hash].into_iter().chain(words);
        all.0[..N + 3].iter_mut().zip(given).for_each(|(place, word)| *place = word.to_le_bytes());
        let as_words = Target::of(all.0.as_flattened_mut()).cast(0, N + 3, &word).expect("these are words");
        let maximum = Reduction::builtin(BuiltinOp::Max, &word).expect("integers have a maximum");
        algorithms::allreduce(&self.team, None, as_words, &maximum).await?;
        let word = |nth: usize| i64::from_le_bytes(all.0[nth]);
        let (rank, index) = match !word(0) {
            NONE => return Ok((std::array::from_fn(|nth| word(3 + nth)), [word(1), word(2)])),
            failure => (failure / classes, failure % classes),
        };
        let class = Class::ALL[index as usize];
        let elsewhere = || Error::new(class, format_args!("the call failed on rank {rank} of the file's group"));
        Err(own.err().filter(|error| error.is(class)).unwrap_or_else(elsewhere))
    }
}

const NONE: i64 = i64::MAX;
const MOST_WORDS: usize = 12;

#[repr(align(8))]
struct Words([[u8; 8]; MOST_WORDS]);

fn hash_of(value: impl Hash) -> i64 {
    rustc_hash::FxBuildHasher.hash_one(value) as i64
}

fn index_of(error: &Error) -> i64 {
    (if let Code::Class(class) = error.code() { class } else { Class::Other }) as i64
}

pub(super) fn to_buffer(words: impl IntoIterator<Item = i64>) -> Buffer {
    Buffer::from_bytes(words.into_iter().map(i64::to_le_bytes).collect::<Vec<_>>().as_flattened())
}

pub(super) fn room_for_rows<const N: usize>(rows: usize) -> Result<Buffer> {
    Ok(Buffer::zeroed(rows * size_of::<[i64; N]>())?)
}

pub(super) fn to_rows<const N: usize>(buffer: &Buffer) -> Vec<[i64; N]> {
    let bytes = buffer.to_vec();
    bytes.as_chunks().0.as_chunks::<N>().0.iter().map(|row| row.map(i64::from_le_bytes)).collect()
}
