//! The command line, in the standard's, Hydra's and Open MPI's spellings.

use std::collections::VecDeque;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use ferry_pmi::environment::INFO_PREFIX;

use super::config_file;
use super::hosts::HostList;
use super::placement::Binding;
use super::remote::Starter;
use crate::failure::{Failure, Result};

/// Stops a configuration file that names itself.
const MAX_CONFIG_FILES: usize = 64;

#[derive(Debug)]
pub enum Request {
    Help,
    Version,
    Run(Box<Options>),
}

#[derive(Debug, Default)]
pub struct Options {
    /// The arguments, with each configuration file's words in its place.
    pub command_line: Vec<OsString>,
    pub apps: Vec<App>,
    /// Whether ranks go to the hosts in turn, rather than fill one after another.
    pub by_node: bool,
    pub starter: Starter,
    /// Applies to every program, below the program's own.
    pub shared: Setting,
    pub label: bool,
    pub binding: Binding,
    pub stdin: Stdin,
    pub universe_size: Option<usize>,
    pub timeout: Option<Duration>,
    pub grace: Option<Duration>,
    pub quiet: bool,
    pub recording: super::recording::Wishes,
    /// Whether the job goes on when a rank dies.
    pub tolerant: bool,
    /// Options that were accepted and will have no effect.
    pub ignored: Vec<String>,
}

/// One of the programs that colons separate.
#[derive(Debug, Default)]
pub struct App {
    /// The program and its arguments; never empty.
    pub command: Vec<OsString>,
    pub ranks: Option<usize>,
    pub hosts: Option<HostList>,
    pub per_host: Option<usize>,
    pub path: Option<OsString>,
    pub setting: Setting,
}

/// Where a program runs, and with which variables.
#[derive(Debug, Default)]
pub struct Setting {
    pub wdir: Option<PathBuf>,
    pub variables: Vec<(OsString, OsString)>,
    /// The variables to inherit, if not all.
    pub inherited: Option<Vec<OsString>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stdin {
    #[default]
    First,
    Rank(usize),
    Nobody,
}

pub fn parse(args: &[OsString]) -> Result<Request> {
    let mut parser = Parser { args: args.iter().cloned().collect(), ..Parser::default() };
    parser.options.command_line = args.into();
    parser.read_environment()?;
    while let Some(arg) = parser.args.pop_front() {
        match arg.as_bytes() {
            b"-h" | b"-help" | b"--help" => return Ok(Request::Help),
            b"-V" | b"-version" | b"--version" => return Ok(Request::Version),
            b":" => parser.options_without_program()?,
            b"--" => parser.program(None)?,
            [b'-', ..] => parser.option(&arg)?,
            _ => parser.program(Some(arg))?,
        }
    }
    parser.options_without_program()?;
    if parser.options.apps.is_empty() {
        return Err(no_program());
    }
    Ok(Request::Run(Box::new(parser.options)))
}

#[derive(Default)]
struct Parser {
    args: VecDeque<OsString>,
    options: Options,
    app: App,
    /// The option being read, as the user wrote it, and the value joined to it by `=`.
    flag: String,
    joined_value: Option<OsString>,
    config_files: usize,
}

impl Parser {
    fn read_environment(&mut self) -> Result<()> {
        for (variable, option) in [("MPIEXEC_UNIVERSE_SIZE", "usize"), ("MPIEXEC_TIMEOUT", "timeout")] {
            if let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) {
                (self.flag, self.joined_value) = (variable.into(), Some(value));
                self.job_option(option)?;
            }
        }
        Ok(())
    }

    fn program(&mut self, first: Option<OsString>) -> Result<()> {
        let rest = std::iter::from_fn(|| self.args.pop_front()).take_while(|arg| arg != ":");
        self.app.command = first.into_iter().chain(rest).collect();
        if self.app.command.is_empty() {
            return Err(no_program());
        }
        self.options.apps.push(std::mem::take(&mut self.app));
        Ok(())
    }

    /// Options for the whole job may stand alone, as on a line of a configuration file.
    fn options_without_program(&self) -> Result<()> {
        if self.app.ranks.is_some() { Err(no_program()) } else { Ok(()) }
    }

