//! The pages of the routines: each joins its entries in `api/manual` with its rows in the API table.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use ferry_table::fortran::Fortran;
use ferry_table::{Api, Form, Parameter, Routine};

use super::entry::{Entry, Field, Head, Line, prefixed};
use super::roff::{Roff, is_mpi_name, words};
use super::{Page, synopsis, traits};

pub struct Sources<'a> {
    pub api: &'a Api,
    pub fortran: &'a Fortran<'a>,
    pub entries: &'a [Entry],
    /// The template of `mpi.h`.
    pub header: &'a str,
    pub date: &'a str,
}

/// A page's routines, and what is said of them: the most particular entry first, each with what its `{}` stands for.
struct Draft<'a> {
    routines: Vec<&'a Routine>,
    entries: Vec<(&'a Entry, String)>,
}

/// The entries, and the keys of their parameters, that some page has shown.
type Used<'a> = BTreeSet<(*const Entry, &'a str)>;

/// A tag, and the lines under it.
type Item = (String, Vec<String>);

impl<'a> Sources<'a> {
    /// Fails unless every routine and parameter has text, and all text is used.
    pub fn pages(&self) -> Result<Vec<Page>> {
        let (all, mut pages, mut used) = (self.routines(), Vec::new(), Used::new());
        for entry in self.entries {
            let Head::Page { routines, purpose } = &entry.head else { continue };
            let page = self.draft(entry, routines, &all).and_then(|draft| self.page(&draft, purpose, &mut used));
            pages.push(page.with_context(|| format!("api/manual/{}: {}", entry.file, routines[0]))?);
        }
        for name in all.iter().map(|routine| &routine.name) {
            let count = pages.iter().filter(|page| page.names.contains(name)).count();
            ensure!(count == 1, "{name} needs one entry in api/manual, and has {count}");
        }
        let known = self.names(&all);
        let problem = |entry: &Entry| {
            Some(format!("api/manual/{}: {:?}: {}", entry.file, entry.head, check(entry, &used, &known).err()?))
        };
        let problems: Vec<_> = self.entries.iter().filter_map(problem).collect();
        ensure!(problems.is_empty(), problems.join("\n"));
        Ok(pages)
    }

