//! The options that say what runs, and with which variables.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use ferry_pmi::environment::info_variable;
use ferry_settings::{CHECK, INTERFACES, REDIRECT, Row};

use super::parser::{Parser, parse_count};
use crate::failure::{Failure, Result};

/// Open MPI's parameters that turn an option on.
const SWITCHES: [(&str, &str); 5] = [
    ("orte_tag_output", "tag-output"),
    ("orte_timestamp_output", "timestamp-output"),
    ("orte_xml_output", "xml"),
    ("iof_base_redirect_app_stderr_to_stdout", "merge-stderr-to-stdout"),
    ("mpi_ft_enable", "enable-recovery"),
];

impl Parser {
    pub fn app_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "n" | "np" | "c" => self.app.ranks = Some(self.count()?),
            "path" => self.app.path = Some(self.value()?),
            "wdir" | "wd" => self.app.setting.wdir = Some(self.value()?.into()),
            "env" => self.assignment().map(|pair| self.app.setting.variables.push(pair))?,
            "envlist" => self.app.setting.inherited = Some(self.names()?),
            "envnone" => self.app.setting.inherited = Some(Vec::new()),
            "x" => self.export()?,
            "soft" | "arch" | "file" => {
                self.value().map(|hint| self.app.setting.variables.push((info_variable(name), hint)))?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn job_option(&mut self, name: &str) -> Result<bool> {
        match name {
            "gwdir" => self.options.shared.wdir = Some(self.value()?.into()),
            "genv" => self.assignment().map(|pair| self.options.shared.variables.push(pair))?,
            "genvlist" => self.options.shared.inherited = Some(self.names()?),
            "genvnone" => self.options.shared.inherited = Some(Vec::new()),
            "iface" => self.value().map(|names| self.set(&INTERFACES.row, names))?,
            "usize" => self.universe_size()?,
            "timeout" => self.options.timeout = Some(self.seconds()?).filter(|limit| !limit.is_zero()),
            "grace" => self.options.grace = Some(self.seconds()?),
            "memory-alloc-kinds" => self.text().map(|kinds| self.set_info("MPI_MEMORY_ALLOC_KINDS", kinds))?,
            "gpus-per-rank" | "gpus-per-proc" => self.options.placement.gpus = self.gpus()?,
            "initial-errhandler" => self.initial_errhandler()?,
            "with-ft" => self.options.tolerant = self.fault_tolerance()?,
            "disable-auto-cleanup" | "enable-recovery" => self.options.tolerant = true,
            "mca" | "gmca" | "omca" | "prtemca" | "pmixmca" | "gpmixmca" => self.mca_parameter()?,
            "configfile" | "app" => self.config_file()?,
            "no-redirect" => self.set(&REDIRECT.row, "off"),
            "profile" => self.options.recording.table = true,
            "profile-page" => self.options.recording.page = Some(self.value()?.into()),
            "trace" => self.options.recording.trace = Some(self.value()?.into()),
            "trace-events" => self.options.recording.events = Some(self.count()?),
            "check" => self.set(&CHECK.row, "on"),
            "q" | "quiet" => self.options.quiet = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn universe_size(&mut self) -> Result<()> {
        let text = self.text()?;
        match &*text.to_lowercase() {
            // Spawning is never limited by it.
            "system" | "infinite" => self.options.universe_size = None,
            count => {
                let size = parse_count(count).ok_or_else(|| self.bad("a positive number or SYSTEM", text.as_ref()))?;
                self.options.universe_size = Some(size);
            }
        }
        Ok(())
    }

    fn gpus(&mut self) -> Result<Option<usize>> {
        match &*self.text()?.to_lowercase() {
            "auto" => Ok(None),
            count => count.parse().map(Some).map_err(|_| self.bad("a number or AUTO", count.as_ref())),
        }
    }

    fn mca_parameter(&mut self) -> Result<()> {
        match (self.text()?, self.value()?) {
            (key, ssh) if ["plm_rsh_agent", "plm_ssh_agent"].contains(&&*key) => self.options.starter.ssh = Some(ssh),
            (key, names) if key == "btl_tcp_if_include" => self.set(&INTERFACES.row, names),
            (key, value) if self.honour_parameter(&key, value.clone())? => {}
            (key, _) if key.starts_with("rmaps_") && !["verbose", "display"].iter().any(|word| key.contains(word)) => {
                return Err(Failure::usage(format!("{} {key} is not supported; see --map-by", self.flag)));
            }
            (key, value) => self.ignore(&format!("{key} {}", value.display())),
        }
        Ok(())
    }

    /// Acts on one of Open MPI's parameters that stands for an option, and tells whether this is one.
    pub fn honour_parameter(&mut self, key: &str, value: OsString) -> Result<bool> {
        let is_on = !["0", "false", "no", "f", "disabled"].iter().any(|off| value.eq_ignore_ascii_case(off));
        let switched = SWITCHES.iter().find(|(known, _)| *known == key);
        match (key, switched) {
            (_, Some((_, option))) => _ = is_on && (self.stream_option(option)? || self.job_option(option)?),
            ("orte_output_filename", _) => {
                self.joined_value = Some(value);
                self.stream_option("output-filename")?;
            }
            ("mca_base_env_list", _) => {
                for variable in value.as_bytes().split(|&byte| byte == b';').filter(|variable| !variable.is_empty()) {
                    self.joined_value = Some(OsStr::from_bytes(variable).into());
                    self.export()?;
                }
            }
            _ => return self.placing_parameter(key, value, is_on),
        }
        Ok(true)
    }

    fn set(&mut self, setting: &Row, value: impl Into<OsString>) {
        self.options.shared.variables.push((setting.name.into(), value.into()));
    }

    /// Gives all programs this key in `MPI_INFO_ENV`.
    fn set_info(&mut self, key: &str, value: String) {
        self.options.shared.variables.push((info_variable(key), value.into()));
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
        self.set_info("MPI_INITIAL_ERRHANDLER", handler);
        Ok(())
    }

    fn fault_tolerance(&mut self) -> Result<bool> {
        match self.text()?.to_lowercase().as_str() {
            "ulfm" | "mpi" => Ok(true),
            "no" => Ok(false),
            other => Err(self.bad("ulfm or no", other.as_ref())),
        }
    }
}
