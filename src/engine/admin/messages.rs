//! What the operator's commands render.

forgecrew_crew::messages! {
    /// A repository's `.crew/config.toml`, after what was detected. Commands and the image are quoted as TOML.
    pub struct CompletedSettings<'a> = "init#completed" {
        test: Option<String>,
        setup: Vec<String>,
        build: Vec<String>,
        test_report: Vec<String>,
        image: Option<String>,
        projects: Vec<&'a str>,
        format: Option<&'a str>,
        lint: Option<&'a str>,
        own: &'a str,
    }

    pub struct ModelCheckSystemPrompt = "prompts/probe#system";
    pub struct ModelCheckTask = "prompts/probe#task";
}