    fn option(&mut self, arg: &OsStr) -> Result<()> {
        let (flag, joined_value) = split_assignment(arg);
        (self.flag, self.joined_value) = (flag.to_string_lossy().into(), joined_value);
        let name = self.flag.trim_start_matches('-').to_owned();
        if !(self.app_option(&name)? || self.job_option(&name)? || self.foreign_option(&name)?) {
            return Err(Failure::usage(format!("unknown option {}; see mpiexec --help", self.flag)));
        }
        self.joined_value.take().map_or(Ok(()), |value| Err(self.bad("no value", &value)))
    }

    fn app_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "n" | "np" | "c" => self.app.ranks = Some(self.count()?),
            "ppn" | "perhost" | "npernode" | "N" => self.app.per_host = Some(self.count()?),
            "pernode" => self.app.per_host = Some(1),
            "host" | "hosts" | "H" => self.app.hosts = Some(HostList::Text(self.text()?)),
            "hostfile" | "machinefile" | "f" => self.app.hosts = Some(HostList::File(self.value()?.into())),
            "path" => self.app.path = Some(self.value()?),
            "wdir" | "wd" => self.app.setting.wdir = Some(self.value()?.into()),
            "env" => self.assignment().map(|pair| self.app.setting.variables.push(pair))?,
            "envlist" => self.app.setting.inherited = Some(self.names()?),
            "envnone" => self.app.setting.inherited = Some(Vec::new()),
            "x" => self.export()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn job_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "gwdir" => self.options.shared.wdir = Some(self.value()?.into()),
            "genv" => self.assignment().map(|pair| self.options.shared.variables.push(pair))?,
            "genvlist" => self.options.shared.inherited = Some(self.names()?),
            "genvnone" => self.options.shared.inherited = Some(Vec::new()),
            "l" | "prepend-rank" | "tag-output" => self.options.label = true,
            "map-by" => self.mapping()?,
            "bynode" | "rr" => self.options.by_node = true,
            "launcher" | "bootstrap" => match self.text()?.as_str() {
                "ssh" => self.options.starter.uses_srun = Some(false),
                "slurm" => self.options.starter.uses_srun = Some(true),
                other => self.ignore(other),
            },
            "launcher-exec" | "bootstrap-exec" => self.options.starter.ssh = Some(self.value()?),
            "bind-to" => self.binding()?,
            "bind-to-core" => self.options.binding = Binding::Core,
            "bind-to-none" => self.options.binding = Binding::None,
            "stdin" => self.options.stdin = self.stdin()?,
            "usize" => self.options.universe_size = Some(self.count()?),
            "timeout" => self.options.timeout = Some(self.seconds()?).filter(|limit| !limit.is_zero()),
            "grace" => self.options.grace = Some(self.seconds()?),
            "memory-alloc-kinds" => {
                let kinds = self.text()?;
                self.options
                    .shared
                    .variables
                    .push((format!("{INFO_PREFIX}MPI_MEMORY_ALLOC_KINDS").into(), kinds.into()));
            }
            "initial-errhandler" => self.initial_errhandler()?,
            "with-ft" => self.options.tolerant = self.fault_tolerance()?,
            "configfile" | "app" => self.config_file()?,
            "no-redirect" => {
                self.options.shared.variables.push((ferry_settings::REDIRECT.row.name.into(), "off".into()))
            }
            "profile" => self.options.recording.table = true,
            "profile-page" => self.options.recording.page = Some(self.value()?.into()),
            "trace" => self.options.recording.trace = Some(self.value()?.into()),
            "trace-events" => self.options.recording.events = Some(self.count()?),
            "check" => self.options.shared.variables.push((ferry_settings::CHECK.row.name.into(), "on".into())),
            "q" | "quiet" => self.options.quiet = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Other launchers' options, which job scripts carry and which cannot change a program's results.
    fn foreign_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "oversubscribe" | "allow-run-as-root" | "use-hwthread-cpus" | "envall" | "genvall" => {}
            "rank-by" => self.text().map(|value| self.ignore(&value))?,
            "mca" | "gmca" | "omca" | "prtemca" | "pmixmca" => match (self.text()?, self.value()?) {
                (key, ssh) if ["plm_rsh_agent", "plm_ssh_agent"].contains(&&*key) => {
                    self.options.starter.ssh = Some(ssh)
                }
                (key, value) => self.ignore(&format!("{key} {}", value.display())),
            },
            "rmk" | "iface" | "prefix" | "membind" | "soft" | "arch" | "output" | "display" | "cpus-per-proc"
            | "cpus-per-rank" => self.text().map(|value| self.ignore(&value))?,
            "v"
            | "verbose"
            | "report-bindings"
            | "display-map"
            | "display-allocation"
            | "nooversubscribe"
            | "print-all-exitcodes"
            | "timestamp-output"
            | "enable-x"
            | "disable-x" => self.ignore(""),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn ignore(&mut self, value: &str) {
        self.options.ignored.push(format!("{} {value}", self.flag).trim_end().into());
    }

