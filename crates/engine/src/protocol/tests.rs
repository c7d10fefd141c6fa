//! Engines on a simulated wire that delays, fragments and refuses frames at random, against a plain model.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use fastrand::Rng;
use ferry_datatype::{Buffer, Source, Target};

use crate::{
    Arrival, Ending, Engine, Envelope, Fault, Fetch, GRAIN, Header, Limits, Manner, Obstacle, OperationId, Outcome,
    Peer, Sink, Waiting, Watch, Wire,
};

const PEERS: usize = 3;
const LIMITS: Limits = Limits { eager: 200, unexpected: 2000 };

type Channels = [[VecDeque<(Header, Vec<u8>)>; PEERS]; PEERS];
/// The data of the offers whose keys are out, by sender and send.
type Exposed = HashMap<(usize, u32), Vec<u8>>;

struct RoughWire {
    me: usize,
    channels: Rc<RefCell<Channels>>,
    rng: Rng,
    exposed: Rc<RefCell<Exposed>>,
    /// The receives whose fetches end at the next poll, and how.
    fetching: Vec<(u32, bool)>,
}

impl Wire for RoughWire {
    fn send(&mut self, to: Peer, header: Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        let channel = &mut self.channels.borrow_mut()[self.me][to.index()];
        if channel.len() >= self.rng.usize(1..6) {
            return None;
        }
        let mut payload = vec![0; len.min(GRAIN * self.rng.usize(1..6))];
        fill(&mut payload);
        channel.push_back((header, payload));
        channel.back().map(|(_, payload)| payload.len())
    }

    fn poll(&mut self, mut deliver: impl FnMut(Peer, &Header, &[u8])) -> bool {
        let from = Peer(self.rng.u32(..PEERS as u32));
        self.peek(from, |header, payload| {
            deliver(from, header, payload);
            true
        })
        .is_some()
    }

    fn poll_into(&mut self, sink: &mut impl Sink) -> bool {
        self.fetching.drain(..).for_each(|(receive, has_succeeded)| sink.fetched(receive, has_succeeded));
        self.poll(|from, header, payload| sink.deliver(from, header, payload))
    }

    fn offer(&mut self, to: Peer, header: Header, send: u32, data: Source<'_>) -> Option<bool> {
        let payload = send.to_le_bytes().repeat(self.rng.usize(1..=2));
        self.send(to, header, payload.len(), |out| out.copy_from_slice(&payload))?;
        let has_key = payload.len() > size_of::<u32>();
        assert!(!has_key || self.exposed.borrow_mut().insert((self.me, send), data.to_vec()).is_none());
        Some(has_key)
    }

    fn revoke_key(&mut self, _: Peer, send: u32) {
        self.exposed.borrow_mut().remove(&(self.me, send)).expect("each key is revoked once");
    }

    fn fetch(&mut self, from: Peer, key: &[u8], receive: u32, mut into: Target<'_>, len: usize) -> Fetch {
        let (exposed, send) = (self.exposed.borrow(), u32::from_le_bytes(key.try_into().unwrap()));
        let data = exposed.get(&(from.index(), send)).filter(|_| self.rng.bool());
        data.inspect(|data| into.unpack(0, &data[..len]));
        if self.rng.bool() {
            self.fetching.push((receive, data.is_some()));
            return Fetch::Started;
        }
        data.map_or(Fetch::Refused, |_| Fetch::Done)
    }

    fn peek(&mut self, from: Peer, take: impl FnOnce(&Header, &[u8]) -> bool) -> Option<bool> {
        let channel = &mut self.channels.borrow_mut()[from.index()][self.me];
        let (header, payload) = channel.front()?;
        Some(take(header, payload) && channel.pop_front().is_some())
    }

    fn waiting_frame(&mut self) -> Waiting {
        let (channels, first) = (self.channels.borrow(), self.rng.usize(..PEERS));
        let sender = (first..PEERS).chain(0..first).find(|&from| !channels[from][self.me].is_empty());
        sender.map_or(Waiting::Nothing, |from| Waiting::From(Peer(from as u32)))
    }
}

