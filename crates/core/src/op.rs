//! Reduction operations as programs hold them.

use std::sync::Arc;

use ferry_datatype::{BuiltinOp, Reduction, Source, Target};

use crate::error;
use crate::error::{Error, Result};
use crate::object::Identity;
use crate::types::Type;

/// Given `left`, `right` and their datatype, it sets `right = left op right`.
type Function = Arc<dyn Fn(Source<'_>, Target<'_>, &Arc<Type>) + Send + Sync>;

pub struct Op {
    identity: Identity,
    kind: Origin,
}

crate::object!(Op);

enum Origin {
    Builtin(BuiltinOp),
    User { commutative: bool, function: Function },
}

impl Op {
    pub fn predefined(name: &str) -> Option<Arc<Op>> {
        let op = BuiltinOp::from_name(name)?;
        Some(Arc::new(Op { identity: Identity::predefined(op.name()), kind: Origin::Builtin(op) }))
    }

    pub fn user(
        commutative: bool,
        function: impl Fn(Source<'_>, Target<'_>, &Arc<Type>) + Send + Sync + 'static,
    ) -> Arc<Op> {
        Arc::new(Op { identity: Identity::default(), kind: Origin::User { commutative, function: Arc::new(function) } })
    }

    #[inline(always)]
    pub fn builtin(&self) -> Option<BuiltinOp> {
        if let Origin::Builtin(op) = self.kind { Some(op) } else { None }
    }

    pub fn is_commutative(&self) -> bool {
        match self.kind {
            Origin::Builtin(op) => op.is_commutative(),
            Origin::User { commutative, .. } => commutative,
        }
    }

    /// The operation on items of this type, for a collective or a local reduction. It outlives both handles.
    #[inline(always)]
    pub fn reduction(&self, datatype: &Arc<Type>) -> Result<Reduction> {
        match &self.kind {
            Origin::Builtin(op @ (BuiltinOp::Replace | BuiltinOp::NoOp)) => Err(one_sided_only(*op)),
            Origin::Builtin(op) => Reduction::builtin(*op, datatype.map()).ok_or_else(|| undefined_on(*op, datatype)),
            Origin::User { commutative, function } => Ok(bind(*commutative, function.clone(), datatype.clone())),
        }
    }
}

fn bind(commutative: bool, function: Function, datatype: Arc<Type>) -> Reduction {
    Reduction::user(commutative, Arc::new(move |left, right| function(left, right, &datatype)))
}

#[cold]
fn one_sided_only(op: BuiltinOp) -> Error {
    error!(Op, "op is {}, which only one-sided calls can use", op.name())
}

#[cold]
fn undefined_on(op: BuiltinOp, datatype: &Type) -> Error {
    let items = datatype.map().uniform().map_or("a datatype that mixes several types", |items| items.name());
    error!(Op, "op is {}, which is not defined on {items}", op.name())
}
