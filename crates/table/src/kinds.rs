//! `api/kinds.txt`.

use anyhow::{Result, bail};

#[derive(Clone, Debug)]
pub struct Kind {
    pub name: String,
    /// Errors go to this parameter's handler.
    pub is_owner: bool,
    pub shape: Shape,
    /// In large-count forms, if it differs.
    pub large: Option<Shape>,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub passing: Passing,
    pub c_type: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Int,
    Long,
    Handle,
    Double,
    Pointer,
}

impl Kind {
    pub(crate) fn parse(row: &str) -> Result<Kind> {
        let (name, passing, c_type, large) = match row.split('|').map(str::trim).collect::<Vec<_>>()[..] {
            [name, passing, c_type] => (name, passing, c_type, None),
            [name, passing, c_type, large, large_type] => {
                (name, passing, c_type, Some(Shape::parse(large, large_type)?))
            }
            _ => bail!("expected three or five columns"),
        };
        let owned = passing.strip_suffix(" owner");
        Ok(Kind {
            name: name.into(),
            is_owner: owned.is_some(),
            shape: Shape::parse(owned.unwrap_or(passing), c_type)?,
            large,
        })
    }
}

impl Shape {
    fn parse(passing: &str, c_type: &str) -> Result<Shape> {
        let passing = match passing {
            "int" => Passing::Int,
            "long" => Passing::Long,
            "handle" => Passing::Handle,
            "double" => Passing::Double,
            "pointer" => Passing::Pointer,
            other => bail!("nothing is passed as {other}"),
        };
        Ok(Shape { passing, c_type: c_type.into() })
    }
}
