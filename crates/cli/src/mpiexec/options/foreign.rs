//! Other launchers' options that job scripts carry, and that Ferry does not act on.

use super::parser::Parser;
use crate::failure::{Failure, Result};

/// They ask for what Ferry does anyway, or concern the inner workings of the other launcher.
const NEEDLESS: &str = "allow-run-as-root envall genvall fwd-environment enable-auto-cleanup disable-recovery \
    get-stack-traces report-state-on-timeout disable-x noprefix no-app-prefix hetero-nodes no-aggregate-help \
    v verbose d debug-devel debug-daemons debug-daemons-file leave-session-attached show-progress do-not-resolve \
    enable-hostname-propagation disable-hostname-propagation hybrid-hosts pmi-port novm use-regexp";

const NEEDLESS_WITH_VALUE: &str = "localhost demux topolib prefix pmix-prefix app-pmix-prefix launch-agent tmpdir \
    personality";

/// These and the next cannot change what a program computes.
const IGNORED: &str = "display-comm display-comm-finalize output-proctable print-all-exitcodes \
    report-child-jobs-separately enable-x silent-abort prot";

const IGNORED_WITH_VALUE: &str = "tune am nameserver max-restarts spawn-timeout forward-signals gpu-support \
    report-uri report-pid runtime-options";

/// Without these, the job would not be the one that was asked for. Each row has what to do instead.
const REFUSED: [(&str, &str); 7] = [
    ("add-host add-hostfile hosts-group max-vm-size", "name the hosts with -host or -hostfile"),
    ("preload-binary preload-files", "put the files on every host first"),
    ("gpus-per-proc gpu-subdevs-per-proc", "pick each rank's devices in a script, by MPI_LOCALRANKID"),
    ("unset-env prepend-env append-env", "give the whole value with -x, or use -genvlist"),
    ("xterm gdb gtool gtoolfile aps mps exec-agent", "put the tool in front of the program"),
    ("stop-on-exec stop-in-init stop-in-app do-not-launch", "mpiexec always starts the ranks and lets them run"),
    ("set-cwd-to-session-dir", "name a folder with -wdir"),
];

impl Parser {
    pub fn foreign_option(&mut self, name: &str) -> Result<bool> {
        let is_in = |list: &str| list.split(' ').any(|known| known == name);
        if let Some((_, advice)) = REFUSED.iter().find(|(names, _)| is_in(names)) {
            return Err(Failure::usage(format!("{} is not supported; {advice}", self.flag)));
        }
        if is_in(IGNORED) {
            self.ignore("");
        } else if is_in(IGNORED_WITH_VALUE) {
            self.text().map(|value| self.ignore(&value))?;
        } else if is_in(NEEDLESS_WITH_VALUE) {
            self.value()?;
        }
        Ok([NEEDLESS, NEEDLESS_WITH_VALUE, IGNORED, IGNORED_WITH_VALUE].into_iter().any(is_in))
    }
}
