//! The image of a repository's `devcontainer.json`, or how it is built. Nothing else in that file is used.

use serde_json::Value;

use crate::{ConfigError, Dockerfile};
use forgecrew_domain::environment::check_named_image;
use forgecrew_domain::paths::normalised_path;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Devcontainer {
    pub file: String,
    /// The image, or what is wrong with the file. An error matters only where this image would be used.
    pub image: Result<String, ConfigError>,
}

type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Devcontainer {
    /// Returns `None` if there is no such file, or if it builds its image. `files` are all tracked paths.
    pub fn find(files: &[String], read: ReadFile) -> Option<Self> {
        let (file, settings) = parse(files, read)?;
        let refused = |problem: &str| {
            ConfigError::new(format!("In `{file}`, {problem}. Mend that, or set `image` in `.crew/config.toml`."))
        };
        let image = match settings {
            Ok(settings) => {
                let image = settings.get("image")?.as_str().unwrap_or_default().trim();
                check_named_image(image)
                    .map(|()| image.to_owned())
                    .map_err(|problem| refused(&format!("`image` {problem}")))
            }
            Err(line) => Err(refused(&format!("line {line} is not valid JSON"))),
        };
        Some(Self { file: file.clone(), image })
    }

    /// The file's name and its Dockerfile, if it builds its image.
    pub fn dockerfile(files: &[String], read: ReadFile) -> Option<(String, Dockerfile)> {
        let (file, settings) = parse(files, read)?;
        let settings = settings.ok()?;
        if !settings["image"].is_null() {
            return None;
        }
        let (folder, _) = file.rsplit_once('/').unwrap_or_default();
        let build = &settings["build"];
        let path = build["dockerfile"].as_str().or(settings["dockerFile"].as_str())?;
        let context = build["context"].as_str().or(settings["context"].as_str()).unwrap_or_default();
        let args = build["args"].as_object().into_iter().flatten();
        let dockerfile = Dockerfile {
            path: normalised_path(folder, path)?,
            context: normalised_path(folder, context)?,
            args: args.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))).collect(),
            target: build["target"].as_str().map(Into::into),
        };
        Some((file.clone(), dockerfile))
    }
}

/// Finds the file and parses it. The error is the number of the line at which it is not valid JSON.
fn parse<'a>(files: &'a [String], read: ReadFile) -> Option<(&'a String, Result<Value, usize>)> {
    let named = |name: &str| files.iter().find(|path| path.eq_ignore_ascii_case(name));
    let file = [".devcontainer/devcontainer.json", ".devcontainer.json"].into_iter().find_map(named)?;
    let text = read(file)?;
    let settings = jsonc_parser::parse_to_serde_value(&text, &Default::default());
    Some((file, settings.map_err(|error| error.line_display())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use forgecrew_domain::decoding::lossy_text_of;

    #[test]
    fn reads_the_file_as_editors_save_it() {
        let image = |text: &str| {
            let read = |_: &str| Some(lossy_text_of(text.as_bytes()).into_owned());
            let found = Devcontainer::find(&[".devcontainer.json".into()], &read);
            found.map(|found| found.image.unwrap_or_else(|error| error.to_string()))
        };
        let saved = "\u{feff}// \"image\": \"old:1\"\r\n{\r\n  /* ours */ \"image\": \"example.test/a:2\",\r\n}\r\n";
        assert_eq!(image(saved).unwrap(), "example.test/a:2");
        assert_eq!((image(r#"{"build": {"dockerfile": "Dockerfile"}}"#), image("")), (None, None));
        assert!(image(r#"{"image": "a"}"#).unwrap().contains("`image` has no tag"));
        assert!(image(r#"{"image": 3}"#).unwrap().contains("must name a container image"));
        assert!(image("{\n\"image\": ").unwrap().contains("is not valid JSON"));
    }
}