    /// `-x` before the first program is for the whole job.
    fn export(&mut self) -> Result<()> {
        let (name, value) = self.variable()?;
        let setting = if self.options.apps.is_empty() { &mut self.options.shared } else { &mut self.app.setting };
        setting.variables.extend(value.or_else(|| env::var_os(&name)).map(|value| (name, value)));
        Ok(())
    }

    fn initial_errhandler(&mut self) -> Result<()> {
        const HANDLERS: [&str; 3] = ["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"];
        let handler = self.text()?.to_lowercase();
        if !HANDLERS.contains(&handler.as_str()) {
            return Err(self.bad(&format!("one of {}", HANDLERS.join(", ")), handler.as_ref()));
        }
        self.options.shared.variables.push((format!("{INFO_PREFIX}MPI_INITIAL_ERRHANDLER").into(), handler.into()));
        Ok(())
    }

    fn fault_tolerance(&mut self) -> Result<bool> {
        match self.text()?.to_lowercase().as_str() {
            "ulfm" | "mpi" => Ok(true),
            "no" => Ok(false),
            other => Err(self.bad("ulfm or no", other.as_ref())),
        }
    }

    fn mapping(&mut self) -> Result<()> {
        let policy = self.text()?;
        let lower = policy.to_lowercase();
        match lower.split(':').filter(|&part| part != "oversubscribe").collect::<Vec<_>>()[..] {
            [] | ["" | "core" | "slot"] => {}
            ["node"] => self.options.by_node = true,
            ["ppr", count, "node"] => {
                self.app.per_host = Some(parse_count(count).ok_or_else(|| self.bad("ppr:N:node", policy.as_ref()))?);
            }
            _ => self.ignore(&policy),
        }
        Ok(())
    }

    fn binding(&mut self) -> Result<()> {
        let value = self.text()?;
        match value.to_lowercase().trim_end_matches(":overload-allowed") {
            "none" => self.options.binding = Binding::None,
            "core" => self.options.binding = Binding::Core,
            "hwthread" => self.options.binding = Binding::Thread,
            _ => self.ignore(&value),
        }
        Ok(())
    }

    fn stdin(&mut self) -> Result<Stdin> {
        match self.text()?.as_str() {
            "none" => Ok(Stdin::Nobody),
            rank => rank.parse().map(Stdin::Rank).map_err(|_| self.bad("a rank or none", rank.as_ref())),
        }
    }

    fn config_file(&mut self) -> Result<()> {
        self.config_files += 1;
        if self.config_files > MAX_CONFIG_FILES {
            return Err(Failure::usage(format!(
                "more than {MAX_CONFIG_FILES} configuration files; does one name itself?"
            )));
        }
        let flag_at = self.options.command_line.len() - self.args.len() - 1;
        config_file::read(&self.value()?)?.into_iter().rev().for_each(|word| self.args.push_front(word));
        self.options.command_line.splice(flag_at.., self.args.iter().cloned());
        Ok(())
    }

