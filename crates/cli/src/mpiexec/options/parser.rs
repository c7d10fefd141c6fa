//! Walks the command line, and reads the values of options.

use std::collections::{HashMap, VecDeque};
use std::env;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use super::{App, Options, Request};
use crate::failure::{Failure, Result};
use crate::mpiexec::config_file;

/// Stops a configuration file that names itself.
const MAX_CONFIG_FILES: usize = 64;

pub fn parse(args: &[OsString]) -> Result<Request> {
    let mut parser = Parser { args: args.iter().cloned().collect(), ..Parser::default() };
    parser.options.command_line = args.into();
    parser.read_environment()?;
    while let Some(arg) = parser.args.pop_front() {
        match arg.as_bytes() {
            b"-h" | b"-help" | b"--help" => return Ok(Request::Help),
            b"-V" | b"-version" | b"--version" => return Ok(Request::Version),
            b"-info" | b"--info" => return Ok(Request::Info),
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
pub(super) struct Parser {
    args: VecDeque<OsString>,
    pub options: Options,
    pub app: App,
    /// The option being read, as the user wrote it, and the value joined to it by `=`.
    pub flag: String,
    pub joined_value: Option<OsString>,
    /// The program in front of which each option for placement first stood.
    pub placing_programs: HashMap<String, usize>,
    /// A variable's name, and the mapping that it holds.
    pub default_mapping: Option<(String, String)>,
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
        self.placing_variables()
    }

    fn program(&mut self, first: Option<OsString>) -> Result<()> {
        self.apply_default_mapping()?;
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
        if !self.known_option(&name)? {
            return Err(Failure::usage(format!("unknown option {}; see mpiexec --help", self.flag)));
        }
        self.joined_value.take().map_or(Ok(()), |value| Err(self.bad("no value", &value)))
    }

    fn known_option(&mut self, name: &str) -> Result<bool> {
        Ok(self.app_option(name)?
            || self.job_option(name)?
            || self.stream_option(name)?
            || self.placing_option(name)?
            || self.foreign_option(name)?)
    }

    pub fn ignore(&mut self, value: &str) {
        self.options.ignored.push(format!("{} {value}", self.flag));
    }

    pub fn config_file(&mut self) -> Result<()> {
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

    pub fn value(&mut self) -> Result<OsString> {
        let value = self.joined_value.take().or_else(|| self.args.pop_front());
        value.ok_or_else(|| Failure::usage(format!("{} needs a value", self.flag)))
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(self.value()?.to_string_lossy().into())
    }

    pub fn names(&mut self) -> Result<Vec<OsString>> {
        Ok(self.text()?.split(',').map(OsString::from).collect())
    }

    pub fn count(&mut self) -> Result<usize> {
        let text = self.text()?;
        parse_count(&text).ok_or_else(|| self.bad("a number from 1 to 2147483647", text.as_ref()))
    }

    pub fn seconds(&mut self) -> Result<Duration> {
        let text = self.text()?;
        let seconds = text.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds));
        seconds.map(Duration::from_secs_f64).ok_or_else(|| self.bad("a number of seconds", text.as_ref()))
    }

    pub fn variable(&mut self) -> Result<(OsString, Option<OsString>)> {
        let word = self.value()?;
        Some(split_assignment(&word))
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| self.bad("a variable's name", &word))
    }

    /// `NAME VALUE` or `NAME=VALUE`.
    pub fn assignment(&mut self) -> Result<(OsString, OsString)> {
        let (name, value) = self.variable()?;
        Ok((name, value.map_or_else(|| self.value(), Ok)?))
    }

    pub fn bad(&self, expected: &str, value: &OsStr) -> Failure {
        Failure::usage(format!("{} takes {expected}, not {value:?}", self.flag))
    }
}

/// A positive number that fits MPI's `int`.
pub fn parse_count(text: &str) -> Option<usize> {
    usize::try_from(text.parse::<i32>().ok()?).ok().filter(|&count| count > 0)
}

/// `2-5`, or one number.
pub fn parse_range(text: &str) -> Option<RangeInclusive<usize>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
}

fn no_program() -> Failure {
    Failure::usage("no program to run; see mpiexec --help")
}

fn split_assignment(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}
