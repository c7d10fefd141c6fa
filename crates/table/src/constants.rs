//! `api/abis.txt` and `api/constants.txt`.

use anyhow::{Context, Result, bail};

pub struct Abi {
    pub name: String,
    pub soname: String,
    /// The size of the exported objects of each C type.
    pub object_sizes: Vec<(String, usize)>,
}

impl Abi {
    pub(crate) fn parse(row: &str) -> Result<Abi> {
        let [name, soname, sizes @ ..] = &row.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("too few columns")
        };
        let size = |word: &&str| {
            let (c_type, bytes) = word.split_once('=').context("expected TYPE=BYTES")?;
            Ok((c_type.into(), bytes.parse()?))
        };
        Ok(Abi {
            name: name.to_string(),
            soname: soname.to_string(),
            object_sizes: sizes.iter().map(size).collect::<Result<_>>()?,
        })
    }
}

pub struct Constant {
    pub name: String,
    /// `None` for a fact about the ABI that no header declares.
    pub c_type: Option<String>,
    /// One for each ABI.
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Absent,
    Number(i64),
    Variable(i64),
    Object { symbol: String, fortran: i64 },
    Function { symbol: String, target: String },
}

impl Constant {
    pub(crate) fn parse(row: &str) -> Result<Constant> {
        let [name, c_type, values @ ..] = &row.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("too few columns")
        };
        let values = values.iter().map(|word| Value::parse(word)).collect::<Result<_>>()?;
        Ok(Constant { name: name.to_string(), c_type: (*c_type != "-").then(|| c_type.to_string()), values })
    }
}

impl Value {
    fn parse(word: &str) -> Result<Value> {
        Ok(if word == "-" {
            Value::Absent
        } else if let Some(held) = word.strip_prefix('*') {
            Value::Variable(number(held)?)
        } else if let Some((symbol, fortran)) = word.strip_prefix('&').and_then(|object| object.split_once(':')) {
            Value::Object { symbol: symbol.into(), fortran: number(fortran)? }
        } else if let Some((symbol, target)) = word.split_once('=') {
            Value::Function { symbol: symbol.into(), target: target.into() }
        } else {
            Value::Number(number(word)?)
        })
    }

    /// The value as a Fortran integer, if it has one.
    pub fn fortran(&self) -> Option<i32> {
        match self {
            Value::Number(number) | Value::Object { fortran: number, .. } => Some(*number as i32),
            _ => None,
        }
    }
}

fn number(word: &str) -> Result<i64> {
    Ok(word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| i64::from_str_radix(digits, 16))?)
}
