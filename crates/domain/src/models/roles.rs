//! The crew in one table: each agent's area, what it delivers and is shown, and whom it hands over to.

use serde::{Deserialize, Serialize};

use self::Agent::*;
use crate::plan::ArtifactKind::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    Solo,
    Leads(&'static str),
    In(&'static str),
}

#[derive(Debug)]
pub struct AgentRole {
    pub agent: Agent,
    /// In logs, in templates' names, and after `/crew to`.
    pub name: &'static str,
    /// What people and the other agents call it.
    pub title: &'static str,
    pub rank: Rank,
    /// The artifact of an agent that plans, and the tool that files it.
    pub delivers: Option<(ArtifactKind, &'static str)>,
    /// It is shown these, and told when they change. It can read any other.
    pub is_shown: &'static [ArtifactKind],
    /// Who gets its work, and what that is.
    pub passes_to: &'static [(Agent, &'static str)],
    /// Whom it may also hand over to, with a request.
    pub may_ask: &'static [Agent],
}

const fn role(agent: Agent, name: &'static str, title: &'static str, rank: Rank) -> AgentRole {
    AgentRole { agent, name, title, rank, delivers: None, is_shown: &[], passes_to: &[], may_ask: &[] }
}

/// Declares the agents together with their roles, so that none can lack one.
macro_rules! agents {
    ($($(#[$doc:meta])* $agent:ident => $role:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Agent { $($(#[$doc])* $agent),* }

        pub const ROLES: &[AgentRole] = &[$($role),*];
    };
}

agents! {
    Creative => AgentRole {
        delivers: Some((Brief, "submit_brief")),
        passes_to: &[(ProductOwner, "brief, rules")],
        ..role(Creative, "creative", "creative", Rank::Solo)
    },
    ProductOwner => AgentRole {
        delivers: Some((Backlog, "write_backlog")),
        is_shown: &[Brief, Prototype],
        passes_to: &[(Architect, "stories")],
        may_ask: &[Creative, UxDesigner],
        ..role(ProductOwner, "product_owner", "product owner", Rank::Solo)
    },
    Architect => AgentRole {
        delivers: Some((Architecture, "submit_architecture")),
        is_shown: &[Brief, Backlog, Threats, Rfcs],
        passes_to: &[(Infra, "images, resources"), (Appsec, "design"), (DevLead, "modules, contracts")],
        may_ask: &[ProductOwner, StaffEngineer],
        ..role(Architect, "architect", "architect", Rank::Solo)
    },
    Infra => AgentRole {
        delivers: Some((Election, "elect_image")),
        is_shown: &[Brief, Architecture, Threats],
        passes_to: &[(DevLead, "environment")],
        may_ask: &[Architect],
        ..role(Infra, "infra", "infra lead", Rank::Leads("infra"))
    },
    /// Writes the pull request that the infra lead asks for, as a developer would.
    InfraEngineer => role(InfraEngineer, "infra_engineer", "infra engineer", Rank::In("infra")),
    DevLead => AgentRole {
        delivers: Some((Execution, "submit_plan")),
        is_shown: &[Brief, Backlog, Architecture, Election, Threats, Prototype],
        passes_to: &[(QaLead, "each task's commit")],
        may_ask: &[Creative, ProductOwner, Architect, UxDesigner],
        ..role(DevLead, "dev_lead", "dev lead", Rank::Leads("development"))
    },
    Developer => role(Developer, "developer", "developer", Rank::In("development")),
    /// Plans the review of a large change, and gives its one verdict.
    QaLead => role(QaLead, "qa_lead", "QA lead", Rank::Leads("QA")),
    /// Checks that a change works and is tested. A small change has no other reviewer.
    Reviewer => role(Reviewer, "reviewer", "reviewer", Rank::In("QA")),
    /// The performance and security reviewer.
    Auditor => role(Auditor, "auditor", "performance and security reviewer", Rank::In("QA")),
    /// Uses an epic's product as a user would, and keeps what it did as tests.
    AcceptanceTester => role(AcceptanceTester, "acceptance_tester", "acceptance tester", Rank::In("QA")),
    Appsec => AgentRole {
        delivers: Some((Threats, "submit_threat_models")),
        is_shown: &[Brief, Backlog, Architecture],
        passes_to: &[(Architect, "threats"), (Infra, "threats"), (DevLead, "threats")],
        ..role(Appsec, "appsec", "appsec engineer", Rank::Solo)
    },
    UxDesigner => AgentRole {
        delivers: Some((Prototype, "submit_prototype")),
        is_shown: &[Brief, Backlog],
        passes_to: &[(ProductOwner, "prototype"), (DevLead, "prototype")],
        ..role(UxDesigner, "ux_designer", "UX designer", Rank::Solo)
    },
    StaffEngineer => AgentRole {
        delivers: Some((Rfcs, "submit_rfcs")),
        is_shown: &[Brief, Backlog, Architecture],
        passes_to: &[(Architect, "RFC")],
        ..role(StaffEngineer, "staff_engineer", "staff engineer", Rank::Solo)
    },
    /// Works out how a repository is installed and tested, where detection cannot.
    SetupEngineer => role(SetupEngineer, "setup_engineer", "setup engineer", Rank::Solo),
    /// Answers `ask`.
    Guide => role(Guide, "guide", "guide", Rank::Solo),
    /// Looks at one finished run.
    Psychologist => role(Psychologist, "psychologist", "psychologist", Rank::In("learning")),
    /// Looks across runs.
    Anamnesis => role(Anamnesis, "anamnesis", "anamnesis agent", Rank::In("learning")),
}

pub fn of(agent: Agent) -> &'static AgentRole {
    &ROLES[agent as usize]
}

/// By its name or its title, in any letter case.
pub fn named(name: &str) -> Option<Agent> {
    let plain = |name: &str| name.trim().to_lowercase().replace(['_', '-'], " ");
    ROLES
        .iter()
        .find(|role| [role.name, role.title].into_iter().any(|it| plain(it) == plain(name)))
        .map(|role| role.agent)
}

/// Those that converse in a plan's thread.
pub fn planners() -> impl Iterator<Item = &'static AgentRole> {
    ROLES.iter().filter(|role| role.delivers.is_some())
}

