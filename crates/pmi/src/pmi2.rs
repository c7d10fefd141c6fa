//! PMI-2, as `srun --mpi=pmi2` serves it. After a PMI-1 `init`, a message is its length in six characters and then
//! `key=value;` fields, in which a semicolon is doubled.

use std::env;
use std::io::Read;
use std::str::FromStr;

use crate::PmiError;
use crate::client::{Facts, Protocol, Result};
use crate::environment::Launch;
use crate::layout::Layout;
use crate::pmi1::Pmi1;
use crate::wire::{LINE_MAX, PROCESS_MAPPING};

const LENGTH_BYTES: usize = 6;

pub(crate) struct Pmi2 {
    line: Pmi1,
    job_id: String,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Reply(String);

impl Reply {
    pub fn read(mut source: impl Read) -> Result<Self> {
        let mut length = [0; LENGTH_BYTES];
        source.read_exact(&mut length)?;
        let text = String::from_utf8_lossy(&length);
        let length = text.trim().parse().ok().filter(|&length| length <= 16 * LINE_MAX);
        let mut body = vec![0; length.ok_or_else(|| PmiError::BadReply { expected: "length", reply: text.into() })?];
        source.read_exact(&mut body)?;
        Ok(Self(String::from_utf8_lossy(&body).into()))
    }

    pub fn field(&self, key: &str) -> Option<String> {
        let escaped = self.0.replace(";;", "\0");
        Some(escaped.split(';').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))?.replace('\0', ";"))
    }

    fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.field(key)?.parse().ok()
    }

    fn found(&self) -> Option<String> {
        self.field("value").filter(|_| self.field("found").is_some_and(|found| found.eq_ignore_ascii_case("true")))
    }
}

impl Pmi2 {
    /// Slurm's sign. Hydra may have inherited it from the `srun` that started it, and has one of its own.
    pub fn job_id() -> Option<String> {
        env::var("PMI_JOBID").ok().filter(|_| env::var_os("MPI_LOCALNRANKS").is_none())
    }

    pub fn join(mut line: Pmi1, job_id: &str, &Launch { rank, size, .. }: &Launch) -> Result<(Self, Facts)> {
        line.command("cmd=init pmi_version=2 pmi_subversion=0\n", "response_to_init")?;
        let mut pmi2 = Self { line, job_id: job_id.into() };
        let appnum =
            pmi2.ask("fullinit", &format!("pmijobid={job_id};pmirank={rank};threaded=FALSE;"))?.number("appnum");
        // Slurm says -1 here, and 0 for the same job over PMIx.
        let appnum = appnum.or(Some(0));
        let universe_size = pmi2.job_attribute("universeSize")?.and_then(|text| text.parse().ok());
        let layout = pmi2.job_attribute(PROCESS_MAPPING)?.and_then(|text| Layout::parse(&text, size));
        Ok((pmi2, Facts { rank, size, appnum, universe_size, layout }))
    }

    fn job_attribute(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.ask("info-getjobattr", &format!("key={key};"))?.found())
    }

    fn send(&self, command: &str, fields: &str) -> Result {
        let body = format!("cmd={command};{fields}");
        Ok(self.line.send(&format!("{:<LENGTH_BYTES$}{body}", body.len()))?)
    }

    fn ask(&mut self, command: &'static str, fields: &str) -> Result<Reply> {
        self.send(command, fields)?;
        let reply = Reply::read(&mut *self.line.socket)?;
        let is_good = reply.field("cmd") == Some(format!("{command}-response")) && reply.number("rc") == Some(0);
        if is_good { Ok(reply) } else { Err(PmiError::BadReply { expected: command, reply: reply.0 }) }
    }
}

impl Protocol for Pmi2 {
    fn put(&mut self, key: &str, value: &str) -> Result {
        self.ask("kvs-put", &format!("key={key};value={value};")).map(drop)
    }

    fn get(&mut self, owner: usize, key: &str) -> Result<Option<String>> {
        Ok(self.ask("kvs-get", &format!("jobid={};srcid={owner};key={key};", self.job_id))?.found())
    }

    fn barrier(&mut self) -> Result {
        self.ask("kvs-fence", "").map(drop)
    }

    fn finalize(&mut self) -> Result {
        self.ask("finalize", "").map(drop)
    }

    fn abort(&mut self, code: i32) {
        let _ = self.send("abort", &format!("isworld=TRUE;msg=error code {code};"));
    }
}
