//! A board that holds algorithms to the letter of [`Board`], and gives them the least room that it promises.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use ferry_datatype::{Buffer, Shared, Source, Target};
use rustc_hash::FxHashSet;

use super::machine::Meter;
use crate::Fault;
use crate::collective::transfers::Result;
use crate::collective::{Board, Member, Placement, Readers};

/// A call and a step.
type Stamp = (usize, usize);

const LINE: usize = 64;
const UNREAD_POSTS: usize = 3;
/// What the part of a room that was not written holds.
const STALE: u8 = 0xDB;

struct Post {
    bytes: Shared,
    readers: Vec<Member>,
    label: usize,
    published_at: Option<f64>,
}

#[derive(Default)]
struct Page {
    /// Never dropped, so that what was read stays valid memory.
    posts: BTreeMap<Stamp, Post>,
    /// The first stamp that it has not left.
    reached: Stamp,
    label: usize,
    awaited: FxHashSet<(Stamp, usize)>,
    watchers: Vec<Waker>,
}

/// All that one host's members share.
pub struct Host {
    pages: Vec<Page>,
    pub has_failed: bool,
}

pub struct Seat {
    pub placement: Placement,
    pub host: Arc<Mutex<Host>>,
    pub meter: Arc<Mutex<Meter>>,
    /// In the job, by member.
    pub ranks: Vec<usize>,
    pub longest_post: usize,
}

impl Host {
    pub fn new(size: usize) -> Self {
        Self { pages: std::iter::repeat_with(Page::default).take(size).collect(), has_failed: false }
    }

    pub fn fail(&mut self) {
        self.has_failed = true;
        self.pages.iter_mut().for_each(Page::wake);
    }

    fn wait<T>(&mut self, member: usize, context: &Context<'_>) -> Poll<Result<T>> {
        self.pages[member].watchers.push(context.waker().clone());
        if self.has_failed { Poll::Ready(Err(Fault::PeerFailed)) } else { Poll::Pending }
    }
}

impl Page {
    fn wake(&mut self) {
        self.watchers.drain(..).for_each(Waker::wake);
    }

    fn stamp(&self, step: usize) -> Stamp {
        assert!(step >= self.reached.1, "the step was left");
        (self.reached.0, step)
    }
}

impl Seat {
    fn own(&self) -> usize {
        self.placement.site.own()
    }

    fn change<R>(&self, change: impl FnOnce(&mut Page) -> R) -> R {
        let page = &mut self.host.lock().unwrap().pages[self.own()];
        page.wake();
        change(page)
    }

    fn view<'a>(&'a self, bytes: &Shared) -> Target<'a> {
        // SAFETY: the host keeps each post for as long as the seat lives, and the simulator runs on one thread.
        unsafe { Target::from_raw(bytes.target().base(), bytes.size()) }
    }
}

impl Board for Seat {
    fn longest_post(&self) -> usize {
        self.longest_post
    }

    fn begin(&self, len: usize) {
        self.change(|page| page.label = len);
    }

    fn poll_room(&self, context: &Context<'_>, step: usize, readers: Readers, len: usize) -> Poll<Result<Target<'_>>> {
        let host = &mut *self.host.lock().unwrap();
        let (page, readers) = (&host.pages[self.own()], self.placement.site.listed(readers).to_vec());
        let (stamp, label) = (page.stamp(step), page.label);
        assert!(len <= crate::collective::STAGE_BYTES && page.posts.last_key_value().is_none_or(|(&it, _)| it < stamp));
        if let Some((&old, post)) = page.posts.iter().nth_back(UNREAD_POSTS - 1) {
            let mut holders = post.readers.iter().map(|&reader| usize::from(reader)).chain([self.own()]);
            if let Some(laggard) = holders.find(|&holder| host.pages[holder].reached <= old) {
                return host.wait(laggard, context);
            }
        }
        // SAFETY: the simulator runs on one thread.
        let bytes = unsafe { Shared::of_buffer(Buffer::from_bytes(&vec![STALE; len])) }.unwrap();
        let room = self.view(&bytes);
        host.pages[self.own()].posts.insert(stamp, Post { bytes, readers, label, published_at: None });
        Poll::Ready(Ok(room))
    }

    fn publish(&self, step: usize) {
        self.change(|page| {
            let post = page.posts.get_mut(&page.stamp(step)).expect("it has room");
            let (bytes, len) = (post.bytes.source().to_vec(), post.bytes.size());
            let written = len.min(LINE * bytes.chunks(LINE).filter(|line| line[0] != STALE).count());
            let time = self.meter.lock().unwrap().post(self.ranks[self.own()], written, post.readers.len());
            post.published_at = Some(time);
        });
    }

    fn poll_posts(&self, context: &Context<'_>, step: usize, writers: &[Member]) -> Poll<Result> {
        let (host, own) = (&mut *self.host.lock().unwrap(), self.own());
        let (label, stamp) = (host.pages[own].label, host.pages[own].stamp(step));
        let writers = writers.iter().map(|&writer| usize::from(writer)).filter(|&writer| writer != own);
        let mut seen = Vec::new();
        for writer in writers.clone() {
            match host.pages[writer].posts.get(&stamp) {
                _ if host.pages[own].awaited.contains(&(stamp, writer)) => {}
                Some(post) if post.label != label => return Poll::Ready(Err(Fault::Mismatch)),
                Some(Post { published_at: Some(time), readers, .. }) => {
                    assert!(readers.contains(&(own as Member)), "member {own} is no reader of {writer}'s post");
                    seen.push((self.ranks[writer], *time));
                }
                _ => return host.wait(writer, context),
            }
        }
        self.meter.lock().unwrap().see(self.ranks[own], &seen);
        host.pages[own].awaited.extend(writers.map(|writer| (stamp, writer)));
        Poll::Ready(Ok(()))
    }

    fn len_of(&self, step: usize, writer: usize) -> usize {
        let host = self.host.lock().unwrap();
        let stamp = host.pages[self.own()].stamp(step);
        assert!(host.pages[self.own()].awaited.contains(&(stamp, writer)), "the post was not awaited");
        host.pages[writer].posts[&stamp].bytes.size()
    }

    fn read_part(&self, step: usize, writer: usize, len: usize, part: std::ops::Range<usize>) -> Source<'_> {
        let (host, own) = (self.host.lock().unwrap(), self.own());
        let stamp = host.pages[own].stamp(step);
        assert!(
            writer == own && host.pages.len() > 2 || host.pages[own].awaited.contains(&(stamp, writer)),
            "the post was not awaited"
        );
        let post = &host.pages[writer].posts[&stamp];
        assert_eq!(post.bytes.size(), len, "the reader expects another length");
        self.meter.lock().unwrap().read(self.ranks[own], self.ranks[writer], part.len());
        self.view(&post.bytes).into_source().items(part)
    }

    fn leave(&self, step: usize) {
        self.change(|page| {
            page.reached = (page.stamp(step).0, step + 1);
            page.awaited.retain(|&(stamp, _)| stamp >= page.reached);
        });
    }

    fn note_all_reached(&self, step: usize) {
        let host = self.host.lock().unwrap();
        let stamp = (host.pages[self.own()].reached.0, step);
        assert!(host.pages.iter().all(|page| page.reached >= stamp), "a member lags behind");
    }

    fn end(&self) {
        self.change(|page| (page.reached, page.awaited) = ((page.reached.0 + 1, 0), FxHashSet::default()));
    }
}
