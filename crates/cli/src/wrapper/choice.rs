//! What the user chooses, by the wrapper's own options or by variables: the compiler, more flags and the ABI.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{env, io};

use ferry_settings::{ABI, Row};

use crate::failure::{Failure, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

/// In the order of the setting's names.
#[derive(Clone, Copy, PartialEq)]
pub enum Abi {
    Standard,
    Mpich,
    OpenMpi,
}

pub struct Choice {
    pub abi: Abi,
    /// The command, which may have several words, as in `ccache gcc`.
    pub compiler: Vec<OsString>,
    /// The option or variable that chose it, or that could.
    chosen_by: String,
    pub compile_flags: Vec<OsString>,
    pub link_flags: Vec<OsString>,
    pub libraries: Vec<OsString>,
}

impl Language {
    fn setting(self) -> &'static Row {
        match self {
            Self::C => &ferry_settings::CC.row,
            Self::Cxx => &ferry_settings::CXX.row,
            Self::Fortran => &ferry_settings::FC.row,
        }
    }

    /// How the other libraries' variables name the compiler.
    fn compiler_names(self) -> &'static [&'static str] {
        match self {
            Self::C => &["CC"],
            Self::Cxx => &["CXX"],
            Self::Fortran => &["FC", "F90", "F77"],
        }
    }

    fn compiler_options(self) -> &'static [&'static str] {
        match self {
            Self::C => &["-cc="],
            Self::Cxx => &["-cxx=", "-CC="],
            Self::Fortran => &["-fc=", "-f90=", "-f77="],
        }
    }

    fn flags_variable(self) -> &'static str {
        match self {
            Self::C => "OMPI_CFLAGS",
            Self::Cxx => "OMPI_CXXFLAGS",
            Self::Fortran => "OMPI_FCFLAGS",
        }
    }
}

impl Abi {
    const ALL: [Abi; 3] = [Abi::Standard, Abi::Mpich, Abi::OpenMpi];

    pub fn name(self) -> &'static str {
        ABI.row.kind.names()[self as usize]
    }

    fn take(args: &mut Vec<OsString>) -> Result<Self> {
        // MPICH's option for the standard ABI.
        let is_standard = args.extract_if(.., |arg| arg == "-mpi-abi" || arg == "-mpi_abi").count() > 0;
        let by_variable = || variable(ABI.row.name).filter(|_| !is_standard);
        let Some((source, name)) = option(args, &["--abi="]).or_else(by_variable) else { return Ok(Abi::Standard) };
        Abi::ALL.into_iter().find(|abi| name.eq_ignore_ascii_case(abi.name())).ok_or_else(|| {
            Failure::usage(format!("{source} is {name:?}; it must be one of {}", ABI.row.kind.names().join(", ")))
        })
    }
}

impl Choice {
    /// Takes the options out of the arguments.
    pub fn take(language: Language, args: &mut Vec<OsString>) -> Result<Self> {
        let (abi, setting) = (Abi::take(args)?, language.setting());
        let owners = if abi == Abi::Mpich { ["MPICH", "I_MPI", "OMPI"] } else { ["OMPI", "MPICH", "I_MPI"] };
        let names = language.compiler_names();
        let mut foreign = owners.iter().flat_map(|owner| names.iter().map(move |name| format!("{owner}_{name}")));
        let (chosen_by, command) = option(args, language.compiler_options())
            .or_else(|| variable(setting.name))
            .or_else(|| foreign.find_map(|name| variable(&name)))
            .unwrap_or_else(|| (setting.name.into(), setting.default.into()));
        let flags = |name| variable(name).map_or(Ok(Vec::new()), |(name, text)| words(&name, &text));
        Ok(Self {
            abi,
            compiler: Some(words(&chosen_by, &command)?)
                .filter(|words| !words.is_empty())
                .ok_or_else(|| Failure::usage(format!("{chosen_by} names no compiler")))?,
            chosen_by,
            compile_flags: [flags("OMPI_CPPFLAGS")?, flags(language.flags_variable())?].concat(),
            link_flags: flags("OMPI_LDFLAGS")?,
            libraries: flags("OMPI_LIBS")?,
        })
    }

    pub fn cannot_run(&self, error: io::Error) -> Failure {
        let compiler = self.compiler[0].display();
        Failure::cannot_run(format_args!("{compiler} (set {} to choose a compiler)", self.chosen_by), error)
    }
}

/// Removes these options, and gives the name and the value of the last.
fn option(args: &mut Vec<OsString>, starts: &[&str]) -> Option<(String, OsString)> {
    let parse = |arg: &OsStr| {
        let (start, value) =
            starts.iter().find_map(|start| Some((start, arg.as_bytes().strip_prefix(start.as_bytes())?)))?;
        Some((start.trim_end_matches('=').into(), OsString::from_vec(value.into())))
    };
    args.extract_if(.., |arg| parse(arg).is_some()).last().and_then(|arg| parse(&arg))
}

/// Its name and value, unless that is blank.
fn variable(name: &str) -> Option<(String, OsString)> {
    let value = env::var_os(name)?;
    let value = value.as_bytes().trim_ascii();
    (!value.is_empty()).then(|| (name.into(), OsString::from_vec(value.into())))
}

fn words(source: &str, text: &OsStr) -> Result<Vec<OsString>> {
    let words = shlex::bytes::split(text.as_bytes());
    let words = words.ok_or_else(|| Failure::usage(format!("{source} has an unclosed quote")))?;
    Ok(words.into_iter().map(OsString::from_vec).collect())
}
