//! C4 diagrams in Mermaid. They are derived from the architecture, not drawn by a model, so they always agree with it.

use super::{Architecture, Module, Party};
use crate::text::{headline, single_spaced};

/// The context diagram: the system as one box, among its users and the outside systems.
pub fn context(system: &str, design: &Architecture) -> String {
    let mut lines = vec!["C4Context".to_owned(), format!("  System(system, \"{}\")", label(system))];
    lines.extend(parties(design));
    lines.extend((0..design.people.len()).map(|person| format!("  Rel(p{person}, system, \"uses\")")));
    lines.extend((0..design.systems.len()).map(|other| format!("  Rel(system, s{other}, \"uses\")")));
    lines.join("\n")
}

/// The container diagram: the system's modules, and what each of them uses.
pub fn containers(system: &str, design: &Architecture) -> String {
    let mut lines = vec!["C4Container".to_owned()];
    lines.extend(parties(design));
    lines.push(format!("  System_Boundary(system, \"{}\") {{", label(system)));
    // People come in through the modules that no other uses. Mermaid sets boxes in the order given, so those go first.
    let is_entry = |module: &Module| design.modules.iter().all(|other| !other.uses.contains(&module.name));
    let mut boxes: Vec<_> = design.modules.iter().enumerate().collect();
    boxes.sort_by_key(|(_, module)| !is_entry(module));
    for (index, module) in boxes {
        lines.push(format!("    Container(m{index}, \"{}\", \"{}\")", label(&module.name), label(&module.technology)));
    }
    lines.push("  }".into());
    for (index, module) in design.modules.iter().enumerate() {
        if is_entry(module) {
            lines.extend((0..design.people.len()).map(|person| format!("  Rel(p{person}, m{index}, \"uses\")")));
        }
        for name in &module.uses {
            let inside = design.modules.iter().position(|it| it.name == *name).map(|at| format!("m{at}"));
            let outside = design.systems.iter().position(|it| it.name == *name).map(|at| format!("s{at}"));
            lines.extend(inside.or(outside).map(|used| format!("  Rel(m{index}, {used}, \"uses\")")));
        }
    }
    lines.join("\n")
}

fn parties(design: &Architecture) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, Party { name, .. }) in design.people.iter().enumerate() {
        lines.push(format!("  Person(p{index}, \"{}\")", label(name)));
    }
    for (index, Party { name, .. }) in design.systems.iter().enumerate() {
        lines.push(format!("  System_Ext(s{index}, \"{}\")", label(name)));
    }
    lines
}

/// Mermaid has no escape that holds in every place, so only what is plain is kept. It does not wrap long labels.
fn label(text: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || ".,'/+-_()".contains(c) { c } else { ' ' };
    headline(&single_spaced(&text.chars().map(plain).collect::<String>()), 40)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_containers_follow_the_map_and_a_label_cannot_break_out() {
        let design = serde_json::from_value(serde_json::json!({
            "people": [{ "name": "Diner\")\n%%{init: x}%% <b>" }],
            "systems": [{ "name": "Bank" }],
            "modules": [
                { "name": "core", "technology": "Python", "uses": ["Bank"] },
                { "name": "cli", "uses": ["core"] },
            ],
        }));
        insta::assert_snapshot!(containers("Tips", &design.unwrap()), @r#"
        C4Container
          Person(p0, "Diner ) init x b")
          System_Ext(s0, "Bank")
          System_Boundary(system, "Tips") {
            Container(m1, "cli", "")
            Container(m0, "core", "Python")
          }
          Rel(m0, s0, "uses")
          Rel(p0, m1, "uses")
          Rel(m1, m0, "uses")
        "#);
    }
}