struct Network {
    engines: Vec<Engine<RoughWire>>,
    rng: Rng,
}

impl Network {
    fn new(seed: u64) -> Self {
        let (mut rng, channels) = (Rng::with_seed(seed), Rc::new(RefCell::new(Channels::default())));
        let exposed = Rc::<RefCell<_>>::default();
        let wire = |me| RoughWire {
            me,
            channels: channels.clone(),
            rng: rng.fork(),
            exposed: exposed.clone(),
            fetching: Vec::new(),
        };
        let engine = |wire: RoughWire| {
            let me = Peer(wire.me as u32);
            Engine::new(wire, me, PEERS, LIMITS, &())
        };
        Self { engines: (0..PEERS).map(wire).map(engine).collect(), rng }
    }

    fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            let at = self.rng.usize(..self.engines.len());
            self.engines[at].progress();
        }
    }

    /// Waits for the end of the operation, and leaves it in its slot.
    fn wait(&mut self, at: usize, id: OperationId) -> Outcome {
        let ended = (0..100_000).find_map(|_| {
            self.run(1);
            self.engines[at].entry(id).outcome()
        });
        ended.expect("the operation ends")
    }

    fn finish(&mut self, at: usize, id: OperationId) -> Outcome {
        self.wait(at, id);
        self.engines[at].take(id).0
    }
}

impl Engine<RoughWire> {
    fn send_bytes(&mut self, to: u32, envelope: Envelope, bytes: &[u8]) -> Option<OperationId> {
        self.send_owned(Peer(to), envelope, Buffer::from_bytes(bytes), Manner::Standard)
    }

    fn receive_bytes(&mut self, pattern: Envelope, room: usize) -> OperationId {
        self.receive(pattern, Buffer::zeroed(room).unwrap(), None)
    }

    /// Removes the operation. Also returns what its buffer holds.
    fn take(&mut self, id: OperationId) -> (Outcome, Vec<u8>) {
        let mut entry = self.entry(id);
        let ended = (entry.outcome().expect("the operation has ended"), entry.take_buffer().to_vec());
        entry.remove();
        ended
    }
}

fn envelope(source: usize, tag: i32) -> Envelope {
    Envelope { context: 7, source: source as i32, tag }
}

#[test]
fn messages_arrive_whole_and_in_order_however_they_are_received() {
    for seed in 0..150 {
        let (mut network, mut rng) = (Network::new(seed), Rng::with_seed(!seed));
        let (mut sends, mut model) = (Vec::new(), Vec::new());
        for _ in 0..60 {
            let (from, tag, size) = (rng.usize(..PEERS), rng.i32(0..4), [0, 8, 150, 700][rng.usize(..4)]);
            let bytes: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(size).collect();
            let manner = if rng.u8(..5) == 0 { Manner::Synchronous } else { Manner::Standard };
            let started =
                network.engines[from].send_owned(Peer(0), envelope(from, tag), Buffer::from_bytes(&bytes), manner);
            sends.extend(started.map(|id| (from, id)));
            model.push((envelope(from, tag), bytes));
            network.run(rng.usize(..seed as usize % 20 + 1));
        }
        while !model.is_empty() {
            let mut pattern = model[rng.usize(..model.len())].0;
            pattern.tag = if rng.bool() { Envelope::ANY } else { pattern.tag };
            pattern.source = if rng.bool() { Envelope::ANY } else { pattern.source };
            let (got, into) = receive_somehow(&mut network, pattern, [100, 700][usize::from(rng.u8(..8) > 0)]);
            let from_that_sender = Envelope { source: got.source, ..pattern };
            let (sent, bytes) = model.remove(model.iter().position(|(e, _)| from_that_sender.accepts(e)).unwrap());
            let (len, room) = (bytes.len().min(into.len()), into.len());
            let truncated = Ending::Failed(Fault::Truncated { sent: bytes.len(), room });
            let ending = if len < bytes.len() { truncated } else { Ending::Delivered };
            assert_eq!(got, Outcome { source: sent.source, tag: sent.tag, len, ending }, "seed {seed}");
            assert!(pattern.accepts(&sent));
            assert_eq!(into[..len], bytes[..len], "seed {seed}");
        }
        for (from, id) in sends {
            assert_eq!(network.finish(from, id).ending, Ending::Delivered);
        }
        assert_eq!(network.engines[0].state.unexpected_bytes, 0);
        assert!(network.engines[0].wire.exposed.borrow().is_empty(), "a key outlives its send");
    }
}

