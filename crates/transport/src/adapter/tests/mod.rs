mod choice;
mod formats;
mod headers;
mod memory;
mod traffic;

use std::ffi::OsString;
use std::os::fd::AsFd;

use super::*;
use crate::Host;

const SECRET: u128 = 77;
const PATIENCE: Duration = Duration::from_secs(30);

/// Starting sets variables, which the choice of a provider reads, and which a child process is given.
static TURN: Mutex<()> = Mutex::new(());

thread_local!(static TROUBLES: std::cell::RefCell<Vec<(Trouble, String)>> = const { std::cell::RefCell::new(Vec::new()) });

fn wishes(reach: Reach) -> Wishes {
    Wishes { stacks: Vec::new(), reach, devices: Vec::new(), interfaces: Vec::new(), slot: 0, cpus: vec![0] }
}

/// A rank of two, which finds the other's address in `book`.
fn owner(
    stack: (Stack, OsString),
    rank: u32,
    secret: u128,
    patience: Duration,
    book: &Arc<Mutex<Vec<String>>>,
) -> Owner {
    let book = book.clone();
    Owner {
        me: Peer(rank),
        secret,
        job_size: 2,
        doorbell: Host::join(ferry_os::memory_file("test").unwrap().as_fd(), 0, &[0], 1).unwrap().doorbell(),
        wishes: Wishes { stacks: vec![stack], ..wishes(Reach::ThisHost) },
        patience,
        survives_deaths: false,
        address_of_rank: Box::new(move |rank| Ok(book.lock().unwrap()[rank].clone())),
        on_trouble: &|_, trouble, cause| TROUBLES.with_borrow_mut(|troubles| troubles.push((trouble, cause.into()))),
    }
}

/// Runs the test on each library that is installed. `FI_PROVIDER` and `UCX_TLS` narrow their choices.
fn on_each_stack(secrets: [u128; 2], patience: Duration, test: impl Fn(&mut [Adapter; 2])) {
    let _turn = TURN.lock();
    for (stack, file) in
        [(Stack::Libfabric, &ferry_settings::FABRIC_LIBRARY), (Stack::Ucx, &ferry_settings::UCX_LIBRARY)]
    {
        if let Err(cause) = foreign::load(&file.get()) {
            eprintln!("skipped: {stack}: {cause}");
            continue;
        }
        eprintln!("on {stack}");
        let book = Arc::default();
        let start =
            |rank: u32| Adapter::start(owner((stack, file.get()), rank, secrets[rank as usize], patience, &book));
        let mut pair = [0, 1].map(|rank| start(rank).unwrap());
        book.lock().unwrap().extend(pair.iter().map(Adapter::address));
        test(&mut pair);
        pair.iter().for_each(Adapter::close);
        assert_eq!(TROUBLES.take(), []);
    }
}

/// For two ranks that have met.
fn on_each_pair(test: impl Fn(&[Adapter; 2])) {
    on_each_stack([SECRET; 2], PATIENCE, |pair| {
        assert!(pair[0].serves(Peer(1)) && pair[1].serves(Peer(0)) && !pair[0].serves(Peer(2)));
        test(pair);
    });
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