    fn value(&mut self) -> Result<OsString> {
        let value = self.joined_value.take().or_else(|| self.args.pop_front());
        value.ok_or_else(|| Failure::usage(format!("{} needs a value", self.flag)))
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.value()?.to_string_lossy().into())
    }

    fn names(&mut self) -> Result<Vec<OsString>> {
        Ok(self.text()?.split(',').map(OsString::from).collect())
    }

    fn count(&mut self) -> Result<usize> {
        let text = self.text()?;
        parse_count(&text).ok_or_else(|| self.bad("a number from 1 to 2147483647", text.as_ref()))
    }

    fn seconds(&mut self) -> Result<Duration> {
        let text = self.text()?;
        let seconds = text.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds));
        seconds.map(Duration::from_secs_f64).ok_or_else(|| self.bad("a number of seconds", text.as_ref()))
    }

    fn variable(&mut self) -> Result<(OsString, Option<OsString>)> {
        let word = self.value()?;
        Some(split_assignment(&word))
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| self.bad("a variable's name", &word))
    }

    /// `NAME VALUE` or `NAME=VALUE`.
    fn assignment(&mut self) -> Result<(OsString, OsString)> {
        let (name, value) = self.variable()?;
        Ok((name, value.map_or_else(|| self.value(), Ok)?))
    }

    fn bad(&self, expected: &str, value: &OsStr) -> Failure {
        Failure::usage(format!("{} takes {expected}, not {value:?}", self.flag))
    }
}

/// A positive number that fits MPI's `int`.
pub fn parse_count(text: &str) -> Option<usize> {
    usize::try_from(text.parse::<i32>().ok()?).ok().filter(|&count| count > 0)
}

fn no_program() -> Failure {
    Failure::usage("no program to run; see mpiexec --help")
}

fn split_assignment(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Options> {
        match parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())? {
            Request::Run(options) => Ok(*options),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn colons_separate_programs_and_their_arguments_are_left_alone() {
        let options = parsed("-np 2 -wdir /a one -n 5 --help : --n=3 -l -- -two").unwrap();
        let [one, two] = &options.apps[..] else { panic!() };
        assert_eq!((one.ranks, two.ranks), (Some(2), Some(3)));
        assert_eq!(one.command, ["one", "-n", "5", "--help"]);
        assert_eq!(two.command, ["-two"]);
        assert_eq!((one.setting.wdir.as_deref(), two.setting.wdir.as_deref()), (Some("/a".as_ref()), None));
        assert!(options.label);
    }

    #[test]
    fn variables_in_every_spelling() {
        let options = parsed("-genv A 1 -x B=2=3 -env C=4 one : -x D=5 -env E -6 two").unwrap();
        let pairs = |setting: &Setting| format!("{:?}", setting.variables);
        assert_eq!(pairs(&options.shared), r#"[("A", "1"), ("B", "2=3")]"#);
        assert_eq!(pairs(&options.apps[0].setting), r#"[("C", "4")]"#);
        assert_eq!(pairs(&options.apps[1].setting), r#"[("D", "5"), ("E", "-6")]"#);
    }

    #[test]
    fn only_options_that_are_not_honoured_are_listed() {
        let line = "--oversubscribe --map-by :OVERSUBSCRIBE --mca btl self --map-by numa --bind-to socket a";
        assert_eq!(parsed(line).unwrap().ignored, ["--mca btl self", "--map-by numa", "--bind-to socket"]);
    }

    #[test]
    fn mistakes_are_named() {
        for (line, fact) in [
            ("", "no program"),
            ("a : -n 2", "no program"),
            ("-n", "-n needs a value"),
            ("-n 0 a", "\"0\""),
            ("-n 99999999999 a", "99999999999"),
            ("--timeout nan a", "seconds"),
            ("-env =1 a", "name"),
            ("--with-ft maybe a", "ulfm"),
            ("-l=1 a", "no value"),
            ("--frobnicate a", "--frobnicate"),
        ] {
            let failure = parsed(line).unwrap_err();
            assert!(failure.code == 2 && failure.message.contains(fact), "{line}: {failure:?}");
        }
    }
}
