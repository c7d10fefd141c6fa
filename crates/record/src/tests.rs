use crate::*;

fn pair(events: u32) -> (Reader, Writer) {
    let reader = Reader::create(3, events).unwrap();
    let writer = Writer::open(&reader.address(), 1, 3).unwrap();
    (reader, writer)
}

fn message(number: u32, bytes: u64) -> Message {
    Message { peer: 2, number, bytes, communicator: u64::MAX - 7, is_collective: number % 2 == 1, tag: -5 }
}

#[test]
fn the_ring_keeps_the_latest_events_and_the_totals_keep_all() {
    let (reader, writer) = pair(3);
    writer.name_communicator(u64::MAX - 7, &[b'x'; 500]);
    (0..).zip([0, 1, 2, 3, 4, 5]).for_each(|(number, bytes)| writer.sent(message(number, bytes)));
    writer.matched(message(9, 1 << 50));
    let kept: Vec<_> = reader.events(1).unwrap().iter().map(|event| event.what).collect();
    let latest = [Happening::Sent(message(4, 4)), Happening::Sent(message(5, 5))];
    assert_eq!(kept, [&latest[..], &[Happening::Matched(message(9, 1 << 50))]].concat());

    let totals = reader.totals(1, now()).unwrap();
    assert_eq!(totals.overwritten, 4);
    assert_eq!(totals.sent_to[2], [Traffic { messages: 3, bytes: 6 }, Traffic { messages: 3, bytes: 9 }]);
    assert_eq!([&totals.sizes[0][..5], &totals.sizes[1][..5]], [[1, 0, 1, 1, 0], [0, 1, 0, 1, 1]]);
    assert_eq!((totals.communicators[0].name.len(), totals.communicators[0].sent.bytes), (128, 15));
    assert!(reader.events(0).unwrap().is_empty() && reader.totals(2, now()).unwrap().span.is_none());
}

#[test]
fn an_unfinished_call_lasts_to_the_end_and_nested_time_counts_once() {
    let (reader, writer) = pair(0);
    let _outer = writer.enter(7, "outer");
    drop(writer.enter(8, "inner"));
    let end = now() + 1000;
    let Totals { routines, unfinished, span, .. } = reader.totals(1, end).unwrap();
    assert_eq!((&*routines[&8].name, routines[&8].calls, routines[&8].nanoseconds), ("inner", 1, 0));
    let [Event { time, what, .. }] = unfinished[..] else { panic!("{unfinished:?}") };
    assert_eq!(what, Happening::Call { routine: 7, end });
    assert_eq!((routines[&7].nanoseconds, span.unwrap().end), (end - time, end));
}

#[test]
fn threads_lose_nothing() {
    let (reader, writer) = pair(4000);
    let work = || (0..1000).for_each(|_| drop(writer.enter(0, "call")));
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
    let totals = reader.totals(1, now()).unwrap();
    assert_eq!((totals.routines[&0].calls, totals.unfinished.len(), reader.events(1).unwrap().len()), (4000, 0, 4000));
}

#[test]
fn another_file_at_the_same_path_is_not_opened() {
    let (reader, _) = pair(0);
    assert!(Writer::open(&reader.address().replace("ferry-record-", "ferry-record-0"), 0, 3).is_err());
}

#[test]
fn an_exported_part_counts_once_it_is_whole_and_has_the_importers_times() {
    let ((there, writer), here) = (pair(300), Reader::create(3, 300).unwrap());
    (0..400).for_each(|_| drop(writer.enter(0, "call")));
    writer.sent(message(0, 9));
    let _open = writer.enter(7, "open");
    for piece in there.export(1, 1000u64.wrapping_neg()).unwrap() {
        assert!(!here.is_imported(1) && here.totals(1, now()).unwrap().span.is_none());
        here.import(1, &piece.unwrap()).unwrap();
    }
    assert!(here.is_imported(1) && !here.is_imported(0));
    let end = now();
    let (sent, arrived) = (there.totals(1, end).unwrap(), here.totals(1, end - 1000).unwrap());
    assert_eq!((arrived.routines[&0].calls, arrived.overwritten, &arrived.sent_to), (400, 101, &sent.sent_to));
    assert_eq!(arrived.routines[&7].nanoseconds, sent.routines[&7].nanoseconds);
    assert_eq!(arrived.span, sent.span.map(|span| span.start - 1000..end - 1000));
    let times = |reader: &Reader, shift| {
        let end = |what| if let Happening::Call { end, .. } = what { end + shift } else { 0 };
        reader.events(1).unwrap().iter().map(|event| (event.time + shift, end(event.what))).collect::<Vec<_>>()
    };
    assert_eq!(times(&here, 1000), times(&there, 0));
    assert!(here.import(1, &[255; 16]).is_err() && here.import(1, &[0; 7]).is_err());
}
