//! The pages in `api/manual/pages`, written in the Markdown of `docs/`. A line that starts with `@` stands for text that
//! lives elsewhere.

use std::path::Path;

use anyhow::{Context, Result, bail};
use xshell::Shell;

use super::Page;
use super::help::Help;
use super::roff::Roff;
use crate::root;

/// The file is `NAME.SECTION.md`, and starts with `# NAMES: PURPOSE`.
pub fn page(sh: &Shell, path: &Path, routines: &[Page], date: &str) -> Result<Page> {
    let text = sh.read_file(path)?;
    let (title, body) = text.strip_prefix("# ").and_then(|text| text.split_once('\n')).context("expected a title")?;
    let (names, purpose) = title.split_once(": ").context("expected # NAMES: PURPOSE")?;
    let names: Vec<_> = names.split(", ").collect();
    let section = path.with_extension("").extension().unwrap_or_default().to_string_lossy().parse()?;
    let mut writer = Writer { sh, routines, roff: Roff::new(names[0], section, date) };
    writer.roff.name(&names, purpose);
    writer.markdown(body)?;
    let names = names.into_iter().map(String::from).collect();
    Ok(Page { names, section, purpose: purpose.into(), text: writer.roff.finish() })
}

struct Writer<'a> {
    sh: &'a Shell,
    routines: &'a [Page],
    roff: Roff,
}

impl Writer<'_> {
    fn markdown(&mut self, text: &str) -> Result<()> {
        for (nth, part) in text.split("```").enumerate() {
            if nth % 2 == 1 {
                self.roff.code(part.split_once('\n').unwrap_or_default().1);
                continue;
            }
            part.split("\n\n").map(str::trim).filter(|block| !block.is_empty()).try_for_each(|one| self.block(one))?;
        }
        Ok(())
    }

    fn block(&mut self, block: &str) -> Result<()> {
        let block = plain(block);
        match block.split_once(' ').unwrap_or((&block, "")) {
            ("##", title) => self.roff.heading(title),
            ("###", title) => self.roff.subheading(&title.replace('`', "")),
            ("-", items) => items.split("\n- ").for_each(|item| self.roff.bullet(item)),
            ("|", _) => self.table(&block),
            ("@section", place) => self.section(place)?,
            ("@usage", file) => self.roff.paragraph(&Help::read(self.sh, file)?.usage),
            ("@items", file) => self.items(&Help::read(self.sh, file)?),
            ("@settings", _) => self.settings(),
            ("@routines", _) => self.index(),
            (word, _) if word.starts_with('@') => bail!("there is no {word}"),
            _ => self.roff.paragraph(&block),
        }
        Ok(())
    }

    /// A terminal is narrow, so a row becomes an item. Where there are several cells, each follows its column's name.
    fn table(&mut self, table: &str) {
        let cells = |row: &str| -> Vec<String> {
            row.replace("\\|", "\0").trim_matches('|').split('|').map(|cell| cell.trim().replace('\0', "|")).collect()
        };
        let rows: Vec<_> = table.lines().map(cells).collect();
        for row in rows.iter().skip(2) {
            let sentence = |(name, cell): (&String, &String)| match cell.trim_end_matches('.') {
                cell if row.len() == 2 => format!("{cell}."),
                cell => format!("{name}: {cell}."),
            };
            let filled = rows[0].iter().zip(row).skip(1).filter(|(_, cell)| !cell.is_empty());
            self.roff.item(&row[0], &filled.map(sentence).collect::<Vec<_>>());
        }
    }

    /// `FILE HEADING`: what follows that heading, up to the next of its level.
    fn section(&mut self, place: &str) -> Result<()> {
        let (file, heading) = place.split_once(' ').context("expected @section FILE HEADING")?;
        let text = self.sh.read_file(root().join(file))?;
        let (_, rest) = text.split_once(&format!("\n## {heading}\n")).with_context(|| format!("no section {place}"))?;
        self.markdown(rest.split("\n## ").next().unwrap_or_default())
    }

    fn items(&mut self, help: &Help) {
        for group in help.items.chunk_by(|one, next| one.group == next.group) {
            if !group[0].group.is_empty() {
                self.roff.subheading(&group[0].group);
            }
            for item in group {
                let tag = format!("`{}` {}", item.names.join("`, `"), item.operands.join(" "));
                self.roff.item(tag.trim_end(), &[format!("{}.", item.text)]);
            }
        }
    }

    fn settings(&mut self) {
        for row in ferry_settings::ALL {
            let default =
                if row.default.is_empty() { String::new() } else { format!(", by default `{}`", row.default) };
            let text = format!("{} It takes {}{default}.", row.description, row.kind.describe());
            self.roff.item(&format!("`{}`", row.name), &[text]);
        }
    }

    fn index(&mut self) {
        let mut pages: Vec<_> = self.routines.iter().collect();
        pages.sort_by_key(|page| page.names[0].to_lowercase());
        pages
            .iter()
            .for_each(|page| self.roff.item(&format!("{}(3)", page.names[0]), std::slice::from_ref(&page.purpose)));
    }
}

/// Without the targets of links.
fn plain(text: &str) -> String {
    let Some((before, after)) = text.split_once("](") else { return text.into() };
    let ((before, label), (_, after)) =
        (before.rsplit_once('[').unwrap_or_default(), after.split_once(')').unwrap_or_default());
    format!("{before}{label}{}", plain(after))
}
