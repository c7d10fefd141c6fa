use std::fmt::Write;
use std::os::fd::AsFd;
use std::process::Command;

use super::frame::Prefix;
use super::provider::Offer;
use super::window::{Incoming, Outgoing, WINDOW};
use super::*;
use crate::Host;

const SECRET: u128 = 77;
const PATIENCE: Duration = Duration::from_secs(30);

#[test]
fn the_binding_matches_the_headers() {
    let compile = |source: &str| {
        let script = r#"printf %s "$1" | cc -fsyntax-only -include stddef.h -include rdma/fi_cm.h -include rdma/fi_errno.h -x c -"#;
        Command::new("sh").args(["-c", script, "sh", source]).output().unwrap()
    };
    if !compile("").status.success() {
        return eprintln!("skipped: libfabric's headers are not installed");
    }
    let mut facts = vec![format!("sizeof(struct fi_context2) == {}", abi::CONTEXT_BYTES)];
    facts.extend(abi::CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}ull")));
    for (name, field, offset, size) in abi::FIELDS {
        let field = field.trim_start_matches("r#");
        facts.push(format!(
            "offsetof(struct {name}, {field}) == {offset} && sizeof ((struct {name} *)0)->{field} == {size}"
        ));
    }
    // These are allocated on our side.
    let whole = [
        ("fi_av_attr", size_of::<abi::fi_av_attr>()),
        ("fi_cq_attr", size_of::<abi::fi_cq_attr>()),
        ("fi_cq_msg_entry", size_of::<abi::fi_cq_msg_entry>()),
    ];
    facts.extend(whole.map(|(name, size)| format!("sizeof(struct {name}) == {size}")));
    let mut source = String::new();
    facts.iter().for_each(|fact| writeln!(source, "_Static_assert({fact}, \"{fact}\");").unwrap());
    let compiled = compile(&source);
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
}

#[test]
fn hardware_is_preferred_and_one_host_stays_on_loopback() {
    let offers = [("psm3", false), ("shm", false), ("tcp;ofi_rxm", true), ("verbs;ofi_rxm", false), ("cxi", false)]
        .map(|(provider, is_on_loopback)| Offer { provider: provider.into(), is_on_loopback });
    let picks = |offers| [Reach::ThisHost, Reach::Hardware, Reach::Network].map(|reach| reach.pick(offers));
    assert_eq!(picks(&offers), [Some(1), Some(3), Some(3)]);
    assert_eq!(picks(&offers[..3]), [Some(1), None, Some(0)]);
    assert_eq!(picks(&offers[2..3]), [Some(0), None, None]);
    assert_eq!(picks(&offers[3..]), [None, Some(0), Some(0)]);
}

#[test]
fn any_bytes_are_read_without_panic_and_what_is_read_is_written_back() {
    let (mut random, mut frames) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..20_000 {
        let most = [1, 127, 255][random.usize(..3)];
        let bytes: Vec<_> = (0..random.usize(..80)).map(|_| random.u8(..=most)).collect();
        assert_eq!(address::read(&address::write("a+b", &bytes)), Some(("a+b", bytes.clone())));
        address::read(&format!(":{}", String::from_utf8_lossy(&bytes)));
        if let Some((prefix, payload)) = Prefix::read(&bytes) {
            let mut again = vec![0; bytes.len()];
            prefix.write(&mut again).copy_from_slice(payload);
            assert_eq!(again, bytes);
            frames += 1;
        }
    }
    assert!(frames > 500);
}

#[test]
fn shuffled_frames_and_receipts_keep_order_and_the_bound_as_counts_wrap() {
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
                    (number, nth) => incoming.hold(number, [nth; 3], &[]),
                },
                3 => taken.extend(incoming.take_held().map(|(header, _)| header[0])),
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

thread_local!(static LOSSES: std::cell::RefCell<Vec<String>> = const { std::cell::RefCell::new(Vec::new()) });

/// A rank of two, which finds the other's address in `book`.
fn owner(rank: u32, secret: u128, patience: Duration, book: &Arc<Mutex<Vec<String>>>) -> Owner {
    let book = book.clone();
    Owner {
        me: Peer(rank),
        secret,
        job_size: 2,
        doorbell: Host::join(ferry_os::memory_file("test").unwrap().as_fd(), 0, &[0], 1).unwrap().doorbell(),
        library: std::env::var_os("FERRY_FABRIC_LIBRARY").unwrap_or("libfabric.so.1".into()),
        reach: Reach::ThisHost,
        preferred: Vec::new(),
        patience,
        survives_deaths: false,
        address_of_rank: Box::new(move |rank| Ok(book.lock().unwrap()[rank].clone())),
        on_loss: &|_, cause| LOSSES.with_borrow_mut(|losses| losses.push(cause.into())),
    }
}

