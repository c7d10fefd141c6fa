//! Other launchers' options that job scripts carry, and that Ferry has no use for or serves in its own way.

use super::parser::Parser;
use crate::failure::{Failure, Result};

/// They ask for what Ferry does anyway.
const NEEDLESS: &str = "allow-run-as-root envall genvall fwd-environment enable-auto-cleanup disable-recovery \
    get-stack-traces report-state-on-timeout disable-x noprefix no-app-prefix hetero-nodes no-aggregate-help";

/// They ask the launcher to tell what it does.
const VERBOSE: &str = "v verbose d debug-devel debug-daemons debug-daemons-file show-progress display-comm \
    display-comm-finalize prot";

/// These and the next set up parts of the other launcher that Ferry does without.
const INTERNAL: &str = "leave-session-attached do-not-resolve enable-hostname-propagation \
    disable-hostname-propagation hybrid-hosts pmi-port novm use-regexp silent-abort";

const INTERNAL_WITH_VALUE: &str = "localhost demux topolib prefix pmix-prefix app-pmix-prefix launch-agent tmpdir \
    personality nameserver spawn-timeout gpu-support";

/// The signals that ranks get from mpiexec.
const FORWARDED: &str = "usr1 usr2 alrm int term hup quit tstp cont";

/// Without these, the job would not be the one that was asked for. Each row has what to do instead.
const REFUSED: [(&str, &str); 11] = [
    ("add-host add-hostfile hosts-group max-vm-size", "name the hosts with -host or -hostfile"),
    ("preload-binary preload-files", "put the files on every host first"),
    ("gpu-subdevs-per-proc", "see --gpus-per-rank"),
    ("unset-env prepend-env append-env", "give the whole value with -x, or use -genvlist"),
    ("xterm gdb gtool gtoolfile aps mps exec-agent", "put the tool in front of the program"),
    ("stop-on-exec stop-in-init stop-in-app do-not-launch", "mpiexec always starts the ranks and lets them run"),
    ("enable-x", "give -launcher-exec 'ssh -X'"),
    ("report-pid report-uri", "the shell has the process id in $!, and ferry status finds the job"),
    ("report-child-jobs-separately", "end a spawned program with code 0 if its outcome must not count"),
    ("runtime-options", "see --timeout, --with-ft and --report-bindings"),
    ("set-cwd-to-session-dir", "name a folder with -wdir"),
];

impl Parser {
    pub fn foreign_option(&mut self, name: &str) -> Result<bool> {
        let is_in = |list: &str| list.split(' ').any(|known| known == name);
        if let Some((_, advice)) = REFUSED.iter().find(|(names, _)| is_in(names)) {
            return Err(Failure::usage(format!("{} is not supported; {advice}", self.flag)));
        }
        match name {
            "tune" | "am" => self.text().map(|file| self.ignore(&file))?,
            "max-restarts" => self.only("0, since no rank is restarted", |count| count == "0")?,
            "forward-signals" => {
                self.only(&format!("some of {FORWARDED}"), |list| list.split(',').all(is_forwarded))?
            }
            "print-all-exitcodes" => self.options.reports_exits = true,
            _ if is_in(VERBOSE) => (self.options.placement.is_reported, self.options.reports_exits) = (true, true),
            _ if is_in(INTERNAL_WITH_VALUE) => drop(self.value()?),
            _ => return Ok(is_in(NEEDLESS) || is_in(INTERNAL)),
        }
        Ok(true)
    }

    /// For an option of which some values are needless.
    fn only(&mut self, expected: &str, is_needless: impl Fn(&str) -> bool) -> Result<()> {
        let text = self.text()?;
        if is_needless(&text.to_lowercase()) { Ok(()) } else { Err(self.bad(expected, text.as_ref())) }
    }
}

fn is_forwarded(signal: &str) -> bool {
    FORWARDED.split(' ').any(|known| known == signal.trim_start_matches("sig"))
}
