//! `api/routines/*.txt`. `docs/contributing.md` describes the rows.

use anyhow::{Context, Result, bail};

use crate::{Kind, Passing, Shape};

#[derive(Clone, Debug)]
pub struct Routine {
    /// The C name, such as `MPI_Isend_c`.
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// `None` where it returns an error code.
    pub returns: Option<Kind>,
    pub chapter: String,
    /// The function in the chapter's module that all forms call.
    pub body: String,
    /// `Some` if the body serves several forms. The last parameters are then the form's own.
    pub form: Option<Form>,
    pub is_large: bool,
    /// The body takes `is_large` as its last argument.
    pub told_if_large: bool,
    /// May be called while MPI is not running.
    pub anytime: bool,
    /// The kind whose null handle gets its errors, whatever its parameters.
    pub raises: Option<String>,
    pub variadic: bool,
    /// The ABIs that have it, if not all do.
    pub only: Option<Vec<String>>,
    /// The other ABIs export it too, undeclared.
    pub removed: bool,
    /// The other ABIs export it too, for configure scripts that look for its symbol without `mpi.h`.
    pub probed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent { hinted: bool },
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    /// The kind's shape in this form of the routine.
    pub shape: Shape,
    pub direction: Direction,
    pub is_array: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

impl Form {
    pub fn parameters(self) -> &'static [&'static str] {
        match self {
            Form::Blocking => &[],
            Form::Nonblocking | Form::Persistent { hinted: false } => &["request: out request"],
            Form::Persistent { hinted: true } => &["info", "request: out request"],
        }
    }
}

impl Routine {
    pub(crate) fn parse(row: &str, chapter: &str, kinds: &[Kind]) -> Result<Vec<Routine>> {
        let (row, body) = row.split_once(" = ").map_or((row, None), |(row, body)| (row, Some(body.trim())));
        let (name, rest) = row.split_once('(').context("expected (")?;
        let (list, flags) = rest.split_once(')').context("expected )")?;
        let (prefix, stem) = name.strip_prefix("MPIX_").map_or(("MPI_", name), |stem| ("MPIX_", stem));
        let words = || list.split(',').map(str::trim).filter(|word| !word.is_empty());
        let mut routine = Routine {
            name: format!("{prefix}{stem}"),
            parameters: words()
                .filter(|&word| word != "...")
                .map(|word| Parameter::parse(word, kinds))
                .collect::<Result<_>>()?,
            returns: None,
            chapter: chapter.into(),
            body: body.map_or_else(|| stem.to_lowercase(), String::from),
            form: None,
            is_large: stem.ends_with("_c"),
            told_if_large: false,
            anytime: false,
            raises: None,
            variadic: words().any(|word| word == "..."),
            only: None,
            removed: false,
            probed: false,
        };
        let persistent = routine.apply_flags(flags, kinds)?;
        let mut forms = vec![routine.clone()];
        if let Some(persistent) = persistent {
            forms = vec![
                routine.in_form(Form::Blocking, routine.name.clone(), kinds)?,
                routine.in_form(Form::Nonblocking, format!("{prefix}I{}", stem.to_lowercase()), kinds)?,
                routine.in_form(persistent, format!("{}_init", routine.name), kinds)?,
            ];
        }
        Ok(forms.into_iter().flat_map(|form| [form.enlarged(), Some(form)].into_iter().rev().flatten()).collect())
    }

    /// Returns the persistent form, if the routine has forms.
    fn apply_flags(&mut self, flags: &str, kinds: &[Kind]) -> Result<Option<Form>> {
        let (mut words, mut persistent) = (flags.split_whitespace(), None);
        while let Some(word) = words.next() {
            match word.split_once('=').unwrap_or((word, "")) {
                ("->", "") => self.returns = Some(find(kinds, words.next().unwrap_or_default())?),
                ("told_if_large", "") => self.told_if_large = true,
                ("anytime", "") => self.anytime = true,
                ("forms", style @ ("" | "unhinted")) => {
                    persistent = Some(Form::Persistent { hinted: style.is_empty() })
                }
                ("raises", kind) => self.raises = Some(find(kinds, kind)?.name),
                ("removed", "") => self.removed = true,
                ("probed", "") => self.probed = true,
                ("only", abis) => self.only = Some(abis.split(',').map(String::from).collect()),
                _ => bail!("unknown flag {word}"),
            }
        }
        Ok(persistent)
    }

