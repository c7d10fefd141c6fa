//! The compiler wrappers: the system's compiler, with the flags that find Ferry.

mod choice;
mod fortran_kinds;
mod fortran_modules;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

pub use choice::Language;
use choice::{Abi, Choice};

use crate::failure::Result;
use crate::{VERSION, print};

/// A question that a build system asks instead of compiling.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Query {
    Command,
    CompileCommand,
    LinkCommand,
    Compiler,
    CompileFlags,
    LinkFlags,
    IncludeDirs,
    LibraryDirs,
    Libraries,
    Version,
}

impl Query {
    fn parse(arg: &OsStr) -> Option<Self> {
        let name = arg.to_str()?.strip_prefix('-')?;
        Some(match name.strip_prefix('-').unwrap_or(name) {
            "show" | "showme" => Self::Command,
            "compile-info" | "compile_info" => Self::CompileCommand,
            "link-info" | "link_info" => Self::LinkCommand,
            "showme:command" => Self::Compiler,
            "showme:compile" | "show-compile-info" => Self::CompileFlags,
            "showme:link" | "show-link-info" => Self::LinkFlags,
            "showme:incdirs" => Self::IncludeDirs,
            "showme:libdirs" => Self::LibraryDirs,
            "showme:libs" => Self::Libraries,
            "showme:version" => Self::Version,
            _ => return None,
        })
    }
}

struct Wrapper {
    choice: Choice,
    include_dirs: Vec<PathBuf>,
    /// Where the libraries are.
    library_dir: PathBuf,
    /// Where `-l` finds them.
    link_dir: PathBuf,
    libraries: &'static [&'static str],
    /// What a link needs besides the libraries.
    archive: Option<PathBuf>,
}

pub fn run(language: Language, args: &[OsString]) -> Result<u8> {
    let mut args = args.to_vec();
    let queries: Vec<_> = args.extract_if(.., |arg| Query::parse(arg).is_some()).collect();
    let wrapper = Wrapper::new(language, &mut args)?;
    if let Some(query) = queries.iter().find_map(|arg| Query::parse(arg)) {
        return print(shell_line(&wrapper.answer(query, &args)));
    }
    let command = wrapper.command(&args, has_input(&args) && !stops_before_linking(&args));
    let error = Command::new(&command[0]).args(&command[1..]).exec();
    Err(wrapper.choice.cannot_run(error))
}

fn libraries(abi: Abi, language: Language) -> &'static [&'static str] {
    let both = match abi {
        Abi::Standard => &["ferry_fortran", "mpi_abi"],
        Abi::Mpich => &["mpifort", "mpi"],
        Abi::OpenMpi => &["mpi_mpifh", "mpi"],
    };
    if language == Language::Fortran { both } else { &both[1..] }
}

impl Wrapper {
    /// Takes its own options out of the arguments.
    fn new(language: Language, args: &mut Vec<OsString>) -> Result<Self> {
        let (choice, prefix) = (Choice::take(language, args)?, crate::prefix()?);
        let library_dir = prefix.join("lib");
        let [include_dir, sources, link_dir] = if choice.abi == Abi::Standard {
            [prefix.join("include"), library_dir.join("ferry/fortran"), library_dir.clone()]
        } else {
            let home = library_dir.join("ferry").join(choice.abi.name());
            [home.join("include"), home.join("fortran"), home]
        };
        let (mut include_dirs, mut archive) = (vec![include_dir], None);
        if language == Language::Fortran {
            let kind_flags = fortran_kinds::in_force(&[&choice.compiler[..], &choice.compile_flags, args].concat())?;
            include_dirs.splice(..0, fortran_kinds::special_header(&kind_flags).map(|name| sources.join(name)));
            let modules = fortran_modules::for_compiler(&choice, kind_flags, &sources, &library_dir)?;
            include_dirs.push(modules.folder);
            archive = modules.archive;
        }
        Ok(Self { libraries: libraries(choice.abi, language), choice, include_dirs, library_dir, link_dir, archive })
    }

    fn compile_flags(&self) -> Vec<OsString> {
        self.include_dirs.iter().map(|dir| joined("-I", dir)).chain(self.choice.compile_flags.clone()).collect()
    }

