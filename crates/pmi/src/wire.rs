//! The PMI-1 wire format: one message a line, made of `key=value` words, with the command under `cmd`.

use std::str::FromStr;

/// The longest name of a key-value space, key and value, each counting a C string's terminator.
pub const KVSNAME_MAX: usize = 256;
pub const KEY_MAX: usize = 64;
pub const VALUE_MAX: usize = 1024;
/// No valid message is longer.
pub const LINE_MAX: usize = 4096;

/// The key under which a launcher says which ranks share a host.
pub const PROCESS_MAPPING: &str = "PMI_process_mapping";

/// One line of the protocol.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a>(&'a str);

impl<'a> Message<'a> {
    pub fn new(line: &'a str) -> Self {
        Self(line)
    }

    pub fn command(self) -> Option<&'a str> {
        self.field("cmd")
    }

    pub fn field(self, key: &str) -> Option<&'a str> {
        self.0.split_ascii_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn number<T: FromStr>(self, key: &str) -> Option<T> {
        self.field(key)?.parse().ok()
    }

    /// Whether this reply reports success. Launchers leave `rc` out of replies that cannot fail.
    pub fn succeeded(self) -> bool {
        self.field("rc").is_none_or(|code| code == "0")
    }
}

/// Whether every launcher can carry `text` as a key or value, in a field of `max` bytes.
pub fn fits(text: &str, max: usize) -> bool {
    text.len() < max && text.chars().all(is_plain)
}

/// `text` without what a launcher cannot carry.
pub fn plain(text: &str) -> String {
    text.replace(|character| !is_plain(character), "_")
}

fn is_plain(character: char) -> bool {
    character.is_ascii_graphic() && !"=;".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_by_their_whole_key() {
        let message = Message::new("cmd=put  keys=no key=a value=b=c empty= stray\n");
        assert_eq!(message.command(), Some("put"));
        assert_eq!(message.field("key"), Some("a"));
        assert_eq!(message.field("value"), Some("b=c"));
        assert_eq!(message.field("empty"), Some(""));
        assert_eq!(message.field("stray"), None);
        assert_eq!(Message::new("").command(), None);
    }

    #[test]
    fn numbers_and_return_codes() {
        assert_eq!(Message::new("size=-1").number::<i32>("size"), Some(-1));
        assert_eq!(Message::new("size=-1").number::<usize>("size"), None);
        assert!(Message::new("cmd=barrier_out").succeeded());
        assert!(Message::new("cmd=put_result rc=0").succeeded());
        assert!(!Message::new("cmd=get_result rc=-1").succeeded());
    }

    #[test]
    fn text_that_would_break_a_line_does_not_fit() {
        assert!(fits("abc", 4));
        for text in ["abcd", "a b", "a\n", "a=b", "\0"] {
            assert!(!fits(text, 4), "{text:?}");
        }
    }
}
