//! Long messages and one-sided accesses, on the ranks' own memory.

use ferry_datatype::{Buffer, Shared, Source, Target};
use ferry_engine::Fetch;

use super::*;

const LEN: usize = (1 << 20) + 3;

#[derive(Default)]
struct Receiver {
    key: Option<Vec<u8>>,
    fetched: Option<(u32, bool)>,
}

impl Sink for Receiver {
    fn deliver(&mut self, _: Peer, _: &Header, payload: &[u8]) {
        self.key = Some(payload[size_of::<u32>()..].into());
    }

    fn fetched(&mut self, receive: u32, has_succeeded: bool) {
        self.fetched = Some((receive, has_succeeded));
    }
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}

#[test]
fn an_offer_is_fetched_without_its_senders_polls_unless_its_key_is_revoked() {
    on_each_pair(|[sender, receiver]| {
        for (send, len, is_revoked) in [(1, LEN, false), (2, LEN, true), (3, 5, false)] {
            let (data, mut room, mut sink) = (pattern(LEN), vec![0; LEN], Receiver::default());
            assert_eq!(sender.offer(Peer(1), [0; 3], send, Source::of(&data)), Some(true));
            until(|| receiver.poll(&mut sink) && sink.key.is_some());
            if is_revoked {
                sender.revoke_key(Peer(1), send);
            }
            let key = sink.key.take().unwrap();
            assert_eq!(receiver.fetch(Peer(0), &key, 9, Target::of(&mut room), len), Fetch::Started);
            until(|| receiver.poll(&mut sink) && sink.fetched.is_some());
            sender.revoke_key(Peer(1), send);
            assert_eq!(sink.fetched, Some((9, !is_revoked)));
            let arrived = if is_revoked { 0 } else { len };
            assert!(room[..arrived] == data[..arrived] && room[arrived..].iter().all(|&byte| byte == 0));
        }
        assert_eq!(sender.offer(Peer(1), [0; 3], 4, Source::of(&[0; 100])), Some(false));
    });
}

fn shared(len: usize) -> Shared {
    // SAFETY: the tests wait for each access before they look.
    unsafe { Shared::of_buffer(Buffer::zeroed(len).unwrap()) }.unwrap()
}

/// Stands for the program's memory.
fn lent(memory: &Shared) -> Buffer {
    // SAFETY: as above.
    unsafe { ferry_datatype::Loan::from_raw(memory.target().base(), memory.size(), ferry_datatype::BYTE) }.keep()
}

fn with_window(test: impl Fn(&Adapter, &Remote, &Shared, &dyn Fn())) {
    on_each_pair(|[origin, target]| {
        let window = shared(2 * LEN);
        let exposure = target.expose(window.clone()).unwrap();
        let remote = origin.reach(Peer(1), exposure.key()).unwrap();
        // Only the target's progress thread serves these.
        test(origin, &remote, &window, &|| until(|| (origin.poll(&mut expect_nothing), remote.is_complete()).1));
    });
}

#[test]
fn puts_and_gets_have_taken_effect_once_they_are_complete() {
    with_window(|_, remote, window, flush| {
        for (offset, len) in [(3, 1), (100, 5000), (LEN, LEN), (2 * LEN, 0)] {
            remote.put(offset, Buffer::from_bytes(&pattern(len))).unwrap();
            flush();
            assert!(window.source().to_vec()[offset..][..len] == pattern(len));
            let copy = shared(len);
            remote.get(offset, lent(&copy)).unwrap();
            flush();
            assert!(copy.source().to_vec() == pattern(len));
        }
        // More than a provider has room for.
        (0..5000).for_each(|at| remote.put(at, Buffer::from_bytes(&[255])).unwrap());
        flush();
        assert!(window.source().to_vec()[..5000] == [255; 5000]);
    });
}

#[test]
fn updates_give_the_old_value_and_keep_to_their_width() {
    with_window(|origin, remote, window, flush| {
        if !origin.has_atomics() {
            return eprintln!("skipped: the provider has no atomics");
        }
        for (offset, width, wrapped) in [(8, Width::Eight, 1 << 32), (20, Width::Four, 0)] {
            let (mut before, old) = (0, shared(width as usize));
            for (atomic, operand, after) in [
                (Atomic::Swap, 12, 12),
                (Atomic::Swap, 6, 6),
                (Atomic::SwapIf(5), 9, 6),
                (Atomic::SwapIf(6), 1, 1),
                (Atomic::Add, u32::MAX.into(), wrapped),
            ] {
                remote.update(offset, width, atomic, operand, Some(lent(&old)));
                flush();
                assert_eq!(old.source().to_vec(), u64::to_le_bytes(before)[..width as usize], "{atomic:?}");
                assert_eq!(window.source().to_vec()[offset..][..8], u64::to_le_bytes(after), "{atomic:?}");
                before = after;
            }
        }
    });
}
