//! The ports that the program has opened.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::Arc;

use ferry_transport::stream::{Port, PortName};

use super::in_background;
use crate::error;
use crate::error::Result;
use crate::runtime::{connections, peers};
use crate::sync::Mutex;

struct Opened {
    port: Port,
    /// Becomes readable when the port is closed, which ends an accept in another thread.
    closed: PipeReader,
}

static PORTS: Mutex<Vec<(Arc<Opened>, PipeWriter)>> = Mutex::new(Vec::new());

/// Other hosts can call it if they can call this job.
pub(super) fn new_port() -> io::Result<Port> {
    let mut port = Port::open()?;
    if peers::is_open() {
        connections::listen(|interface| port.listen_on(interface))?;
    }
    Ok(port)
}

/// Gives the port's name.
pub fn open_port() -> Result<String> {
    let opened = new_port().and_then(|port| Ok((port, io::pipe()?)));
    let (port, (closed, open)) = opened.map_err(|cause| error!(Other, "cannot open a port: {cause}"))?;
    let name = port.name.to_string();
    PORTS.lock().push((Arc::new(Opened { port, closed }), open));
    Ok(name)
}

pub fn close_port(name: &[u8]) -> Result<()> {
    let opened = find(name)?;
    PORTS.lock().retain(|(other, _)| !Arc::ptr_eq(other, &opened));
    Ok(())
}

pub(super) fn parse(name: &[u8]) -> Result<PortName> {
    let parsed = str::from_utf8(name).ok().and_then(|name| name.trim().parse().ok());
    parsed.ok_or_else(|| error!(Port, "port_name is \"{}\": MPI_Open_port gives no such name", name.escape_ascii()))
}

fn find(name: &[u8]) -> Result<Arc<Opened>> {
    let name = parse(name)?;
    let found = PORTS.lock().iter().find(|(opened, _)| opened.port.name == name).map(|(opened, _)| opened.clone());
    found.ok_or_else(|| error!(Port, "port_name names no port that this process has open"))
}

/// Waits for a caller, and trades `message` for its own.
pub(super) fn accept(name: &[u8], message: Vec<u8>) -> Result<Vec<u8>> {
    let opened = find(name)?;
    let answer = in_background(move || opened.port.accept(&message, opened.closed.as_fd()));
    answer.map_err(|cause| error!(Port, "cannot accept: {cause}"))?.ok_or_else(|| error!(Port, "the port was closed"))
}
