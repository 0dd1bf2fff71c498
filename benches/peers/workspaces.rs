//! A further task's workspace in a repository of 50,000 files, beside `git worktree add`.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::bot::Home;
use crate::model::{Model, give_up};
use crate::project::{Project, SHELL};
use crate::{at_most, millis, percentile, show};

const FILES: usize = 50_000;
const ROUNDS: usize = 7;

pub(crate) async fn measure() {
    let project = Project::new(SHELL);
    for number in 0..FILES {
        let folder = project.path().join(format!("src/part{}/module{}", number / 1000, number / 25));
        let lines =
            (0..50).map(|line| format!("def step_{line}(value): return value * {}\n", number * 7919 + line * 104_729));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join(format!("file{number}.py")), String::from_iter(lines)))
            .unwrap();
    }
    project.git(&["-c", "gc.auto=0", "add", "--all"]);
    project.git(&["-c", "gc.auto=0", "commit", "--quiet", "--message=Grow"]);
    project.git(&["repack", "-adq", "--window=0"]);

    // The workspace is made for the first tool, so between the first two requests.
    let read_then_stop = |number| if number % 2 == 0 { ("read_file", json!({ "path": "add.sh" })) } else { give_up() };
    let model = Model::start(Duration::ZERO, read_then_stop).await;
    let (home, mut ours, mut gits) = (Home::new(&model.url, ""), Vec::new(), Vec::new());
    for round in 0..=ROUNDS {
        home.forgecrew()
            .args(["run", "Idle", "--sandbox", "bubblewrap", "--repo"])
            .arg(project.path())
            .status()
            .await
            .unwrap();
        let arrivals = model.arrivals();
        assert_eq!(arrivals.len(), 2 * round + 2, "{}", home.log());
        ours.push(millis(arrivals[2 * round], arrivals[2 * round + 1]));

        // Each has just removed a checkout when it makes one, which the file system feels.
        let place = home.0.path().join("worktree").display().to_string();
        let began = Instant::now();
        project.git(&["worktree", "add", "--detach", "--quiet", &place]);
        gits.push(millis(began, Instant::now()));
        project.git(&["worktree", "remove", "--force", &place]);
    }
    show("git worktree add, ms", percentile(&gits[1..], 50));
    at_most("a further task's workspace, ms", percentile(&ours[1..], 50), percentile(&gits[1..], 50));
}
