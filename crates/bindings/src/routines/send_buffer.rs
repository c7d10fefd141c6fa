//! The buffers of buffered sends.

use ferry_core::progress::{Endpoint, Runner};
use ferry_core::send_buffer::{Attachment, SendBuffer};

use super::prelude::*;

/// A buffer's sends may be on any endpoint, and wake this one when they end.
fn endpoint() -> &'static Endpoint {
    runtime().progress.first_endpoint()
}

pub fn attach(place: &SendBuffer, buffer: Address, size: Late<usize>) -> Result<()> {
    if buffer.is(c::BUFFER_AUTOMATIC) {
        return place.attach(Attachment::Automatic);
    }
    let (address, size) = (buffer.get(), size.get()?);
    ensure!(address != 0 || size == 0, Buffer, "buffer is a null pointer, but size is {size}");
    place.attach(Attachment::Memory { address, size })
}

/// With no buffer attached it gives a null one, which libraries rely on to save and restore the program's.
pub fn detach(place: &SendBuffer, buffer_addr: Address, size: Out<Option<usize>>) -> Result<()> {
    buffer_addr.write_address(0)?;
    let (address, len) = match place.detach(endpoint())? {
        Some(Attachment::Memory { address, size }) => (address, size),
        Some(Attachment::Automatic) => (c::BUFFER_AUTOMATIC.size(), 0),
        None => (0, 0),
    };
    buffer_addr.write_address(address)?;
    size.write_if_it_fits(Some(len))
}

pub fn flush(place: &SendBuffer) -> Result<()> {
    endpoint().block_on(place.flush(endpoint()))
}

pub fn iflush(place: &SendBuffer, request: Out<Request>) -> Result<()> {
    let task = endpoint().spawn(Runner::AnyThread, place.flush(endpoint()));
    request.write(runtime().requests.add(endpoint(), task.into())?)
}

pub fn buffer_attach(buffer: Address, size: Late<usize>) -> Result<()> {
    attach(&runtime().send_buffer, buffer, size)
}

pub fn buffer_detach(buffer_addr: Address, size: Out<Option<usize>>) -> Result<()> {
    detach(&runtime().send_buffer, buffer_addr, size)
}

pub fn buffer_flush() -> Result<()> {
    flush(&runtime().send_buffer)
}

pub fn buffer_iflush(request: Out<Request>) -> Result<()> {
    iflush(&runtime().send_buffer, request)
}

pub fn comm_attach_buffer(comm: Ref<Comm>, buffer: Address, size: Late<usize>) -> Result<()> {
    attach(&comm.send_buffer, buffer, size)
}

pub fn comm_detach_buffer(comm: Ref<Comm>, buffer_addr: Address, size: Out<Option<usize>>) -> Result<()> {
    detach(&comm.send_buffer, buffer_addr, size)
}

pub fn comm_flush_buffer(comm: Ref<Comm>) -> Result<()> {
    flush(&comm.send_buffer)
}

pub fn comm_iflush_buffer(comm: Ref<Comm>, request: Out<Request>) -> Result<()> {
    iflush(&comm.send_buffer, request)
}