    fn in_form(&self, form: Form, name: String, kinds: &[Kind]) -> Result<Routine> {
        let mut routine = Routine { name, form: Some(form), ..self.clone() };
        for parameter in form.parameters() {
            routine.parameters.push(Parameter::parse(parameter, kinds)?);
        }
        Ok(routine)
    }

    fn enlarged(&self) -> Option<Routine> {
        self.parameters.iter().find_map(|parameter| parameter.kind.large.as_ref())?;
        let mut routine = Routine { name: format!("{}_c", self.name), is_large: true, ..self.clone() };
        for Parameter { kind, shape, .. } in &mut routine.parameters {
            shape.clone_from(kind.large.as_ref().unwrap_or(&kind.shape));
        }
        Some(routine)
    }

    pub fn is_for_fortran(&self) -> bool {
        self.chapter == "fortran"
    }

    /// The name under which the C library defines it.
    pub fn symbol(&self) -> String {
        format!("{}{}", if self.is_for_fortran() { "ferry_fortran_" } else { "P" }, self.name)
    }

    pub fn is_in(&self, abi: &str) -> bool {
        self.only.as_ref().is_none_or(|abis| abis.iter().any(|name| name == abi))
    }

    /// Its names in one ABI. Open MPI 4 had the persistent collectives as extensions.
    pub fn names_in(&self, abi: &str) -> impl Iterator<Item = String> {
        let was_extension = abi == "openmpi" && self.form == Some(Form::Persistent { hinted: true }) && !self.is_large;
        [self.name.clone()].into_iter().chain(was_extension.then(|| self.name.replacen("MPI_", "MPIX_", 1)))
    }

    /// The parameter whose error handler gets the routine's errors.
    pub fn owner(&self) -> Option<&Parameter> {
        let owns = |parameter: &&Parameter| parameter.kind.is_owner && parameter.direction != Direction::Out;
        self.parameters.iter().find(owns).filter(|_| self.returns.is_none())
    }

    /// The C declaration, under the given name.
    pub fn c_prototype(&self, name: &str) -> String {
        let mut list: Vec<_> = self.parameters.iter().map(Parameter::c_declaration).collect();
        list.extend(self.variadic.then(|| "...".into()));
        let returns = self.returns.as_ref().map_or("int", |kind| &kind.shape.c_type);
        format!("{returns} {name}({})", if list.is_empty() { "void".into() } else { list.join(", ") })
    }
}

impl Parameter {
    fn parse(text: &str, kinds: &[Kind]) -> Result<Parameter> {
        let (name, description) = text.split_once(':').unwrap_or((text, text));
        let (direction, kind) = match description.split_whitespace().collect::<Vec<_>>()[..] {
            [kind] => (Direction::In, kind),
            ["out", kind] => (Direction::Out, kind),
            ["inout", kind] => (Direction::InOut, kind),
            _ => bail!("cannot read the parameter {text}"),
        };
        let (is_array, kind) = (kind.ends_with("[]"), find(kinds, kind.trim_end_matches("[]"))?);
        Ok(Parameter { name: name.into(), shape: kind.shape.clone(), kind, direction, is_array })
    }

    pub fn is_by_value(&self) -> bool {
        self.shape.passing != Passing::Pointer && self.direction == Direction::In && !self.is_array
    }

    pub fn c_declaration(&self) -> String {
        let (name, c_type) = (&self.name, &self.shape.c_type);
        let qualifier = if self.direction == Direction::In { "const " } else { "" };
        if self.shape.passing == Passing::Pointer {
            c_type.replace("{const} ", qualifier).replace("{}", name)
        } else if self.is_array {
            format!("{qualifier}{c_type} {name}[]")
        } else {
            format!("{c_type} {}{name}", if self.is_by_value() { "" } else { "*" })
        }
    }
}

fn find(kinds: &[Kind], name: &str) -> Result<Kind> {
    kinds.iter().find(|kind| kind.name == name).cloned().with_context(|| format!("no kind is named {name}"))
}
