use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::time::Instant;

use ferry_datatype::Buffer;

use super::framing::{FrameType, IN_PLACE, LONGEST, Reader};
use super::*;
use crate::Host;

const SECRET: u128 = 77;
const PATIENCE: Duration = Duration::from_secs(30);

/// Stores the payloads of frames whose header starts with 1 in place, as the engine does with accepted data.
struct Collector {
    all: Buffer,
    len: usize,
}

impl Sink for Collector {
    fn deliver(&mut self, _: Peer, _: &Header, payload: &[u8]) {
        self.all.target().unpack(self.len, payload);
        self.len += payload.len();
    }

    fn destination(&mut self, header: &Header, len: usize) -> Option<ferry_datatype::Target<'_>> {
        // Refusing now and then stands for a receive that is given up.
        self.all.target().bytes(self.len, len).filter(|_| header[0] == 1 && self.len % 5 != 4)
    }

    fn stored(&mut self, _: &Header, len: usize) {
        self.len += len;
    }
}

/// Feeds a reader the bytes in random pieces. Gives the payloads, and whether it found no fault.
fn read_in_pieces(random: &mut fastrand::Rng, bytes: &[u8]) -> (Vec<u8>, bool) {
    let (mut near, far) = UnixStream::pair().unwrap();
    far.set_nonblocking(true).unwrap();
    let (far, mut reader, mut rest) = (far.into(), Reader::default(), bytes);
    let mut sink = Collector { all: Buffer::zeroed(bytes.len() + LONGEST).unwrap(), len: 0 };
    let mut outcome = Ok(false);
    while !rest.is_empty() && outcome.is_ok() && !reader.heard_bye {
        let most = 1 << random.usize(..16);
        near.write_all(rest.split_off(..random.usize(1..=most).min(rest.len())).unwrap()).unwrap();
        outcome = Ok(true);
        while matches!(outcome, Ok(true)) {
            outcome = reader.poll(&far, Peer(0), &mut sink);
        }
    }
    (sink.all.to_vec()[..sink.len].to_vec(), outcome.is_ok())
}

fn random_frames(random: &mut fastrand::Rng) -> (Vec<u8>, Vec<u8>) {
    let (mut stream, mut payloads) = (Vec::new(), Vec::new());
    for _ in 0..random.usize(1..12) {
        let most = [0, 40, 3 * IN_PLACE][random.usize(..3)];
        let mut payload = vec![0; random.usize(..=most)];
        random.fill(&mut payload);
        stream.extend(framing::prefix(FrameType::Engine, &[random.u64(..2), 0, 0], payload.len()));
        stream.extend(&payload);
        payloads.extend(payload);
    }
    (stream, payloads)
}

#[test]
fn frames_survive_any_cutting_and_damage_causes_no_panic() {
    let mut faults = 0;
    for seed in 0..300 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (mut stream, payloads) = random_frames(random);
        assert!(read_in_pieces(random, &stream) == (payloads, true), "seed {seed}");
        for at in [random.usize(..8), random.usize(..stream.len())] {
            stream[at] = random.u8(..);
        }
        faults += usize::from(!read_in_pieces(random, &stream).1);
    }
    assert!(faults > 100);
    let oversized = framing::prefix(FrameType::Engine, &[0; 3], LONGEST + 1);
    assert_eq!(read_in_pieces(&mut fastrand::Rng::with_seed(0), &oversized), (Vec::new(), false));
}

thread_local!(static LOSSES: std::cell::RefCell<Vec<String>> = const { std::cell::RefCell::new(Vec::new()) });