struct Pair([Fabric; 2]);

impl Pair {
    /// On the provider that `FI_PROVIDER` names, if any. `None` where libfabric is lacking.
    fn new(secrets: [u128; 2], patience: Duration) -> Option<Self> {
        let book = Arc::default();
        let owners = [0, 1].map(|rank| owner(rank, secrets[rank as usize], patience, &book));
        Library::load(owners[0].library.as_bytes())
            .inspect_err(|cause| eprintln!("skipped: libfabric: {cause}"))
            .ok()?;
        let mut both = owners.map(|owner| Fabric::start(owner).unwrap());
        book.lock().unwrap().extend(both.iter().map(|fabric| fabric.address().to_owned()));
        assert!(both[0].serves(Peer(1)) && !both[0].serves(Peer(2)));
        Some(Self(both))
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        self.0.iter().for_each(Fabric::close);
    }
}

fn until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_micros(100));
    }
}

fn expect_nothing(_: Peer, _: &Header, _: &[u8]) {
    panic!("a frame was delivered");
}

#[test]
fn frames_of_all_sizes_arrive_in_order_both_ways() {
    let Some(mut pair) = Pair::new([SECRET; 2], PATIENCE) else { return };
    assert!(pair.0[1].serves(Peer(0)));
    let (mut sent, mut heard, mut random) = ([0; 2], [0; 2], fastrand::Rng::with_seed(1));
    until(|| {
        for (me, fabric) in pair.0.iter().enumerate() {
            let other = Peer(1 - me as u32);
            for _ in 0..random.u64(..100).min(1000 - sent[me]) {
                let (nth, len) = (sent[me], [0, 8, 208, 209, 5000, 1 << 20][random.usize(..6)]);
                let Some(piece) = fabric.send(other, [nth, len as u64, 0], len, |out| out.fill(nth as u8)) else {
                    break;
                };
                assert!(piece == len || piece > 0 && piece % GRAIN == 0);
                sent[me] += 1;
            }
            fabric.poll(&mut |from: Peer, header: &Header, payload: &[u8]| {
                assert_eq!((from, header[0]), (other, heard[me]));
                assert!(payload.len() as u64 == header[1] || header[1] == 1 << 20);
                assert!(payload == vec![header[0] as u8; payload.len()]);
                heard[me] += 1;
            });
        }
        heard == [1000; 2]
    });
    assert_eq!(LOSSES.take(), [""; 0]);
}

#[test]
fn a_rank_that_never_polls_gets_one_window_which_outlives_its_sender() {
    let Some(Pair([sender, receiver])) = &Pair::new([SECRET; 2], PATIENCE) else { return };
    for nth in 0..WINDOW.into() {
        until(|| sender.send(Peer(1), [nth, 0, 0], 9000, |out| out.fill(1)).is_some());
    }
    for step in [Fabric::settle, Fabric::say_bye] {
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
}

fn await_loss(pair: &Pair) -> String {
    assert_eq!(pair.0[0].send(Peer(1), [0; 3], 1000, |out| out.fill(0)), Some(1000));
    until(|| {
        pair.0.iter().for_each(|fabric| _ = fabric.poll(&mut expect_nothing));
        LOSSES.with_borrow(|losses| !losses.is_empty())
    });
    assert!(pair.0[0].is_settled());
    LOSSES.take().concat()
}

#[test]
fn frames_without_the_secret_leave_no_trace() {
    let Some(pair) = Pair::new([SECRET + 1, SECRET], Duration::from_millis(500)) else { return };
    assert_eq!(await_loss(&pair), "libfabric: no receipt for 500ms (FERRY_HOST_TIMEOUT)");
    assert!(pair.0[1].shared.hub().links.all.is_empty());
}

#[test]
fn a_peer_that_stops_answering_is_lost() {
    let Some(pair) = Pair::new([SECRET; 2], Duration::from_millis(500)) else { return };
    // Still open, so that its port stays this test's.
    pair.0[1].stop_progress_thread();
    let endpoint = pair.0[1].shared.hub().endpoint.take();
    assert!(await_loss(&pair).starts_with("libfabric: "));
    drop(endpoint);
}

#[test]
fn a_missing_library_is_named() {
    let owner = Owner { library: "libabsent.so".into(), ..owner(0, SECRET, PATIENCE, &Arc::default()) };
    let refusal = Fabric::start(owner).err().unwrap().to_string();
    assert!(refusal.starts_with("it cannot be loaded: libabsent.so"), "{refusal}");
}
