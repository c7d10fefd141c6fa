//! Reading and writing files. A row picks its routine by type parameters: direction, pointer and manner.

use ferry_core::file::{Access, Data, Direction, Manner, Position, Split};

use super::prelude::*;

/// A type that stands for a value in a row.
pub trait Choice<T> {
    const VALUE: T;
}

pub mod choices {
    use super::*;

    macro_rules! choices {
        ($($name:ident: $type:ident::$variant:ident),*) => {$(
            pub struct $name;

            impl Choice<$type> for $name {
                const VALUE: $type = $type::$variant;
            }
        )*};
    }

    choices! {
        Read: Direction::Read, Write: Direction::Write,
        Own: Position::Individual, Shared: Position::Shared,
        Alone: Manner::Independent, All: Manner::Collective
    }
}

/// The count and the datatype are checked late, so that the other ranks of a collective call learn of a bad one.
type Items = (Address, Late<Count>, Late<Ref<Type>>);

fn describe(direction: Direction, position: Position, manner: Manner, (buf, count, datatype): Items) -> Access {
    let data = || {
        let (count, datatype) = (count.get()?, datatype.get()?);
        Ok(Data { buffer: buf.holding(count, &datatype)?, datatype: datatype.share() })
    };
    Access { direction, position, manner, data: data() }
}

fn complete(file: Ref<File>, access: Access, status: StatusOut) -> Result<()> {
    status.report(file.access(access).into())
}

fn start(file: Ref<File>, access: Access, request: Out<Request>) -> Result<()> {
    request.write(file.request(access)?)
}

pub fn at<D: Choice<Direction>, M: Choice<Manner>>(
    file: Ref<File>,
    offset: isize,
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    status: StatusOut,
) -> Result<()> {
    complete(file, describe(D::VALUE, Position::At(offset), M::VALUE, (buf, count, datatype)), status)
}

pub fn start_at<D: Choice<Direction>, M: Choice<Manner>>(
    file: Ref<File>,
    offset: isize,
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    request: Out<Request>,
) -> Result<()> {
    start(file, describe(D::VALUE, Position::At(offset), M::VALUE, (buf, count, datatype)), request)
}

pub fn at_pointer<D: Choice<Direction>, P: Choice<Position>, M: Choice<Manner>>(
    file: Ref<File>,
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    status: StatusOut,
) -> Result<()> {
    complete(file, describe(D::VALUE, P::VALUE, M::VALUE, (buf, count, datatype)), status)
}

pub fn start_at_pointer<D: Choice<Direction>, P: Choice<Position>, M: Choice<Manner>>(
    file: Ref<File>,
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
    request: Out<Request>,
) -> Result<()> {
    start(file, describe(D::VALUE, P::VALUE, M::VALUE, (buf, count, datatype)), request)
}

pub fn begin_at<D: Choice<Direction>>(
    file: Ref<File>,
    offset: isize,
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
) -> Result<()> {
    file.begin(describe(D::VALUE, Position::At(offset), Manner::Collective, (buf, count, datatype)))
}

pub fn begin<D: Choice<Direction>, P: Choice<Position>>(
    file: Ref<File>,
    buf: Address,
    count: Late<Count>,
    datatype: Late<Ref<Type>>,
) -> Result<()> {
    file.begin(describe(D::VALUE, P::VALUE, Manner::Collective, (buf, count, datatype)))
}

pub fn end_at<D: Choice<Direction>>(file: Ref<File>, _buf: Address, status: StatusOut) -> Result<()> {
    status.write(file.end(Split::new(D::VALUE, Position::At(0)))?)
}

pub fn end<D: Choice<Direction>, P: Choice<Position>>(file: Ref<File>, _buf: Address, status: StatusOut) -> Result<()> {
    status.write(file.end(Split::new(D::VALUE, P::VALUE))?)
}
