//! Reads what a command prints for `--help`, the one list from which its page and its completions are made.

use anyhow::Result;
use xshell::Shell;

pub struct Help {
    pub usage: String,
    pub items: Vec<Item>,
}

/// An option or a subcommand.
pub struct Item {
    /// The title of the list that it is in.
    pub group: String,
    pub names: Vec<String>,
    pub operands: Vec<String>,
    pub text: String,
}

impl Help {
    /// An item is indented by two spaces, and its text follows after two more or on lines that are indented further.
    pub fn read(sh: &Shell, file: &str) -> Result<Help> {
        let text = sh.read_file(crate::root().join(file))?;
        let usage = text.lines().next().unwrap_or_default().trim_start_matches("Usage: ").into();
        let (mut group, mut items) = ("", Vec::new());
        for line in text.replace("\n   ", "  ").lines() {
            match line.strip_prefix("  ") {
                Some(row) => items.push(Item::parse(group, row)),
                None => group = line.strip_suffix(':').unwrap_or_default(),
            }
        }
        Ok(Help { usage, items })
    }
}

impl Item {
    fn parse(group: &str, row: &str) -> Item {
        let (form, text) = row.split_once("  ").unwrap_or((row, ""));
        let mut names: Vec<_> = form.split(", ").collect();
        let mut operands = names.pop().unwrap_or_default().split(' ');
        names.extend(operands.next());
        Item {
            group: group.into(),
            names: names.into_iter().map(String::from).collect(),
            operands: operands.map(String::from).collect(),
            text: text.split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }

    /// The words that an operand can be: itself, as in `ssh|slurm`, or a text such as `a, b or c (remark)`.
    pub fn choices<'a>(&'a self, operand: &'a str) -> Vec<&'a str> {
        if operand.starts_with(char::is_lowercase) {
            return operand.split('|').collect();
        }
        let list = if self.text.starts_with(char::is_lowercase) { &self.text } else { "" };
        let outside_brackets = list.split(['(', ')']).step_by(2);
        outside_brackets.flat_map(|part| part.split([' ', ','])).filter(|word| !["", "or"].contains(word)).collect()
    }
}
