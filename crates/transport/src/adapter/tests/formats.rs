//! What needs no library.

use crate::adapter::credit::{Incoming, Outgoing, WINDOW};
use crate::adapter::frame::Prefix;
use crate::adapter::{address, frame};

#[test]
fn any_bytes_are_read_without_panic_and_what_is_read_is_written_back() {
    let (mut random, mut frames) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..20_000 {
        let most = [1, 127, 255][random.usize(..3)];
        let bytes: Vec<_> = (0..random.usize(..80)).map(|_| random.u8(..=most)).collect();
        assert_eq!(address::read(&address::write("a+b", &bytes)), Some(("a+b", bytes.clone())));
        address::read(&format!(":{}", String::from_utf8_lossy(&bytes)));
        if let Some((prefix, rest)) = Prefix::read(&bytes) {
            let mut again = vec![0; bytes.len()];
            prefix.write(&mut again).copy_from_slice(rest);
            assert_eq!(again, bytes);
            frames += 1;
            frame::read_all(rest).for_each(drop);
        }
    }
    assert!(frames > 500);
}

#[test]
fn shuffled_datagrams_and_receipts_keep_order_and_the_bound_as_counts_wrap() {
    for seed in 0..40 {
        let (mut random, first) = (fastrand::Rng::with_seed(seed), u32::MAX - 300);
        let (mut outgoing, mut incoming) = (Outgoing::from(first), Incoming::from(first));
        let (mut frames, mut receipts, mut sent, mut taken) = (Vec::new(), Vec::new(), 0, Vec::new());
        for _ in 0..20_000 {
            match random.u8(..5) {
                0 | 1 if sent < 1000 && !outgoing.is_full() => {
                    frames.push((outgoing.next_number(), sent));
                    sent += 1;
                }
                2 if !frames.is_empty() => match frames.swap_remove(random.usize(..frames.len())) {
                    (number, nth) if random.bool() && incoming.take_at_once(number) => taken.push(nth),
                    (number, nth) => incoming.hold(number, &u64::to_le_bytes(nth)),
                },
                3 => taken.extend(incoming.take_held().map(|held| u64::from_le_bytes(held.try_into().unwrap()))),
                4 if !receipts.is_empty() => drop(outgoing.note(receipts.swap_remove(random.usize(..receipts.len())))),
                _ => {}
            }
            if incoming.owes_receipt() || seed % 2 == 0 && random.u8(..8) == 0 {
                receipts.push(incoming.receipt());
            }
            assert!(sent - taken.len() as u64 <= WINDOW.into(), "seed {seed}");
        }
        assert!(taken.into_iter().eq(0..1000), "seed {seed}");
        outgoing.note(incoming.receipt());
        assert!(outgoing.is_confirmed());
    }
}