    /// Those of C, then those that only Fortran has.
    fn routines(&self) -> Vec<&'a Routine> {
        let mut all: Vec<_> = self.api.routines.iter().collect();
        for Routine { name, .. } in self.fortran.procedures.iter().map(|one| one.routine) {
            let own = self.api.for_fortran.iter().find(|routine| &routine.name == name);
            all.extend(own.filter(|_| all.iter().all(|routine| &routine.name != name)));
        }
        all
    }

    /// What the text may speak of.
    fn names(&self, all: &[&'a Routine]) -> BTreeSet<&'a str> {
        let constants = self.api.constants.iter().map(|constant| constant.name.as_str());
        let declarations =
            self.fortran.procedures.iter().flat_map(|one| &one.arguments).flat_map(|one| &one.declaration);
        let routines = all.iter().map(|routine| routine.name.as_str());
        routines.chain(constants).chain(words(self.header)).chain(declarations.flat_map(|text| words(text))).collect()
    }

    fn draft(&self, own: &'a Entry, names: &[String], all: &[&'a Routine]) -> Result<Draft<'a>> {
        let routines = names.iter().map(|name| family(name, all)).collect::<Result<Vec<_>>>()?.concat();
        let chapter = self.entries.iter().filter(|entry| entry.head == Head::Chapter && entry.file == own.file);
        let mut chosen = Vec::new();
        [own].into_iter().chain(chapter).try_for_each(|entry| self.add_with_blocks(entry, &mut chosen))?;

        let left_out: Vec<_> = chosen.iter().flat_map(|entry| entry.listed(Field::Without)).collect();
        let mut traits = traits::of(&routines);
        traits.retain(|(name, _)| !left_out.iter().any(|start| name.starts_with(start)));
        let mut entries: Vec<_> = chosen.into_iter().map(|entry| (entry, String::new())).collect();
        for entry in self.entries {
            let Head::When(wanted) = &entry.head else { continue };
            let having: Vec<_> = traits.iter().filter(|(name, _)| wanted.contains(name)).map(|(_, of)| &**of).collect();
            entries.extend((!having.is_empty()).then(|| (entry, traits::subjects(&having, &routines))));
        }
        Ok(Draft { routines, entries })
    }

    fn add_with_blocks(&self, entry: &'a Entry, chosen: &mut Vec<&'a Entry>) -> Result<()> {
        if chosen.iter().any(|other| std::ptr::eq(*other, entry)) {
            return Ok(());
        }
        chosen.push(entry);
        entry.listed(Field::Use).try_for_each(|name| {
            let block = self.entries.iter().find(|entry| matches!(&entry.head, Head::Block(own) if own == name));
            self.add_with_blocks(block.with_context(|| format!("there is no block {name}"))?, chosen)
        })
    }

    fn page(&self, draft: &Draft<'a>, purpose: &str, used: &mut Used<'a>) -> Result<Page> {
        let names: Vec<_> = draft.routines.iter().map(|routine| routine.name.as_str()).collect();
        let in_c = synopsis::c(&draft.routines, self.header);
        let in_fortran = [synopsis::modern, synopsis::classic].map(|style| style(&draft.routines, self.fortran));
        ensure!(draft.entries[0].0.lines_of(Field::Description).count() > 0, "it has no description");
        used.extend(draft.entries.iter().map(|(entry, _)| (std::ptr::from_ref(*entry), "")));

        let mut roff = Roff::new(names[0], 3, self.date);
        roff.parameters = draft.parameters().iter().map(|parameter| parameter.name.clone()).collect();
        roff.name(&names, purpose);
        code(&mut roff, "Synopsis", if in_c.is_some() { std::slice::from_ref(&in_c) } else { &in_fortran });
        section(&mut roff, "Description", &draft.texts(Field::Description), &[]);
        section(&mut roff, "Parameters", &[], &draft.described_parameters(used)?);
        section(&mut roff, "Hints", &draft.texts(Field::Hints), &draft.hints());
        section(&mut roff, "Errors", &[draft.sentences(Field::Errors)], &self.errors(draft)?);
        section(&mut roff, "Thread and signal safety", &[draft.sentences(Field::Safety)], &[]);
        code(&mut roff, "Fortran synopsis", if in_c.is_some() { &in_fortran } else { &[] });
        section(&mut roff, "See also", &[draft.references(&names)], &[]);
        let mut all: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        all.extend(names.iter().map(|name| format!("P{name}")));
        Ok(Page { names: all, section: 3, purpose: purpose.into(), text: roff.finish() })
    }

    /// Each class with its causes, the extensions' last.
    fn errors(&self, draft: &Draft) -> Result<Vec<Item>> {
        let mut causes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (line, text) in draft.general_first(Field::Error) {
            for class in &line.keys {
                let is_it = |name: &&String| name.split_once("_ERR_").is_some_and(|(_, rest)| rest == class);
                let name = self.api.constants.iter().map(|constant| &constant.name).find(is_it);
                let name = name.with_context(|| format!("there is no class {class}"))?;
                causes.entry((name.starts_with("MPIX_"), name)).or_default().push(text.clone());
            }
        }
        Ok(causes.into_iter().map(|((_, name), causes)| (name.clone(), causes)).collect())
    }
}

impl<'a> Draft<'a> {
    fn lines(&self, field: Field) -> impl Iterator<Item = (&Line, String)> {
        self.entries.iter().flat_map(move |(entry, subjects)| filled(entry, subjects, field))
    }

    fn texts(&self, field: Field) -> Vec<String> {
        self.lines(field).map(|(_, text)| text).collect()
    }

