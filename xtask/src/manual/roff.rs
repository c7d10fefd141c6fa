//! Writes a page in the `man` macros. Whatever text it is given stays text.

use std::fmt::Write;

/// Of the source's lines.
const WIDTH: usize = 78;

#[derive(Default)]
pub struct Roff {
    text: String,
    /// A paragraph that follows a heading needs no macro.
    is_after_heading: bool,
    /// The names that are set in italics.
    pub parameters: Vec<String>,
}

impl Roff {
    pub fn new(title: &str, section: u8, date: &str) -> Roff {
        let (title, version) = (literal(&title.to_uppercase()), env!("CARGO_PKG_VERSION"));
        let text = format!(".TH {title} {section} {date} \"Ferry {version}\" \"Ferry Manual\"\n.nh\n.ad l\n");
        Roff { text, ..Roff::default() }
    }

    pub fn name(&mut self, names: &[&str], purpose: &str) {
        self.heading("NAME");
        self.fill(&format!("{} \\- {}", literal(&names.join(", ")), escaped(purpose)));
    }

    pub fn heading(&mut self, title: &str) {
        self.request(&format!(".SH \"{}\"", escaped(&title.to_uppercase())));
        self.is_after_heading = true;
    }

    pub fn subheading(&mut self, title: &str) {
        self.request(&format!(".SS \"{}\"", escaped(title)));
        self.is_after_heading = true;
    }

    pub fn paragraph(&mut self, text: &str) {
        self.space();
        self.fill(&self.marked(text));
    }

    pub fn item(&mut self, tag: &str, lines: &[String]) {
        self.request(".TP");
        self.line(&self.marked(tag));
        for (nth, line) in lines.iter().enumerate() {
            if nth > 0 {
                self.request(".br");
            }
            self.fill(&self.marked(line));
        }
    }

    pub fn bullet(&mut self, text: &str) {
        self.request(".IP \\(bu 2");
        self.fill(&self.marked(text));
    }

    pub fn code(&mut self, code: &str) {
        self.space();
        self.request(".nf");
        code.lines().for_each(|line| self.line(&literal(line)));
        self.request(".fi");
    }

    pub fn finish(self) -> String {
        self.text
    }

    fn space(&mut self) {
        if !std::mem::take(&mut self.is_after_heading) {
            self.request(".PP");
        }
    }

    fn request(&mut self, request: &str) {
        self.is_after_heading = false;
        let _ = writeln!(self.text, "{request}");
    }

    fn line(&mut self, line: &str) {
        self.request(&format!("{}{line}", if line.starts_with(['.', '\'']) { "\\&" } else { "" }));
    }

    fn fill(&mut self, text: &str) {
        // A line that ends with a full stop would get a wider space than the other sentences.
        let unstopped = |line: &str| format!("{line}{}", if line.ends_with(['.', '?']) { "\\&" } else { "" });
        wrapped(text.split_whitespace(), WIDTH - 2).iter().for_each(|line| self.line(&unstopped(line)));
    }

    /// Sets what is in backquotes, and MPI's names wherever they are, in their fonts.
    fn marked(&self, text: &str) -> String {
        let quoted = |text: &str| {
            let is_parameter = self.parameters.iter().any(|name| text.split('[').next() == Some(name));
            format!("\\f{}{}\\fR", if is_parameter { 'I' } else { 'B' }, literal(text))
        };
        let word = |word: &str| if is_mpi_name(word) { quoted(word) } else { escaped(word) };
        let piece = |(nth, text)| if nth % 2 == 1 { quoted(text) } else { words(text).map(word).collect() };
        text.split('`').enumerate().map(piece).collect()
    }
}

/// Identifiers, and the text between them.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    text.as_bytes().chunk_by(move |a, b| is_in_word(a) == is_in_word(b)).flat_map(str::from_utf8)
}

pub fn is_mpi_name(word: &str) -> bool {
    word.starts_with("MPI_") || word.starts_with("MPIX_")
}

/// Lines of at most `width` bytes, except for a longer piece.
pub fn wrapped(pieces: impl IntoIterator<Item = impl AsRef<str>>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces {
        match (lines.last_mut(), piece.as_ref()) {
            (Some(line), piece) if line.len() + 1 + piece.len() <= width => *line += &format!(" {piece}"),
            (_, piece) => lines.push(piece.into()),
        }
    }
    lines
}

fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' => "\\e".into(),
        '"' => "\\(dq".into(),
        '`' => "\\(ga".into(),
        '~' => "\\(ti".into(),
        '^' => "\\(ha".into(),
        '\n' => " ".into(),
        _ if letter.is_ascii() => letter.to_string(),
        _ => format!("\\[u{:04X}]", u32::from(letter)),
    };
    text.chars().map(escape).collect()
}

/// For what a reader may paste into a shell or a program.
fn literal(text: &str) -> String {
    escaped(text).replace('-', "\\-").replace('\'', "\\(aq")
}