/// As they are written in the settings.
pub const AREAS: [&str; 4] = ["development", "qa", "infra", "learning"];

pub fn area(agent: Agent) -> Option<&'static str> {
    let (Rank::Leads(area) | Rank::In(area)) = of(agent).rank else { return None };
    AREAS.into_iter().find(|known| known.eq_ignore_ascii_case(area))
}

/// The area of an agent that is reached only through its lead.
pub fn area_of(name: &str) -> Option<&'static str> {
    let Rank::In(area) = ROLES.iter().find(|role| role.name.eq_ignore_ascii_case(name))?.rank else { return None };
    Some(area)
}

/// The planner whose name `text` begins with, however people write it, and the rest of the text.
pub fn addressee(text: &str) -> Option<(Agent, &str)> {
    const SHORT: [(&str, Agent); 5] =
        [("po", ProductOwner), ("ux", UxDesigner), ("staff", StaffEngineer), ("lead", DevLead), ("security", Appsec)];
    let text = text.trim_start_matches([' ', '\t', '`', '@']);
    let text = text.get(..4).filter(|it| it.eq_ignore_ascii_case("the ")).map_or(text, |_| text[4..].trim_start());
    let names = planners().flat_map(|role| [(role.title, role.agent), (role.name, role.agent)]).chain(SHORT);
    names.into_iter().find_map(|(name, agent)| {
        let plain = |name: &str| name.to_ascii_lowercase().replace(['_', '-'], " ");
        let (typed, rest) = text.split_at_checked(name.len())?;
        (plain(typed) == plain(name) && !rest.starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c)))
            .then(|| (agent, rest.trim_start_matches(['`', ':', ',']).trim()))
    })
}

impl Agent {
    pub fn name(self) -> &'static str {
        of(self).name
    }

    pub fn title(self) -> &'static str {
        of(self).title
    }

    /// It works in a checkout of the candidate that is thrown away.
    pub fn reviews(self) -> bool {
        matches!(self, Self::Reviewer | Self::Auditor | Self::QaLead)
    }

    /// It changes files.
    pub fn develops(self) -> bool {
        matches!(self, Self::Developer | Self::InfraEngineer | Self::AcceptanceTester)
    }

    /// It has a session in a plan.
    pub fn plans(self) -> bool {
        of(self).delivers.is_some()
    }

    /// The most model calls that it may make.
    pub fn cap(self, limits: &crate::settings::Limits) -> u32 {
        if self.develops() || self.reviews() {
            limits.iterations
        } else if self == Self::SetupEngineer {
            // It reads, tries and reads again.
            limits.other_iterations.saturating_mul(3)
        } else {
            limits.other_iterations
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handoffs_go_only_to_a_lead_or_a_solo_agent() {
        for role in ROLES {
            for to in role.passes_to.iter().map(|(to, _)| to).chain(role.may_ask) {
                assert!(!matches!(of(*to).rank, Rank::In(_)), "{} hands over to {to:?}", role.name);
            }
            for (to, _) in role.passes_to.iter().filter(|(to, _)| of(*to).delivers.is_some()) {
                assert!(of(*to).is_shown.contains(&role.delivers.unwrap().0), "{to:?} misses {}'s work", role.name);
            }
            assert_eq!(of(role.agent).name, role.name);
            assert_eq!(area(role.agent).is_none(), role.rank == Rank::Solo);
            assert_eq!(serde_json::json!(role.agent), role.name);
        }
    }

    #[test]
    fn the_manuals_diagram_is_made_from_the_table() {
        let mut lines = vec!["flowchart LR".to_owned()];
        let node = |role: &AgentRole| format!("{}[{}]", role.name, role.title);
        for role in ROLES.iter().filter(|role| ![Guide, SetupEngineer].contains(&role.agent)) {
            match role.rank {
                Rank::Solo => lines.push(format!("  {}", node(role))),
                Rank::Leads(area) => {
                    let members = ROLES.iter().filter(|it| it.rank == Rank::In(area));
                    lines.push(format!("  subgraph area_{area}[{area}]"));
                    lines.extend(members.map(|it| format!("    {} --- {}", node(role), node(it))));
                    lines.push("  end".into());
                }
                Rank::In(_) => {}
            }
        }
        for role in ROLES {
            lines.extend(
                role.passes_to.iter().map(|(to, what)| format!("  {} -->|{what}| {}", role.name, of(*to).name)),
            );
            lines.extend(role.may_ask.iter().map(|to| format!("  {} -.-> {}", role.name, of(*to).name)));
        }
        let diagram = format!("```mermaid\n{}\n```", lines.join("\n"));
        assert!(include_str!("../../../../docs/plans.md").contains(&diagram), "put this in docs/plans.md:\n{diagram}");
    }

    #[test]
    fn an_agent_is_found_however_its_name_is_written() {
        for text in ["product_owner add it", "Product Owner: add it", "`product-owner`, add it", "the PO\nadd it"] {
            assert_eq!(addressee(text), Some((ProductOwner, "add it")), "{text}");
        }
        assert_eq!(addressee("infra lead why?"), Some((Infra, "why?")));
        for text in ["", "developer hello", "policy", "infra_engineer hello", "é"] {
            assert_eq!(addressee(text), None, "{text}");
        }
    }
}
