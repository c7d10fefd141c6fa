//! Other launchers' options that job scripts carry, and that Ferry does not act on.

use super::parser::Parser;
use crate::failure::{Failure, Result};

/// They ask for what Ferry does anyway.
const NEEDLESS: &str = "oversubscribe allow-run-as-root envall genvall fwd-environment byslot bycore \
    enable-auto-cleanup disable-recovery get-stack-traces report-state-on-timeout disable-x noprefix no-app-prefix";

/// These and the next cannot change what a program computes.
const IGNORED: &str = "v verbose d debug-devel debug-daemons debug-daemons-file leave-session-attached show-progress \
    display-allocation display-devel-allocation display-devel-map display-topo display-comm display-comm-finalize \
    output-proctable nooversubscribe bysocket hetero-nodes print-all-exitcodes report-child-jobs-separately \
    timestamp-output prepend-timestamp xml no-aggregate-help enable-x enable-hostname-propagation \
    disable-hostname-propagation hybrid-hosts pmi-port silent-abort prot";

const IGNORED_WITH_VALUE: &str = "rank-by rmk localhost nameserver demux topolib order-nodes membind cpu-set \
    cpu-list cpu-bind soft arch file prefix pmix-prefix app-pmix-prefix launch-agent tune am tmpdir max-vm-size \
    max-restarts spawn-timeout forward-signals gpu-support stream-buffering output-filename output-directory \
    output-from report-uri report-pid personality runtime-options";

/// Without these, the job would not be the one that was asked for. Each row has what to do instead.
const REFUSED: [(&str, &str); 9] = [
    ("rankfile rf rankmap", "name each rank's host in turn with -host, and see --bind-to"),
    ("nolocal skip-launch-node add-host add-hostfile hosts-group", "name the hosts with -host or -hostfile"),
    ("preload-binary preload-files", "put the files on every host first"),
    ("s", "choose the rank that reads with --stdin, and put the program on every host first"),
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
        }
        Ok([NEEDLESS, IGNORED, IGNORED_WITH_VALUE].into_iter().any(is_in))
    }
}
