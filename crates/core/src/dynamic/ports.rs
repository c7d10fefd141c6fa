//! The ports that the program has opened.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::Arc;

use ferry_transport::stream::{Port, PortName};

use super::in_background;
use crate::error;
use crate::error::Result;
use crate::process::Process;
use crate::sync::Mutex;

struct Opened {
    port: Port,
    /// Becomes readable when the port is closed, which ends an accept in another thread.
    closed: PipeReader,
}

pub struct Ports(Mutex<Vec<(Arc<Opened>, PipeWriter)>>);

/// Other hosts can call it if they can call this job.
pub(super) fn new_port(process: &Process) -> io::Result<Port> {
    let mut port = Port::open()?;
    if process.is_open() {
        process.listen(|interface| port.listen_on(interface))?;
    }
    Ok(port)
}

pub(super) fn parse(name: &[u8]) -> Result<PortName> {
    let parsed = str::from_utf8(name).ok().and_then(|name| name.trim().parse().ok());
    parsed.ok_or_else(|| error!(Port, "port_name is \"{}\": MPI_Open_port gives no such name", name.escape_ascii()))
}

impl Ports {
    pub const fn none() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Gives the port's name.
    pub fn open(&self, process: &Process) -> Result<String> {
        let opened = new_port(process).and_then(|port| Ok((port, io::pipe()?)));
        let (port, (closed, open)) = opened.map_err(|cause| error!(Other, "cannot open a port: {cause}"))?;
        let name = port.name.to_string();
        self.0.lock().push((Arc::new(Opened { port, closed }), open));
        Ok(name)
    }

    pub fn close(&self, name: &[u8]) -> Result<()> {
        let opened = self.find(name)?;
        self.0.lock().retain(|(other, _)| !Arc::ptr_eq(other, &opened));
        Ok(())
    }

    fn find(&self, name: &[u8]) -> Result<Arc<Opened>> {
        let name = parse(name)?;
        let found = self.0.lock().iter().find(|(opened, _)| opened.port.name == name).map(|(opened, _)| opened.clone());
        found.ok_or_else(|| error!(Port, "port_name names no port that this process has open"))
    }

    /// Waits for a caller, and trades `message` for its own.
    pub(super) fn accept(&self, process: &Process, name: &[u8], message: Vec<u8>) -> Result<Vec<u8>> {
        let opened = self.find(name)?;
        let answer = in_background(process, move || opened.port.accept(&message, opened.closed.as_fd()));
        answer
            .map_err(|cause| error!(Port, "cannot accept: {cause}"))?
            .ok_or_else(|| error!(Port, "the port was closed"))
    }
}
