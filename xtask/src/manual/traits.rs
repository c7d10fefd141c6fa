//! What the API table says of a page's routines, as the names that `== when` entries ask for.

use ferry_table::{Direction, Form, Parameter, Passing, Routine};

/// Each trait, and the routine or the parameter that has it.
pub fn of(routines: &[&Routine]) -> Vec<(String, String)> {
    let mut traits = Vec::new();
    for routine in routines {
        let own = of_routine(routine).into_iter().map(|name| (name, routine.name.clone()));
        traits.extend(own.filter(|(name, _)| !routine.is_large || name == "large"));
        for parameter in &routine.parameters {
            traits.extend(of_parameter(parameter).into_iter().map(|name| (name, parameter.name.clone())));
        }
    }
    traits
}

/// What `{}` stands for: the routines or the parameters that have one of an entry's traits.
pub fn subjects(having: &[&str], routines: &[&Routine]) -> String {
    let mut names: Vec<_> = Vec::new();
    for name in having.iter().map(|name| format!("`{name}`")) {
        names.extend((!names.contains(&name)).then_some(name));
    }
    let is_all = routines.iter().all(|routine| routine.is_large || having.contains(&&*routine.name));
    match &names[..] {
        [_, _, _, ..] if is_all => "any of these routines".into(),
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => names.concat(),
    }
}

pub fn direction(parameter: &Parameter) -> &'static str {
    match parameter.direction {
        Direction::In => "in",
        Direction::Out => "out",
        Direction::InOut => "inout",
    }
}

fn of_routine(routine: &Routine) -> Vec<String> {
    let flags = [
        ("always", true),
        ("signals", true),
        ("code", routine.returns.is_none()),
        ("anytime", routine.anytime),
        ("running", !routine.anytime),
        ("large", routine.is_large),
        ("nonblocking", routine.form == Some(Form::Nonblocking)),
        ("persistent", matches!(routine.form, Some(Form::Persistent { .. }))),
        ("hinted", routine.form == Some(Form::Persistent { hinted: true })),
        ("removed", routine.removed),
    ];
    let handler = routine.raises.as_deref().map(|kind| format!("raises:{kind}")).or_else(|| {
        let owner = routine.owner().map_or("none", |owner| &owner.kind.name);
        routine.returns.is_none().then(|| format!("owner:{owner}"))
    });
    let only = routine.only.as_ref().map(|abis| format!("only:{}", abis.join(",")));
    flags.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name.into()).chain(handler).chain(only).collect()
}

fn of_parameter(parameter: &Parameter) -> Vec<String> {
    let is_input = parameter.direction == Direction::In || parameter.kind.name == "buffer";
    let by_address = parameter.shape.passing != Passing::Pointer && !parameter.is_by_value();
    let kind = format!("{}:{}", direction(parameter), parameter.kind.name);
    let named = is_input.then(|| format!("arg:{}", parameter.name));
    [Some(kind), named, by_address.then(|| "by_address".into())].into_iter().flatten().collect()
}
