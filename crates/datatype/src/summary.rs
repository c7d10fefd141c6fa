//! The size, bounds and other facts of a type map that are known without walking it.

use crate::datatype::Member;
use crate::signature::Signature;
use crate::{Predefined, Result, TypeError};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    pub size: usize,
    /// The greatest count of items whose data is one run.
    pub dense_limit: usize,
    pub true_lower: isize,
    pub true_extent: isize,
    pub lower: isize,
    pub extent: isize,
    /// Whether the bound was set by a resize or a marker, and so overrides the data around it.
    pub explicit_lower: bool,
    pub explicit_upper: bool,
    pub uniform: Option<Predefined>,
    pub alignment: usize,
    pub elements: usize,
    pub external32_size: usize,
    pub signature: Signature,
    pub depth: usize,
}

pub(crate) static PREDEFINED: [Summary; Predefined::ALL.len()] = {
    let mut table = [Summary::EMPTY; Predefined::ALL.len()];
    let mut index = 0;
    while index < table.len() {
        table[index] = Summary::predefined(Predefined::ALL[index]);
        index += 1;
    }
    table
};

/// How the bounds of a new type follow from its members.
#[derive(Clone, Copy)]
pub(crate) enum Bounds {
    /// Padded as a C compiler pads a struct, unless a member has an explicit upper bound.
    Aligned,
    Explicit {
        lower: isize,
        extent: isize,
    },
}

impl Summary {
    const EMPTY: Summary = Summary {
        size: 0,
        dense_limit: usize::MAX,
        true_lower: 0,
        true_extent: 0,
        lower: 0,
        extent: 0,
        explicit_lower: false,
        explicit_upper: false,
        uniform: None,
        alignment: 1,
        elements: 0,
        external32_size: 0,
        signature: Signature::EMPTY,
        depth: 0,
    };

    const fn predefined(predefined: Predefined) -> Summary {
        let size = predefined.size();
        let (span, elements, signature) = match predefined.pair() {
            Some((value, index, at)) => (at + index.size(), 2, Signature::of(value).then(Signature::of(index))),
            None if size == 0 => (0, 0, Signature::EMPTY),
            None => (size, 1, Signature::of(predefined)),
        };
        let mut summary = Summary {
            size,
            true_extent: span as isize,
            extent: span.next_multiple_of(predefined.alignment()) as isize,
            explicit_lower: matches!(predefined, Predefined::Lb),
            explicit_upper: matches!(predefined, Predefined::Ub),
            uniform: Some(predefined),
            alignment: predefined.alignment(),
            elements,
            external32_size: predefined.external32_size(),
            signature,
            ..Summary::EMPTY
        };
        summary.set_dense_limit(span == size);
        summary
    }

    pub fn derived(members: &[Member], bounds: Bounds) -> Result<Summary> {
        let mut summary = Summary::EMPTY;
        let mut reach = Reach::default();
        for member in members.iter().filter(|member| member.count > 0) {
            summary.add_data(member.datatype.summary(), member.count)?;
            reach.include(member)?;
        }
        if summary.size == 0 {
            summary.uniform = members.first().and_then(|member| member.datatype.uniform());
        }
        (summary.true_lower, summary.true_extent) = reach.data.lower_and_extent()?;
        summary.set_bounds(&reach, bounds)?;
        Ok(summary)
    }

    pub const fn set_dense_limit(&mut self, one_run: bool) {
        let tiles = self.size == 0 || (one_run && self.extent == self.size as isize);
        self.dense_limit = if tiles { usize::MAX } else { one_run as usize };
    }

    fn add_data(&mut self, part: &Summary, count: usize) -> Result<()> {
        if part.size == 0 {
            return Ok(());
        }
        self.uniform = part.uniform.filter(|_| self.size == 0 || self.uniform == part.uniform);
        self.size = narrow(part.size as i128 * count as i128 + self.size as i128)? as usize;
        // Neither of these can exceed the size.
        self.elements += part.elements * count;
        self.external32_size += part.external32_size * count;
        self.signature = self.signature.then(part.signature.repeated(count));
        self.alignment = self.alignment.max(part.alignment);
        self.depth = self.depth.max(part.depth + 1);
        Ok(())
    }

    fn set_bounds(&mut self, reach: &Reach, bounds: Bounds) -> Result<()> {
        (self.explicit_lower, self.explicit_upper) = (reach.explicit.lower.is_some(), reach.explicit.upper.is_some());
        let mut span =
            Span { lower: reach.explicit.lower.or(reach.all.lower), upper: reach.explicit.upper.or(reach.all.upper) };
        match bounds {
            Bounds::Explicit { lower, extent } => {
                (self.explicit_lower, self.explicit_upper) = (true, true);
                span = Span { lower: Some(lower), upper: Some(lower.checked_add(extent).ok_or(TypeError::Overflow)?) };
            }
            Bounds::Aligned if !self.explicit_upper => span.pad(self.alignment)?,
            Bounds::Aligned => {}
        }
        (self.lower, self.extent) = span.lower_and_extent()?;
        Ok(())
    }
}

fn narrow(wide: i128) -> Result<isize> {
    wide.try_into().map_err(|_| TypeError::Overflow)
}

#[derive(Default)]
struct Span {
    lower: Option<isize>,
    upper: Option<isize>,
}

impl Span {
    fn lower_to(&mut self, lower: isize) {
        self.lower = Some(self.lower.map_or(lower, |known| known.min(lower)));
    }

    fn raise_to(&mut self, upper: isize) {
        self.upper = self.upper.max(Some(upper));
    }

    fn pad(&mut self, alignment: usize) -> Result<()> {
        let (lower, extent) = self.lower_and_extent()?;
        let padding = (-(extent as i128)).rem_euclid(alignment as i128);
        self.upper = Some(narrow(lower as i128 + extent as i128 + padding)?);
        Ok(())
    }

    fn lower_and_extent(&self) -> Result<(isize, isize)> {
        let lower = self.lower.unwrap_or(0);
        Ok((lower, self.upper.unwrap_or(0).checked_sub(lower).ok_or(TypeError::Overflow)?))
    }
}

/// How far the members seen so far reach: their data, their bounds, and their explicit bounds alone.
#[derive(Default)]
struct Reach {
    data: Span,
    all: Span,
    explicit: Span,
}

impl Reach {
    fn include(&mut self, member: &Member) -> Result<()> {
        let part = member.datatype.summary();
        if part.size == 0 && !part.explicit_lower && !part.explicit_upper {
            return Ok(());
        }
        let travel = narrow((member.count - 1) as i128 * member.stride as i128)? as i128;
        let lowest = |bound: isize| narrow(member.offset as i128 + travel.min(0) + bound as i128);
        let highest = |bound: isize| narrow(member.offset as i128 + travel.max(0) + bound as i128);
        if part.size > 0 {
            self.data.lower_to(lowest(part.true_lower)?);
            self.data.raise_to(highest(part.true_lower + part.true_extent)?);
        }
        let (lower, upper) = (lowest(part.lower)?, highest(part.lower + part.extent)?);
        self.all.lower_to(lower);
        self.all.raise_to(upper);
        if part.explicit_lower {
            self.explicit.lower_to(lower);
        }
        if part.explicit_upper {
            self.explicit.raise_to(upper);
        }
        Ok(())
    }
}