/// Two ranks on this interface. Each is told the other's addresses, and the secret, as `tell` changes them.
fn pair(interface: IpAddr, tell: fn(&mut Contact)) -> Option<([Streams; 2], Vec<SocketAddr>)> {
    let (job, addresses) = (fastrand::u64(..), Arc::new(Mutex::new(Vec::<SocketAddr>::new())));
    let both = [0, 1].map(|rank| {
        let doorbell = Host::join(ferry_os::memory_file("test").unwrap().as_fd(), 0, &[0], 1).unwrap().doorbell();
        let addresses = addresses.clone();
        let contact_of_rank = Box::new(move |rank: usize| {
            let addresses = vec![Address::Tcp(addresses.lock().unwrap()[rank])];
            let mut contact = Contact { name: Name { job, rank }, secret: SECRET, addresses };
            tell(&mut contact);
            Ok(contact)
        });
        let on_loss = &|_, cause: &str| LOSSES.with_borrow_mut(|losses| losses.push(cause.into()));
        let owner = Owner {
            name: Name { job, rank },
            secret: SECRET,
            job_size: 2,
            doorbell,
            longest_silence: PATIENCE,
            survives_deaths: false,
            contact_of_rank,
            on_loss,
        };
        Streams::start(owner).unwrap()
    });
    for streams in &both {
        addresses.lock().unwrap().extend(streams.listen_on(interface).ok()?);
    }
    Some((both, addresses.lock().unwrap().clone()))
}

fn loopback_pair(tell: fn(&mut Contact)) -> ([Streams; 2], Vec<SocketAddr>) {
    pair(Ipv4Addr::LOCALHOST.into(), tell).unwrap()
}

fn until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::yield_now();
    }
}

/// Both send numbered frames from the first moment, and one of them hangs up now and then.
fn converse(both: &[Streams; 2]) {
    let (mut sent, mut heard) = ([0; 2], [0; 2]);
    until(|| {
        for (me, streams) in both.iter().enumerate() {
            let other = Peer(1 - me as u32);
            if sent[me] < 300 && streams.send(other, [sent[me], 0, 0], 500, |out| out.fill(7)).is_some() {
                sent[me] += 1;
            }
            streams.poll(&mut |from: Peer, header: &Header, payload: &[u8]| {
                assert_eq!((from, header[0], payload), (other, heard[me], &[7; 500][..]));
                heard[me] += 1;
            });
            if me == 0 && sent[0] % 70 == 69 {
                streams.hub().settle(other, true);
            }
        }
        heard == [300; 2]
    });
    assert_eq!(LOSSES.take(), [""; 0]);
}

fn next_loss(streams: &Streams) -> String {
    until(|| streams.poll(&mut |_: Peer, _: &Header, _: &[u8]| {}) && LOSSES.with_borrow(|losses| !losses.is_empty()));
    LOSSES.take().concat()
}

#[test]
fn order_is_kept_when_both_call_at_once_and_across_connections() {
    (0..5).for_each(|_| converse(&loopback_pair(|_| {}).0));
    match pair(Ipv6Addr::LOCALHOST.into(), |_| {}) {
        Some((both, _)) => converse(&both),
        None => eprintln!("skipped: this host has no IPv6"),
    }
}

#[test]
fn a_burst_arrives_though_its_sender_never_polls() {
    let ([sender, receiver], _) = loopback_pair(|_| {});
    for _ in 0..2 {
        let mut heard = 0;
        (0..50).for_each(|_| _ = sender.send(Peer(1), [0; 3], 0, |_| {}).unwrap());
        until(|| receiver.poll(&mut |_: Peer, _: &Header, _: &[u8]| heard += 1) && heard == 50);
    }
}

#[test]
fn garbage_and_silence_harm_nothing() {
    let (both, addresses) = loopback_pair(|_| {});
    let call = |nth: usize| TcpStream::connect(addresses[nth % 2]).unwrap();
    let _silent: Vec<_> = (0..calls::MOST_STRANGERS + 9).map(|_| call(0)).collect();
    for nth in 0..4 {
        let mut stranger = call(nth);
        stranger.set_read_timeout(Some(PATIENCE)).unwrap();
        stranger.write_all(&[nth as u8; 48]).unwrap();
        assert_eq!(stranger.read_to_end(&mut Vec::new()).unwrap(), 32, "it gets a challenge and no more");
    }
    converse(&both);
}