fn receive_somehow(network: &mut Network, pattern: Envelope, room: usize) -> (Outcome, Vec<u8>) {
    let (engine, mut into) = (&mut network.engines[0], Buffer::zeroed(room).unwrap());
    let from = u32::try_from(pattern.source).ok().map(Peer);
    if let Arrival::Delivered(outcome) = engine.receive_at_once(from, pattern, into.target()) {
        return (outcome, into.to_vec());
    }
    let id = match network.rng.bool().then(|| engine.claim(&pattern)).flatten() {
        Some((.., message)) => engine.receive_claimed(message, into),
        None => engine.receive(pattern, into, None),
    };
    network.wait(0, id);
    network.engines[0].take(id)
}

#[test]
fn a_receive_from_any_source_gets_the_message_that_was_probed_on_the_wire() {
    let (any, mut probed) = (Envelope { source: Envelope::ANY, ..envelope(0, Envelope::ANY) }, 0);
    for seed in 0..200 {
        let mut network = Network::new(seed);
        for from in 1..PEERS {
            network.engines[from].send_bytes(0, envelope(from, from as i32), &[from as u8; 8]);
        }
        let found = (0..2).find_map(|_| match network.engines[0].probe_at_once(None, any) {
            Arrival::Delivered(outcome) => Some(outcome),
            Arrival::NotYet | Arrival::MustPost => None,
        });
        network.run(seed as usize % 9);
        let (received, _) = receive_somehow(&mut network, any, 8);
        assert!(found.is_none_or(|found| found == received), "seed {seed}");
        probed += usize::from(found.is_some());
    }
    assert_eq!(probed, 200);
}

#[test]
fn a_synchronous_send_waits_for_its_receive() {
    let mut network = Network::new(1);
    let send = network.engines[1].send_owned(Peer(0), envelope(1, 0), Buffer::default(), Manner::Synchronous).unwrap();
    network.run(500);
    assert_eq!(network.engines[1].entry(send).outcome(), None);
    network.engines[0].receive_bytes(envelope(1, 0), 0);
    assert_eq!(network.finish(1, send).ending, Ending::Delivered);
}

#[test]
fn a_flood_is_held_back_at_the_sender() {
    let mut network = Network::new(2);
    for _ in 0..200 {
        network.engines[1].send_bytes(0, envelope(1, 0), &[0; LIMITS.eager]);
        network.run(100);
    }
    assert!(network.engines[0].state.unexpected_bytes < 2 * LIMITS.unexpected);
    assert_eq!(network.engines[0].state.messages.len(), 200);
}

#[test]
fn a_send_is_either_cancelled_or_received() {
    let mut cancelled = 0;
    for seed in 0..200 {
        let mut network = Network::new(seed);
        let send = network.engines[1].send_bytes(0, envelope(1, 0), &[0; 700]).unwrap();
        network.run(seed as usize % 7);
        network.engines[1].cancel(send);
        network.run(seed as usize % 31);
        let receive = network.engines[0].receive_bytes(envelope(1, 0), 700);
        let ending = network.finish(1, send).ending;
        network.run(500);
        network.engines[0].cancel(receive);
        assert_eq!(network.finish(0, receive).ending, ending, "seed {seed}");
        cancelled += usize::from(ending == Ending::Cancelled);
    }
    assert!((1..200).contains(&cancelled), "both endings occur");
}

