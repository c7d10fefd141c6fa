//! Categories: a root, and below it each one that a variable or an event names.

use std::sync::LazyLock;

use super::{event, performance};

const ROOT: &str = "ferry";

/// The members are indices.
#[derive(Default)]
pub struct Category {
    pub name: &'static str,
    pub controls: Vec<usize>,
    pub variables: Vec<usize>,
    pub events: Vec<usize>,
    pub categories: Vec<usize>,
}

pub static CATEGORIES: LazyLock<Vec<Category>> = LazyLock::new(|| {
    let mut all = vec![Category { name: ROOT, ..Category::default() }];
    for (index, setting) in ferry_settings::ALL.iter().enumerate() {
        named(&mut all, setting.category).controls.push(index);
    }
    named(&mut all, performance::CATEGORY).variables.extend(0..performance::VARIABLES.len());
    for (index, kind) in event::KINDS.iter().enumerate() {
        named(&mut all, kind.category).events.push(index);
    }
    all[0].categories = (1..all.len()).collect();
    all
});

fn named<'a>(all: &'a mut Vec<Category>, name: &'static str) -> &'a mut Category {
    let at = all.iter().position(|category| category.name == name).unwrap_or_else(|| {
        all.push(Category { name, ..Category::default() });
        all.len() - 1
    });
    &mut all[at]
}

impl Category {
    pub fn description(&self) -> String {
        match self.name {
            ROOT => "All of Ferry's categories.".into(),
            topic => format!("The variables and events that concern {topic}."),
        }
    }
}
