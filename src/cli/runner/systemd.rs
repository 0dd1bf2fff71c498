//! The unit that keeps a runner running.

use std::path::Path;

use anyhow::Result;

use super::device::Device;
use super::messages::SystemdUnit;
use super::{Args, Options};
use crate::cli::{Installation, env};
use forgecrew_crew::Render;
use forgecrew_domain::text::Text;

pub(super) fn unit(installation: &Installation, args: &Args, device: &Device, base: &Path) -> Result<Text> {
    let Options { name, labels, sandbox, mirror } = &device.options;
    let shown = |path: &Path| path.display().to_string();
    let options = [
        ("config", installation.config_file.as_deref().map(shown)),
        ("server", Some(device.server.clone())),
        ("repo", args.repo.clone()),
        ("base", Some(shown(base))),
        ("name", name.as_ref().map(ToString::to_string)),
        ("sandbox", sandbox.map(|kind| kind.to_string())),
        ("mirror", mirror.as_deref().map(shown)),
    ];
    let labels = labels.iter().map(|label| ("label", Some(label.to_string())));
    let options = options.into_iter().chain(labels).filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
    let mut arguments = vec!["runner".to_owned()];
    arguments.extend(options);
    if args.allow_http {
        arguments.push("--allow-http".into());
    }
    let unit = SystemdUnit {
        program: quoted(&shown(&std::env::current_exe()?)),
        // systemd puts variables into arguments, but not into the program's path.
        arguments: arguments.iter().map(|argument| quoted(&argument.replace('$', "$$"))).collect(),
        path: env("PATH").map(|path| quoted(&format!("PATH={path}"))),
    };
    Ok(unit.render())
}

fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-=:".contains(c)) {
        return word.into();
    }
    let escaped =
        word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%").replace('\n', r"\n").replace('\r', r"\r");
    format!("\"{escaped}\"")
}
