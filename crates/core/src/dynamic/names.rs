//! Name publishing. A name is seen by all of this user's processes on this host, while its publisher lives.

use std::io::ErrorKind;

use ferry_transport::stream::names;

use super::in_background;
use crate::error::Result;
use crate::process::Process;
use crate::{ensure, error};

/// What fits `MPI_MAX_PORT_NAME` in every ABI.
const LONGEST_PORT: usize = 255;

pub fn publish(service: &[u8], port: &[u8]) -> Result<()> {
    ensure!((1..=LONGEST_PORT).contains(&port.len()), Port, "port_name must have 1 to {LONGEST_PORT} bytes");
    names::publish(service, port.into()).map_err(|cause| match cause.kind() {
        ErrorKind::AddrInUse => {
            error!(Service, "service_name is \"{}\": it is published already", service.escape_ascii())
        }
        _ => error!(Other, "cannot publish the name: {cause}"),
    })
}

pub fn look_up(process: &Process, service: &[u8]) -> Result<Vec<u8>> {
    let wanted = service.to_vec();
    let found = in_background(process, move || names::look_up(&wanted));
    found.map_err(|cause| error!(Name, "service_name is \"{}\": it is not published ({cause})", service.escape_ascii()))
}

pub fn unpublish(process: &Process, service: &[u8], port: &[u8]) -> Result<()> {
    let (wanted, port) = (service.to_vec(), port.to_vec());
    let withdrawn = in_background(process, move || names::withdraw(&wanted, &port)).unwrap_or(false);
    ensure!(withdrawn, Service, "service_name is \"{}\": it is not published with that port", service.escape_ascii());
    Ok(())
}
