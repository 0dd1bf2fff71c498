//! The image of a repository's `devcontainer.json`. Nothing else in that file is used.

use serde_json::Value;

use super::ConfigError;
use crate::domain::environment::check_image;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Devcontainer {
    pub file: String,
    /// An error matters only where this image would be used.
    pub image: Result<String, ConfigError>,
}

impl Devcontainer {
    /// `None` if there is no such file, or if it builds its image. `files` are all tracked paths.
    pub fn find(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let named = |name: &str| files.iter().find(|path| path.eq_ignore_ascii_case(name));
        let file = [".devcontainer/devcontainer.json", ".devcontainer.json"].into_iter().find_map(named)?;
        let refused = |problem: &str| {
            ConfigError::new(format!("In `{file}`, {problem}. Mend that, or set `image` in `.crew/config.toml`."))
        };
        let text = read(file)?;
        let image =
            match jsonc_parser::parse_to_serde_value::<Value>(text.trim_start_matches('\u{feff}'), &Default::default())
            {
                Ok(settings) => {
                    let image = settings.get("image")?.as_str().unwrap_or_default().trim();
                    check_image(image)
                        .map(|()| image.to_owned())
                        .map_err(|problem| refused(&format!("`image` {problem}")))
                }
                Err(error) => Err(refused(&format!("line {} is not valid JSON", error.line_display()))),
            };
        Some(Self { file: file.clone(), image })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_file_as_editors_save_it() {
        let image = |text: &str| {
            let found = Devcontainer::find(&[".devcontainer.json".into()], &|_| Some(text.into()));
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