#[test]
fn every_operation_with_a_dead_peer_ends_and_the_living_carry_on() {
    let mut endings = Vec::new();
    for seed in 0..300 {
        let (mut network, mut rng) = (Network::new(seed), Rng::with_seed(!seed));
        let messages: Vec<_> = (0..8).map(|tag| vec![tag as u8; [8, 150, 700][rng.usize(..3)]]).collect();
        let post = |network: &mut Network, tag: usize| {
            network.engines[0].receive_bytes(envelope(2, tag as i32), messages[tag].len())
        };
        let mut receives: Vec<_> = (0..4).map(|tag| post(&mut network, tag)).collect();
        let mut sends = Vec::new();
        for (tag, bytes) in (0..).zip(&messages) {
            network.engines[2].send_bytes(0, envelope(2, tag), bytes);
            network.engines[2].receive_bytes(envelope(0, tag), 700);
            sends.extend(network.engines[0].send_bytes(2, envelope(0, tag), bytes));
        }
        network.run(rng.usize(..400));
        network.engines.pop();
        let survivor = &mut network.engines[0];
        while !survivor.wire.channels.borrow()[2][0].is_empty() {
            survivor.progress();
        }
        survivor.peer_failed(Peer(2));
        survivor.silence(7, [2]);
        survivor.review();
        receives.extend((4..8).map(|tag| post(&mut network, tag)));

        let survivor = &mut network.engines[0];
        for (id, bytes) in receives.into_iter().zip(&messages) {
            let (Outcome { ending, .. }, room) = survivor.take(id);
            assert!(ending == Ending::Failed(Fault::PeerFailed) || room == *bytes, "seed {seed}");
            endings.push(ending);
        }
        assert!(sends.into_iter().all(|id| survivor.entry(id).outcome().is_some()));
        assert_eq!(survivor.state.unexpected_bytes, 0);
        let late = survivor.send_bytes(2, envelope(0, 0), &[]).unwrap();
        assert_eq!(survivor.take(late).0.ending, Ending::Failed(Fault::PeerFailed));

        let receive = survivor.receive_bytes(envelope(1, 0), 700);
        network.engines[1].send_bytes(0, envelope(1, 0), &[0; 700]);
        assert_eq!(network.finish(0, receive).ending, Ending::Delivered);
    }
    assert!(endings.contains(&Ending::Delivered) && endings.contains(&Ending::Failed(Fault::PeerFailed)));
}

#[test]
fn a_barred_context_ends_its_operations_and_no_others() {
    for seed in 0..100 {
        let mut network = Network::new(seed);
        let elsewhere = Envelope { context: 8, ..envelope(1, 0) };
        let sends = [envelope(1, 0), elsewhere].map(|envelope| network.engines[1].send_bytes(0, envelope, &[0; 700]));
        let unanswered = network.engines[1].receive_bytes(envelope(0, 0), 0);
        network.run(seed as usize % 20);
        network.engines[1].bar(7, Obstacle::Revoked);
        network.engines[1].review();
        network.engines[0].receive_bytes(elsewhere, 700);
        assert_eq!(network.finish(1, unanswered).ending, Ending::Failed(Fault::Revoked));
        assert_eq!(network.finish(1, sends[0].unwrap()).ending, Ending::Failed(Fault::Revoked));
        assert_eq!(network.finish(1, sends[1].unwrap()).ending, Ending::Delivered);
    }
}

/// A send from peer 1 and a receive for it at peer 0, both idle.
fn persistent_pair(network: &mut Network, size: usize, manner: Manner) -> (OperationId, OperationId) {
    let [data, room] = [size; 2].map(|size| Buffer::zeroed(size).unwrap());
    let send = network.engines[1].prepare_send(Peer(0), envelope(1, 3), data, manner);
    (send, network.engines[0].prepare_receive(envelope(1, Envelope::ANY), room))
}

fn memory(network: &mut Network, at: usize, id: OperationId) -> &mut Buffer {
    &mut network.engines[at].state.operations[id.0].buffer
}

