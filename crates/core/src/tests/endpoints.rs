use super::*;

#[test]
fn a_program_without_threads_has_one_endpoint() {
    let world = job::<2>(false);
    assert!((0..8).all(|_| duplicates(&world)[0].endpoint().number == 0));
    assert_eq!(world[0].runtime.progress.endpoints_in_use().iter().count(), 1);
}

#[test]
fn consecutive_duplicates_get_different_endpoints_on_which_all_members_agree() {
    let world = job::<2>(true);
    let mut numbers = Vec::from_iter((0..8).map(|_| duplicates(&world).map(|comm| comm.endpoint().number)));
    assert!(numbers.iter().all(|[first, second]| first == second));
    numbers.sort_unstable();
    numbers.dedup();
    assert_eq!(numbers.len(), 8);
}

#[test]
fn a_held_endpoint_holds_up_no_other() {
    let world = job::<2>(true);
    let (busy, free, mut inbox) = (duplicates(&world), duplicates(&world), [0]);
    let _held = busy.each_ref().map(|comm| comm.endpoint().lock());
    let exchange = || {
        let _sent = send(&free[0], 1, 0, &[4]);
        finish(&free, receive(&free[1], Rank::Any, Tag::Any, &mut inbox))
    };
    std::thread::scope(|scope| scope.spawn(exchange).join()).unwrap();
    assert_eq!(inbox, [4]);
}

#[test]
fn progress_on_one_endpoint_moves_the_others_along() {
    let world = job::<2>(true);
    let (other, mut inbox) = (duplicates(&world), [0]);
    let received = receive(&other[1], Rank::Any, Tag::Any, &mut inbox);
    assert_ne!(other[1].endpoint().number, world[1].endpoint().number);
    finish(&world, send_borrowed(&other[0], 1, Manner::Synchronous, &[6]));
    finish(&[], received);
    assert_eq!(inbox, [6]);
}

#[test]
fn tags_are_dealt_to_different_endpoints() {
    let dealt = duplicates(&job::<2>(true));
    dealt.iter().for_each(|comm| comm.deal_by_tag());
    let numbers = |comm: &Comm| [0, 1, 2].map(|tag| comm.endpoint_for(tag).number);
    let [first, second, third] = numbers(&dealt[0]);
    assert!(first != second && second != third && first != third);
    assert_eq!(numbers(&dealt[1]), [first, second, third]);
}
