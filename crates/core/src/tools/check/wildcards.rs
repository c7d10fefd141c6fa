//! Receives from any source that could have matched another sender's message.

use ferry_engine::Envelope;
use smallvec::{SmallVec, smallvec};

use super::State;
use super::messages::{Note, Posted};
use super::report::Site;

/// How many of the latest are compared with each message.
const REMEMBERED: usize = 32;

pub(super) struct Wildcard {
    pattern: Envelope,
    site: Site,
    posting: u64,
    message: Envelope,
    sender: Site,
    /// The sender's tick, if its send could not end before the match.
    sent_synchronously: Option<u64>,
    /// A tick by which it had matched.
    matched: u64,
    /// The sources of the messages that it has been compared with. Their later ones cannot overtake those.
    sources: SmallVec<[i32; 6]>,
}

impl State {
    pub(super) fn look_for_wildcard_race(&mut self, posted: &Posted, message: Envelope, note: &Note) {
        let (pattern, site) = posted.chosen_by;
        for earlier in &mut self.messages.wildcards {
            if earlier.posting > posted.posting
                || !earlier.pattern.accepts(&message)
                || earlier.sources.contains(&message.source)
            {
                continue;
            }
            earlier.sources.push(message.source);
            let is_ordered = note.clock.of(site.rank) >= earlier.matched
                || earlier.sent_synchronously.is_some_and(|tick| note.clock.of(earlier.sender.rank) > tick);
            // Receives that accept each other's messages are how programs ask for any order.
            let could_swap = pattern.accepts(&earlier.message);
            if !is_ordered && (!could_swap || ferry_settings::CHECK_STRICT.get()) {
                let parties = [
                    (earlier.site, "takes any source in"),
                    (earlier.sender, "sent what it got in"),
                    (note.site, "sent what it could have got in"),
                    (posted.site, "receives that in"),
                ];
                let advice = "name the source, use another tag or communicator, or put a barrier before the later send";
                let headline = "a receive from any source could have matched another rank's message";
                self.reports.warning(headline, &parties, advice);
            }
        }
        if pattern.source == Envelope::ANY {
            self.messages.wildcards.truncate(REMEMBERED - 1);
            self.messages.wildcards.push_front(Wildcard {
                pattern,
                site,
                posting: posted.posting,
                message,
                sender: note.site,
                sent_synchronously: note.is_synchronous.then(|| note.clock.of(note.site.rank)),
                matched: self.clock.of(site.rank),
                sources: smallvec![message.source],
            });
        }
    }
}
