//! What follows the ranks' end or the job's failure: the survivors, the agents, and the rest of the output.

use std::io;
use std::time::{Duration, Instant};

use super::Supervisor;
use crate::failure::Failure;
use crate::mpiexec::{reaper, watch};

/// How long a job that was told to end waits for a stalled reader of its output.
const STALLED_READER: Duration = Duration::from_secs(1);
/// How long agents get to finish once their ranks' time is up, and ssh or srun to exit after that.
const AGENTS_EXIT: Duration = Duration::from_secs(3);

impl Supervisor<'_> {
    pub(super) fn close(&mut self, is_spawned: bool) -> io::Result<()> {
        // The grace was for the ranks.
        self.limit.take_if(|_| self.hurried);
        self.see_out_local_ranks()?;
        self.dismiss_agents()?;
        self.verdict.explain(&self.diagnosis.explanation(self.verdict.ended()));
        if is_spawned && self.hurried {
            // The signal came from the parents' supervisor, which gives the reason.
            self.verdict.take_message();
        }
        self.deliver_rest()
    }

    fn see_out_local_ranks(&mut self) -> io::Result<()> {
        while let Some(local) = &mut self.local {
            if self.verdict.ended() {
                local.terminate(self.patience);
            }
            if local.is_over(&mut self.output) {
                local.kill_rest();
                break;
            }
            let deadline = local.deadline();
            self.step(deadline)?;
        }
        self.local = None;
        Ok(())
    }

    /// Waits until the agents have ended their ranks and delivered their output.
    fn dismiss_agents(&mut self) -> io::Result<()> {
        let (mut told, mut latest) = (None, None);
        while let Some(agents) = self.agents.as_mut().filter(|agents| agents.are_linked() || agents.have_commands()) {
            if self.verdict.ended() && told.replace(self.patience) != Some(self.patience) {
                agents.end(self.patience);
            }
            latest = latest.map(|at: Instant| agents.last_record.map_or(at, |last| at.max(last + AGENTS_EXIT)));
            let wait = AGENTS_EXIT + if agents.are_linked() { self.patience } else { Duration::ZERO };
            if (self.hurried || !agents.are_linked()) && *latest.get_or_insert(Instant::now() + wait) <= Instant::now()
            {
                break;
            }
            self.step(latest)?;
        }
        if let Some(agents) = self.agents.take() {
            agents.kill_commands();
            if self.verdict.ended() || self.hurried {
                reaper::kill_descendants();
            }
        }
        Ok(())
    }

    /// Writes out what the dead ranks left in their pipes, and then why the job ended.
    fn deliver_rest(&mut self) -> io::Result<()> {
        loop {
            self.output.drain();
            self.flush();
            if !self.output.sink.is_empty() {
                if !self.wait_for_reader()? {
                    self.verdict.end(Failure::new(1, ""));
                    return Ok(());
                }
            } else if self.output.all_closed() {
                let Some(message) = self.verdict.take_message() else { return Ok(()) };
                self.output.say(&message);
            }
        }
    }

    /// Tells whether to go on writing.
    fn wait_for_reader(&mut self) -> io::Result<bool> {
        let patience = self.hurried.then(|| Instant::now() + STALLED_READER);
        let lifeline = watch::readable(&self.lifeline).filter(|_| !self.hurried);
        let [notice, writable] = watch::wait([lifeline, self.output.sink.interest()], patience)?;
        if notice {
            self.take_notice();
        }
        Ok(notice || writable)
    }
}
