//! Both queues against a plain list that is searched from its start.

use fastrand::Rng;

use super::{Envelope, Posted, Unexpected};

fn message(rng: &mut Rng, tags: i32) -> Envelope {
    Envelope { context: rng.u64(0..2), source: rng.i32(0..3), tag: rng.i32(0..tags) }
}

fn pattern(rng: &mut Rng, tags: i32) -> Envelope {
    message(rng, tags).widened(if rng.u8(..) < 200 { 0 } else { rng.usize(1..4) })
}

fn unused_id(model: &[(Envelope, u32)]) -> u32 {
    (0..).find(|id| model.iter().all(|(_, used)| used != id)).unwrap()
}

/// Queues grow and shrink in waves, so that entries pass through both the list and the index.
fn grows(rng: &mut Rng, step: usize) -> bool {
    rng.u8(0..10) < if (step / 150).is_multiple_of(2) { 7 } else { 1 }
}

#[test]
fn a_message_takes_the_oldest_receive_that_accepts_it() {
    for seed in 0..40 {
        let (mut rng, mut queue, mut model) = (Rng::with_seed(seed), Posted::default(), Vec::new());
        let tags = rng.i32(1..12);
        for step in 0..1500 {
            if grows(&mut rng, step) {
                let entry = (pattern(&mut rng, tags), unused_id(&model));
                queue.push(entry.0, entry.1);
                model.push(entry);
            } else if !model.is_empty() && rng.u8(..) < 8 {
                let (pattern, id) = model.remove(rng.usize(..model.len()));
                queue.remove(pattern, id);
            } else {
                let message = message(&mut rng, tags);
                let wanted = model.iter().position(|(pattern, _)| pattern.accepts(&message));
                assert_eq!(queue.take(&message), wanted.map(|at| model.remove(at).1), "seed {seed}");
            }
            assert_eq!(queue.is_empty(), model.is_empty());
        }
    }
}

#[test]
fn a_receive_takes_the_oldest_message_that_it_accepts() {
    for seed in 0..40 {
        let (mut rng, mut queue, mut model) = (Rng::with_seed(seed), Unexpected::default(), Vec::new());
        let tags = rng.i32(1..12);
        for step in 0..1500 {
            if grows(&mut rng, step) {
                let entry = (message(&mut rng, tags), unused_id(&model));
                queue.push(entry.0, entry.1);
                model.push(entry);
            } else if !model.is_empty() && rng.u8(..) < 8 {
                queue.remove(model.remove(rng.usize(..model.len())).1);
            } else {
                let pattern = pattern(&mut rng, tags);
                let wanted = model.iter().position(|(message, _)| pattern.accepts(message));
                assert_eq!(queue.first(&pattern), wanted.map(|at| model[at].1), "seed {seed}");
                assert_eq!(queue.take(&pattern), wanted.map(|at| model.remove(at).1), "seed {seed}");
            }
            assert_eq!(queue.is_empty(), model.is_empty());
        }
    }
}
