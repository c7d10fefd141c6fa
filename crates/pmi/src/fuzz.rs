//! Whatever a launcher or a rank sends, the parsers give a value or an error.

use crate::Layout;
use crate::environment::Greeting;
use crate::pmi2::Reply;
use crate::spawn::Request;
use crate::wire::Message;

const SAMPLES: [&[u8]; 5] = [
    b"cmd=get_result rc=0 value=a,b\n",
    b"48    cmd=kvs-get-response;rc=0;found=TRUE;value=a;;b;",
    b"(vector,(0,2,3),(2,1,1),(0,3,1))",
    b"1,2,3,4,5,6,7,8,9,true,false,2",
    b"\0\x04port\0\x01/\x01\0\x01A\0\x01B\x01\x02\x01\0\x07program\0\x04a/1,\0\x01\x04\x01",
];
const PIECES: [&[u8]; 12] =
    [b"0", b"-1", b"2147483647", b"18446744073709551615", b";", b"=", b",", b"),(", b" ", b"\0", b"\xff", b"\xc3\xa9"];

#[test]
fn the_samples_are_valid() {
    assert_eq!(Reply::read(SAMPLES[1]).unwrap().field("value").as_deref(), Some("a;b"));
    assert_eq!(Layout::parse(str::from_utf8(SAMPLES[2]).unwrap(), 12).unwrap().ranks_on(0), [0, 1, 2, 7, 10, 11]);
    assert!(
        Greeting::parse(str::from_utf8(SAMPLES[3]).unwrap()).is_some() && Request::from_bytes(SAMPLES[4]).is_some()
    );
}

#[test]
fn damaged_messages_do_no_harm() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..30_000 {
        let mut bytes = SAMPLES[random.usize(..SAMPLES.len())].to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=bytes.len());
            let end = bytes.len().min(start + random.usize(..3));
            bytes.splice(start..end, PIECES[random.usize(..PIECES.len())].iter().copied());
        }
        let text = String::from_utf8_lossy(&bytes);
        assert!(Message::new(&text).field("value").is_none_or(|value| !value.contains(' ')));
        let _ = (Message::new(&text).number::<usize>("rc"), Greeting::parse(&text), Request::from_bytes(&bytes));
        let _ = Reply::read(&bytes[..]).map(|reply| reply.field("value"));
        if let Some(layout) = Layout::parse(&text, 12) {
            assert!((0..12).all(|rank| layout.ranks_on(layout.host_of(rank)).contains(&rank)), "{text}");
        }
    }
}