/// Something that answers, and is no rank.
fn other_program() -> Address {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = Address::Tcp(listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(|caller| _ = caller.unwrap().write_all(&[1; 99])));
    address
}

#[test]
fn addresses_are_tried_in_turn_and_named_on_failure() {
    converse(&loopback_pair(|contact| contact.addresses.insert(0, contact.name.local_address())).0);
    converse(&loopback_pair(|contact| contact.addresses.insert(0, other_program())).0);
    let (both, addresses) = loopback_pair(|contact| {
        contact.addresses.extend([contact.name.local_address(), other_program()]);
        contact.secret += 1;
    });
    both[0].send(Peer(1), [0; 3], 0, |_| {}).unwrap();
    let cause = next_loss(&both[0]);
    assert!(
        [&addresses[1].to_string(), "@ferry/", "another program"].iter().all(|part| cause.contains(part)),
        "{cause}"
    );
    assert!(!both[1].poll(&mut |_: Peer, _: &Header, _: &[u8]| {}));
}

#[test]
fn a_connection_that_ends_without_a_bye_is_a_loss() {
    let (both, _) = loopback_pair(|_| {});
    both[0].send(Peer(1), [0; 3], 0, |_| {}).unwrap();
    until(|| both[1].poll(&mut |_: Peer, _: &Header, _: &[u8]| {}));
    until(|| both[1].part_from(Peer(0)));
    assert!(next_loss(&both[0]).contains("closed"));
}

#[test]
fn a_late_frame_for_a_rank_that_has_finalized_and_exited_is_no_loss() {
    let ([staying, leaving], _) = loopback_pair(|_| {});
    let poll = |streams: &Streams| streams.poll(&mut |_: Peer, _: &Header, _: &[u8]| {});
    staying.send(Peer(1), [0; 3], 0, |_| {}).unwrap();
    until(|| poll(&leaving));
    leaving.leave();
    until(|| !(poll(&staying) | poll(&leaving)) && staying.hub().open.is_empty() && leaving.finish_leaving());
    // A call then fails, as it does once the process is gone.
    leaving.hub().owner.secret += 1;
    staying.send(Peer(1), [0; 3], 0, |_| {}).unwrap();
    until(|| staying.has_left(Peer(1)));
    poll(&staying);
    assert_eq!(LOSSES.take(), [""; 0]);
}

#[test]
fn the_loopback_interface_is_among_the_interfaces() {
    assert!(interfaces::named("127.0.0.0/8").unwrap().iter().any(|(_, ip)| *ip == Ipv4Addr::LOCALHOST));
}

#[test]
fn a_port_lets_in_only_its_name() {
    let (port, (abandon, _open)) = (Port::open().unwrap(), io::pipe().unwrap());
    let text = port.name.to_string();
    let mut parts: Vec<_> = text.split(':').collect();
    parts[2] = "0";
    let [wrong, right]: [PortName; 2] = [parts.join(":"), text].map(|text| text.parse().unwrap());
    assert_eq!(right.connect(b"", Some(Instant::now())).unwrap_err().kind(), io::ErrorKind::TimedOut);
    let callers =
        std::thread::spawn(move || (wrong.connect(b"wrong", None).is_err(), right.connect(b"right", None).unwrap()));
    assert_eq!(port.accept(b"welcome", abandon.as_fd()).unwrap().unwrap(), b"right");
    assert_eq!(callers.join().unwrap(), (true, b"welcome".into()));
}

#[test]
fn only_bbr_is_replaced_and_only_on_a_short_path() {
    use rustix::net::sockopt::{set_tcp_congestion, tcp_congestion};
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = OwnedFd::from(std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap());
    for (algorithm, longest, stays) in [("reno", 60, true), ("bbr", 0, true), ("bbr", 60, false)] {
        // Not every kernel has BBR.
        if set_tcp_congestion(&socket, algorithm).is_ok() {
            socket::avoid_pacing(&socket, Duration::from_secs(longest));
            assert_eq!(tcp_congestion(&socket).unwrap() == algorithm, stays);
        }
    }
}