    fn path_flags(&self) -> Vec<OsString> {
        let dir = &self.library_dir;
        let mut flags = vec![joined("-L", &self.link_dir)];
        if dir.as_os_str().as_bytes().contains(&b',') {
            // -Wl would split the path at its commas.
            flags.extend(["-Xlinker".into(), joined("-rpath=", dir)]);
        } else {
            flags.push(joined("-Wl,-rpath,", dir));
        }
        // An RPATH, unlike a RUNPATH, also leads the libraries that were built for the other MPI to Ferry.
        let is_foreign = self.choice.abi != Abi::Standard;
        flags.push(if is_foreign { "-Wl,--disable-new-dtags" } else { "-Wl,--enable-new-dtags" }.into());
        [flags, self.choice.link_flags.clone()].concat()
    }

    fn library_flags(&self) -> Vec<OsString> {
        let own = self.archive.iter().map(OsString::from).chain(self.libraries.iter().map(|name| joined("-l", name)));
        own.chain(self.choice.libraries.clone()).collect()
    }

    /// Ferry's folders come first, so that another MPI in one of the user's cannot take its place.
    fn command(&self, args: &[OsString], links: bool) -> Vec<OsString> {
        let (paths, libraries) = if links { (self.path_flags(), self.library_flags()) } else { Default::default() };
        [&self.choice.compiler, &self.compile_flags(), &paths, args, &libraries].concat()
    }

    fn answer(&self, query: Query, args: &[OsString]) -> Vec<OsString> {
        match query {
            Query::Command => self.command(args, !stops_before_linking(args)),
            Query::CompileCommand => self.command(args, false),
            Query::LinkCommand => self.command(args, true),
            Query::Compiler => self.choice.compiler.clone(),
            Query::CompileFlags => self.compile_flags(),
            Query::LinkFlags => [self.path_flags(), self.library_flags()].concat(),
            Query::IncludeDirs => self.include_dirs.iter().map(OsString::from).collect(),
            Query::LibraryDirs => vec![self.link_dir.clone().into()],
            Query::Libraries => self.libraries.iter().map(OsString::from).collect(),
            Query::Version => vec!["Ferry".into(), VERSION.into()],
        }
    }
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

/// The arguments, less those that the compiler only hands to another tool.
fn compiler_args(args: &[OsString]) -> impl Iterator<Item = &[u8]> {
    let mut handed_on = false;
    args.iter().map(|arg| arg.as_bytes()).filter(move |&arg| {
        let hands_on = !handed_on && matches!(arg, b"-Xlinker" | b"-Xassembler" | b"-Xpreprocessor" | b"-Xclang");
        !std::mem::replace(&mut handed_on, hands_on)
    })
}

fn stops_before_linking(args: &[OsString]) -> bool {
    compiler_args(args).any(|arg| matches!(arg, b"-c" | b"-S" | b"-E" | b"-M" | b"-MM" | b"-fsyntax-only"))
}

/// Without input, as in `mpicc -v`, a library on the command line would start a link that fails.
fn has_input(args: &[OsString]) -> bool {
    compiler_args(args).any(|arg| !arg.starts_with(b"-") || arg == b"-" || arg.starts_with(b"-l"))
}

fn shell_line(words: &[OsString]) -> Vec<u8> {
    let mut line = words.iter().map(|word| quoted(word.as_bytes())).collect::<Vec<_>>().join(&b' ');
    line.push(b'\n');
    line
}

/// Quotes only where a shell needs it, and as `-I"a b"`: the one form that CMake reads too.
fn quoted(word: &[u8]) -> Vec<u8> {
    if !word.is_empty() && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+,-./:=@_%".contains(byte)) {
        return word.to_vec();
    }
    let flag =
        ["-I", "-L", "-Wl,"].map(str::as_bytes).into_iter().find(|flag| word.starts_with(flag)).unwrap_or_default();
    let escaped = word[flag.len()..]
        .iter()
        .flat_map(|&byte| b"\"$\\`".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    [flag, b"\"", &escaped.collect::<Vec<_>>(), b"\""].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    #[test]
    fn only_a_link_gets_the_library() {
        let links = |line| has_input(&words(line)) && !stops_before_linking(&words(line));
        for line in ["a.c", "-MD a.c", "a.o -Xlinker -E", "-xc -", "-lmain"] {
            assert!(links(line), "{line}");
        }
        for line in ["", "-v", "--version", "-c a.c", "a.c -E", "-MM a.c"] {
            assert!(!links(line), "{line}");
        }
    }

    #[test]
    fn quoted_words_read_back_the_same() {
        let words = ["-Wl,-rpath,/a", "-I/a b", "", "$x `y` \"z\" \\ 'q'"];
        let line = String::from_utf8(shell_line(&words.map(OsString::from))).unwrap();
        assert!(line.starts_with("-Wl,-rpath,/a -I\"/a b\" \"\" "), "{line}");
        assert_eq!(shlex::split(&line).unwrap(), words);
    }
}
