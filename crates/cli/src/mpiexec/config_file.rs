//! `-configfile`: the parts of a command line, one a line instead of between colons.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;

use crate::failure::{Context, Result};

/// The file's words, with a colon after each line.
pub fn read(path: &OsStr) -> Result<Vec<OsString>> {
    let text = std::fs::read(path).context(format_args!("cannot read {}", path.display()))?;
    words(&text).context(path.display())
}

fn words(text: &[u8]) -> std::result::Result<Vec<OsString>, String> {
    let (mut words, text) = (Vec::new(), text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
    let lines = text.split(|&byte| byte == b'\n').flat_map(|line| line.trim_ascii().split(|&byte| byte == b'\r'));
    for (number, line) in (1..).zip(lines.map(<[u8]>::trim_ascii)) {
        let continued = line.strip_suffix(b"\\").filter(|_| !line.starts_with(b"#"));
        let split =
            shlex::bytes::split(continued.unwrap_or(line)).ok_or(format!("line {number} has an unclosed quote"))?;
        let ends_part = continued.is_none() && !split.is_empty();
        words.extend(split.into_iter().map(OsString::from_vec).chain(ends_part.then(|| ":".into())));
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_quotes_and_continued_lines() {
        let text = b"# two programs\n-n 2 \\\n  a 'b c' # first\r\n\nd\n";
        assert_eq!(words(text).unwrap(), ["-n", "2", "a", "b c", ":", "d", ":"]);
        assert_eq!(words("\u{feff}# one\ra\rb".as_bytes()).unwrap(), ["a", ":", "b", ":"]);
        assert!(words(b"a\n'b").unwrap_err().contains("line 2"));
    }
}
