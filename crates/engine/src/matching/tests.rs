//! The queues of several contexts against a plain list that is searched from its start.

use fastrand::Rng;

use super::{Envelope, Matcher};

/// Of which the first two share a place in the cache.
const CONTEXTS: [u64; 3] = [0, 1 << 10, 1];

fn message(rng: &mut Rng, tags: i32) -> Envelope {
    Envelope { context: CONTEXTS[rng.usize(..3)], source: rng.i32(0..3), tag: rng.i32(0..tags) }
}

fn pattern(rng: &mut Rng, tags: i32) -> Envelope {
    message(rng, tags).widened(if rng.u8(..) < 200 { 0 } else { rng.usize(1..4) })
}

fn unused_id(model: &[(Envelope, u32)]) -> u32 {
    (0..).find(|id| model.iter().all(|(_, used)| used != id)).unwrap()
}

/// Queues grow and shrink in waves, so that entries pass through both the list and the index.
fn grows(rng: &mut Rng, step: usize) -> bool {
    rng.u8(0..10) < if (step / 250).is_multiple_of(2) { 7 } else { 1 }
}

#[test]
fn a_message_takes_the_oldest_receive_that_accepts_it() {
    for seed in 0..40 {
        let (mut rng, mut matcher, mut model) = (Rng::with_seed(seed), Matcher::default(), Vec::new());
        let tags = rng.i32(1..12);
        for step in 0..2000 {
            if grows(&mut rng, step) {
                let entry = (pattern(&mut rng, tags), unused_id(&model));
                matcher.of(entry.0.context).post(entry.0, entry.1);
                model.push(entry);
            } else if !model.is_empty() && rng.u8(..) < 8 {
                let (pattern, id) = model.remove(rng.usize(..model.len()));
                matcher.of(pattern.context).remove_posted(pattern, id);
            } else {
                let message = message(&mut rng, tags);
                let wanted = model.iter().position(|(pattern, _)| pattern.accepts(&message));
                let taken = matcher.of(message.context).take_posted(message);
                assert_eq!(taken, wanted.map(|at| model.remove(at).1), "seed {seed}");
            }
            assert_eq!(matcher.posted_receives(), model.len());
        }
    }
}

#[test]
fn a_receive_takes_the_oldest_message_that_it_accepts() {
    for seed in 0..40 {
        let (mut rng, mut matcher, mut model) = (Rng::with_seed(seed), Matcher::default(), Vec::new());
        let tags = rng.i32(1..12);
        for step in 0..2000 {
            if grows(&mut rng, step) {
                let entry = (message(&mut rng, tags), unused_id(&model));
                matcher.of(entry.0.context).keep(entry.0, entry.1);
                model.push(entry);
            } else if !model.is_empty() && rng.u8(..) < 8 {
                let (message, id) = model.remove(rng.usize(..model.len()));
                matcher.of(message.context).remove_unexpected(id);
            } else {
                let pattern = pattern(&mut rng, tags);
                let wanted = model.iter().position(|(message, _)| pattern.accepts(message));
                let mut queue = matcher.of(pattern.context);
                assert_eq!(queue.first_unexpected(&pattern), wanted.map(|at| model[at].1), "seed {seed}");
                assert_eq!(queue.take_unexpected(&pattern), wanted.map(|at| model.remove(at).1), "seed {seed}");
            }
            for context in CONTEXTS {
                let is_empty = model.iter().all(|(message, _)| message.context != context);
                assert_eq!(matcher.of(context).has_nothing_for_receives(), is_empty);
            }
        }
    }
}
