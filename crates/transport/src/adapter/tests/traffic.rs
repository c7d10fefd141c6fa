//! Frames between two ranks, and peers that do not answer.

use super::*;
use crate::adapter::credit::WINDOW;

const HASTE: Duration = Duration::from_millis(600);

#[test]
fn frames_of_all_sizes_arrive_in_order_both_ways() {
    on_each_pair(|pair| {
        let (mut sent, mut heard, mut random) = ([0; 2], [0; 2], fastrand::Rng::with_seed(1));
        until(|| {
            for (me, adapter) in pair.iter().enumerate() {
                let other = Peer(1 - me as u32);
                for _ in 0..random.u64(..100).min(1000 - sent[me]) {
                    let (nth, len) = (sent[me], [0, 8, 200, 201, 5000, 1 << 20][random.usize(..6)]);
                    let Some(piece) = adapter.send(other, [nth, len as u64, 0], len, |out| out.fill(nth as u8)) else {
                        break;
                    };
                    assert!(piece == len || piece > 0 && piece % GRAIN == 0);
                    sent[me] += 1;
                }
                adapter.poll(&mut |from: Peer, header: &Header, payload: &[u8]| {
                    assert_eq!((from, header[0]), (other, heard[me]));
                    assert!(payload.len() as u64 == header[1] || header[1] == 1 << 20);
                    assert!(payload == vec![header[0] as u8; payload.len()]);
                    heard[me] += 1;
                });
            }
            heard == [1000; 2]
        });
    });
}

#[test]
fn the_end_of_a_burst_arrives_though_its_sender_does_not_poll() {
    on_each_pair(|[sender, receiver]| {
        let mut heard = Vec::new();
        for nth in 0..WINDOW.into() {
            until(|| sender.send(Peer(1), [nth, 0, 0], 0, |_| {}).is_some());
        }
        until(|| {
            receiver.poll(&mut |_: Peer, header: &Header, _: &[u8]| heard.push(header[0]));
            heard.iter().copied().eq(0..WINDOW.into())
        });
    });
}

#[test]
fn a_rank_that_never_polls_gets_one_window_which_outlives_its_sender() {
    on_each_pair(|[sender, receiver]| {
        for nth in 0..WINDOW.into() {
            until(|| sender.send(Peer(1), [nth, 0, 0], 1 << 20, |out| out.fill(1)).is_some());
        }
        for step in [Adapter::settle, Adapter::say_bye] {
            assert_eq!(sender.send(Peer(1), [0; 3], 0, |_| {}), None);
            step(sender);
            until(|| sender.is_settled());
            assert!(!sender.all_has_arrived() && receiver.all_has_arrived());
        }
        sender.close();
        let mut heard = Vec::new();
        receiver.poll(&mut |_: Peer, header: &Header, _: &[u8]| heard.push(header[0]));
        assert!(heard.into_iter().eq(0..WINDOW.into()));
        until(|| receiver.shared.hub().links.get(Peer(0)).is_gone);
        assert!(receiver.is_settled());
    });
}

/// Polls until rank 0 has a trouble.
fn await_trouble(pair: &[Adapter; 2]) -> (Trouble, String) {
    until(|| {
        pair[0].poll(&mut expect_nothing);
        TROUBLES.with_borrow(|troubles| !troubles.is_empty())
    });
    assert!(pair[0].is_settled() && pair[0].all_has_arrived());
    TROUBLES.take().remove(0)
}

fn await_loss(pair: &mut [Adapter; 2]) -> String {
    assert!(pair[0].serves(Peer(1)));
    assert_eq!(pair[0].send(Peer(1), [0; 3], 1000, |out| out.fill(0)), Some(1000));
    let (trouble, cause) = await_trouble(pair);
    assert_eq!(trouble, Trouble::Loss);
    cause
}

#[test]
fn frames_without_the_secret_leave_no_trace() {
    on_each_stack([SECRET + 1, SECRET], HASTE, |pair| {
        assert!(await_loss(pair).ends_with(": no receipt for 600ms (FERRY_HOST_TIMEOUT)"));
        assert!(pair[1].shared.hub().links.all.is_empty());
    });
}

#[test]
fn a_peer_that_stops_answering_is_lost() {
    on_each_stack([SECRET; 2], HASTE, |pair| {
        // Still open, so that its port stays this test's.
        pair[1].stop_progress_thread();
        await_loss(pair);
    });
}

/// As under `auto`, which picks nothing that this machine has. Rank 1 holds its answer back.
fn start_trial(pair: &mut [Adapter; 2]) {
    pair.iter().for_each(|adapter| adapter.shared.hub().links.owner.wishes.reach = Reach::Hardware);
    pair[1].stop_progress_thread();
    assert!(pair[0].serves(Peer(1)));
    assert_eq!(pair[0].send(Peer(1), [0; 3], 0, |_| {}), None);
}

#[test]
fn frames_wait_until_a_hello_is_answered() {
    on_each_stack([SECRET; 2], PATIENCE, |pair| {
        start_trial(pair);
        assert!(pair[0].is_trying(Peer(1)) && !pair[0].all_has_arrived());
        until(|| {
            pair[1].poll(&mut expect_nothing);
            pair[0].send(Peer(1), [7; 3], 0, |_| {}).is_some()
        });
        let mut heard = None;
        until(|| {
            pair[1].poll(&mut |_: Peer, header: &Header, _: &[u8]| heard = Some(*header)) && heard == Some([7; 3])
        });
    });
}

#[test]
fn a_peer_that_answers_no_hello_is_left_to_tcp() {
    on_each_stack([SECRET; 2], HASTE, |pair| {
        start_trial(pair);
        assert_eq!(await_trouble(pair).0, Trouble::Detour);
        assert!(!pair[0].serves(Peer(1)));
    });
}