#[test]
fn each_start_of_a_persistent_pair_moves_the_latest_data_unless_it_is_cancelled() {
    let mut cancelled = 0;
    for seed in 0..40 {
        let (mut network, mut rng) = (Network::new(seed), Rng::with_seed(!seed));
        let len = [0, 8, 150, 700][seed as usize % 4];
        let manner = [Manner::Standard, Manner::Synchronous, Manner::Unasked][seed as usize % 3];
        let ((send, receive), mut latest) = (persistent_pair(&mut network, len, manner), 0);
        for round in 1..=100 {
            assert!(network.engines[1].entry(send).is_idle() && network.engines[0].entry(receive).is_idle());
            memory(&mut network, 1, send).target().unpack(0, &vec![round; len]);
            let (is_expected, is_regretted) = (rng.bool(), rng.u8(..3) == 0);
            if is_expected {
                network.engines[0].start_receive(receive);
            }
            assert!(network.engines[1].start_send(send) || network.engines[1].entry(send).outcome().is_some());
            network.run(rng.usize(..20));
            if is_regretted {
                network.engines[1].cancel(send);
                network.run(rng.usize(..20));
            }
            if !is_expected {
                network.engines[0].start_receive(receive);
            }
            let sent = network.wait(1, send);
            if is_regretted && sent.ending == Ending::Cancelled {
                network.engines[0].cancel(receive);
                assert_eq!(network.wait(0, receive).ending, Ending::Cancelled, "seed {seed}");
                cancelled += 1;
            } else {
                let delivered = Outcome { source: 1, tag: 3, len, ending: Ending::Delivered };
                assert_eq!((sent, network.wait(0, receive)), (Outcome::SENT, delivered), "seed {seed}");
                latest = round;
            }
            assert_eq!(memory(&mut network, 0, receive).to_vec(), vec![latest; len], "seed {seed}");
            network.engines[1].entry(send).rest();
            network.engines[0].entry(receive).rest();
        }
        assert!(network.engines[0].state.messages.is_empty());
    }
    assert!(cancelled > 100, "both endings occur");
}

#[test]
fn a_persistent_receive_takes_nothing_while_idle_and_keeps_its_wildcard() {
    let mut network = Network::new(1);
    let (_, receive) = persistent_pair(&mut network, 1, Manner::Standard);
    for tag in 0..3 {
        network.engines[0].start_receive(receive);
        network.engines[0].cancel(receive);
        assert_eq!(network.wait(0, receive).ending, Ending::Cancelled);
        network.engines[0].entry(receive).rest();
        network.engines[1].send_bytes(0, envelope(1, tag), &[1]);
        network.run(500);
        assert!(network.engines[0].entry(receive).is_idle());
        network.engines[0].start_receive(receive);
        assert_eq!(network.wait(0, receive), Outcome { source: 1, tag, len: 1, ending: Ending::Delivered });
        network.engines[0].entry(receive).rest();
    }
}

#[test]
fn what_waits_in_other_contexts_neither_matches_nor_delays_a_receive() {
    let mut network = Network::new(1);
    network.engines[0].configure(Limits { unexpected: usize::MAX, ..LIMITS }, Watch::default());
    let anything = |context| Envelope { context, source: Envelope::ANY, tag: Envelope::ANY };
    // More than the matcher keeps at hand.
    let (with_receives, with_messages) = (100..200, 200..300);
    for (posted, unexpected) in with_receives.clone().zip(with_messages.clone()) {
        (0..20).for_each(|_| _ = network.engines[0].receive_bytes(anything(posted), 1));
        network.engines[1].send_bytes(0, Envelope { context: unexpected, ..envelope(1, 0) }, &[1]);
        network.run(200);
    }
    let mut at_once = |context| {
        network.run(200);
        network.engines[1].send_bytes(0, Envelope { context, ..envelope(1, 0) }, &[2]);
        network.engines[0].receive_at_once(Some(Peer(1)), anything(context), Target::of(&mut [0]))
    };
    assert!((0..100).all(|context| matches!(at_once(context), Arrival::Delivered(_))));
    assert!(with_receives.chain(with_messages).all(|context| matches!(at_once(context), Arrival::MustPost)));
    network.run(200);
    let statistics = network.engines[0].statistics();
    assert_eq!((statistics.posted_receives, statistics.unexpected_messages), (100 * 19, 100 * 2));
}