    /// What holds for many pages comes first.
    fn general_first(&self, field: Field) -> Vec<(&Line, String)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|(entry, _)| !matches!(entry.head, Head::When(_)));
        entries.into_iter().flat_map(|(entry, subjects)| filled(entry, subjects, field)).collect()
    }

    fn sentences(&self, field: Field) -> String {
        self.general_first(field).into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(" ")
    }

    fn hints(&self) -> Vec<Item> {
        self.lines(Field::Hint).map(|(line, text)| (format!("`{}`", line.keys.join("`, `")), vec![text])).collect()
    }

    fn parameters(&self) -> Vec<&'a Parameter> {
        let mut seen = BTreeSet::new();
        let all = self.routines.iter().flat_map(|routine| &routine.parameters);
        all.filter(|parameter| seen.insert((&parameter.name, traits::direction(parameter)))).collect()
    }

    fn described_parameters(&self, used: &mut Used<'a>) -> Result<Vec<Item>> {
        let describe = |parameter: &'a Parameter| {
            let (name, direction) = (&parameter.name, traits::direction(parameter));
            let wanted = [format!("{direction}:{name}"), name.clone()];
            let found = self.entries.iter().find_map(|(entry, _)| {
                let keys =
                    || entry.lines_of(Field::Parameter).flat_map(|line| line.keys.iter().map(move |key| (key, line)));
                wanted.iter().find_map(|wanted| keys().find(|(key, _)| *key == wanted)).map(|found| (*entry, found))
            });
            let (entry, (key, line)) = found.with_context(|| format!("the parameter {name} has no text"))?;
            used.insert((std::ptr::from_ref(entry), key));
            Ok((format!("`{name}` ({direction})"), vec![line.text.clone()]))
        };
        self.parameters().into_iter().map(describe).collect()
    }

    fn references(&self, own: &[&str]) -> String {
        let mut seen = BTreeSet::new();
        let listed = self.entries.iter().flat_map(|(entry, _)| entry.listed(Field::See)).map(reference);
        let others = listed.filter(|(name, _)| !own.contains(&&**name) && seen.insert(name.clone()));
        others.map(|(name, section)| format!("`{name}`({section}")).collect::<Vec<_>>().join(", ")
    }
}

fn filled<'a>(entry: &'a Entry, subjects: &str, field: Field) -> impl Iterator<Item = (&'a Line, String)> {
    entry.lines_of(field).map(move |line| (line, line.text.replace("{}", subjects)))
}

/// The name of a page, and its section with the closing bracket. A bare name is a routine's.
fn reference(word: &str) -> (String, &str) {
    word.split_once('(').map_or_else(|| (prefixed(word), "3)"), |(name, section)| (name.into(), section))
}

/// A routine and the forms that its row generates, which follow it in the table.
fn family<'a>(name: &str, all: &[&'a Routine]) -> Result<Vec<&'a Routine>> {
    let at = all.iter().position(|routine| routine.name == name).with_context(|| format!("{name} is no routine"))?;
    let is_form = |routine: &&&Routine| routine.is_large || routine.form.is_some_and(|form| form != Form::Blocking);
    Ok([all[at]].into_iter().chain(all[at + 1..].iter().take_while(is_form).copied()).collect())
}

fn check(entry: &Entry, used: &Used, known: &BTreeSet<&str>) -> Result<()> {
    let is_used = |key| used.contains(&(std::ptr::from_ref(entry), key));
    ensure!(is_used(""), "no page uses it");
    if let Some(key) = entry.lines_of(Field::Parameter).flat_map(|line| &line.keys).find(|key| !is_used(key)) {
        bail!("no routine shows its text for the parameter {key}");
    }
    let mentioned = entry.lines.iter().flat_map(|line| words(&line.text)).map(String::from);
    let names = mentioned.chain(entry.listed(Field::See).map(|word| reference(word).0));
    let unknown: Vec<_> = names.filter(|name| is_mpi_name(name) && !known.contains(&**name)).collect();
    ensure!(unknown.is_empty(), "there is no {}", unknown.join(" and no "));
    Ok(())
}

fn section(roff: &mut Roff, title: &str, paragraphs: &[String], items: &[Item]) {
    let paragraphs: Vec<_> = paragraphs.iter().filter(|text| !text.is_empty()).collect();
    if !paragraphs.is_empty() || !items.is_empty() {
        roff.heading(title);
    }
    paragraphs.into_iter().for_each(|text| roff.paragraph(text));
    items.iter().for_each(|(tag, lines)| roff.item(tag, lines));
}

fn code(roff: &mut Roff, title: &str, listings: &[Option<String>]) {
    if listings.iter().any(Option::is_some) {
        roff.heading(title);
    }
    listings.iter().flatten().for_each(|listing| roff.code(listing));
}
