//! What the command line asks for, in the standard's, Hydra's and Open MPI's spellings.
//!
//! `parser` walks the words. `flags`, `streams`, `placing` and `policy` have the options that Ferry acts on, and `foreign` the others.

mod flags;
mod foreign;
mod parser;
mod placing;
mod policy;
mod streams;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub use parser::{parse, parse_count, parse_range};

use super::hosts::{Density, HostList, Spread};
use super::placement::Placement;
use super::remote::Starter;
use super::routing::Routing;

#[derive(Debug)]
pub enum Request {
    Help,
    Version,
    Info,
    Run(Box<Options>),
}

#[derive(Debug, Default)]
pub struct Options {
    /// The arguments, with each configuration file's words in its place.
    pub command_line: Vec<OsString>,
    pub apps: Vec<App>,
    pub spread: Spread,
    pub starter: Starter,
    /// Applies to every program, below the program's own.
    pub shared: Setting,
    pub routing: Routing,
    pub placement: Placement,
    pub stdin: Stdin,
    pub universe_size: Option<usize>,
    pub timeout: Option<Duration>,
    pub grace: Option<Duration>,
    pub quiet: bool,
    pub recording: super::recording::Wishes,
    /// Whether the job goes on when a rank dies.
    pub tolerant: bool,
    pub reports_exits: bool,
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
    pub density: Option<Density>,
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

#[derive(Debug, Default, PartialEq)]
pub enum Stdin {
    #[default]
    First,
    Ranks(Vec<std::ops::RangeInclusive<usize>>),
    All,
    Nobody,
}
