"""The script of templates/gitlab-ci.yml, in a plain shell with the variables that GitLab sets."""

import json
import re
import shutil
import subprocess
import textwrap

from support import BINARY, BROKEN, GOOD, LEAK, ROOT, VERSION, Case

TEMPLATE = (ROOT / "templates/gitlab-ci.yml").read_text()
DEFAULTS = dict(re.findall(r'^    ([A-Z_]+): "(.*)"$', TEMPLATE, re.MULTILINE))
STEP = r"^    - \|\n((?:      .*\n)+)"
SCRIPT = "".join(map(textwrap.dedent, re.findall(STEP, TEMPLATE, re.MULTILINE)))


class GitLab(Case):
    def job(self, **variables):
        """Runs a pipeline for the branch `change`."""
        self.build = self.folder / "build"
        shutil.rmtree(self.build, ignore_errors=True)
        self.git("clone", "--single-branch", "--branch=change", ".", self.build)
        self.git("-C", self.build, "checkout", "--detach")
        env = {
            **self.env,
            **DEFAULTS,
            "TMPDIR": str(self.folder),
            "CI_PROJECT_ID": "7",
            "CI_MERGE_REQUEST_PROJECT_ID": "7",
            "CI_MERGE_REQUEST_TITLE": "Change the clock",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.git("merge-base", "main", "change"),
            "FORGECREW_DOWNLOAD_URL": f"{self.url}/OWNER/forgecrew/releases/download",
            **variables,
        }
        done = subprocess.run(
            ["sh", "-ec", SCRIPT], cwd=self.build, env=env, text=True, capture_output=True, check=False, input=""
        )
        return done.returncode, done.stdout + done.stderr

    def assert_ends(self, job, status, words):
        self.assertEqual(job[0], status, job[1])
        self.assertIn(words, job[1])

    def test_the_script_is_sound_for_any_shell_and_names_this_version(self):
        self.write(self.folder, {"script.sh": SCRIPT})

        self.run_program("shellcheck", "--shell=sh", self.folder / "script.sh")
        self.assertEqual(DEFAULTS["FORGECREW_VERSION"], VERSION)

    def test_the_runners_script_is_sound_and_installs_in_the_same_way(self):
        runner = (ROOT / "templates/gitlab-runner.yml").read_text()
        steps = [re.findall(STEP, template, re.MULTILINE) for template in (TEMPLATE, runner)]
        self.write(self.folder, {"script.sh": "".join(map(textwrap.dedent, steps[1]))})

        self.run_program("shellcheck", "--shell=sh", self.folder / "script.sh")
        self.assertEqual(steps[0][1:3], steps[1][1:3])
        self.assertIn(f'FORGECREW_VERSION: "{VERSION}"', runner)

    def test_a_good_change_passes_whatever_its_words_are(self):
        self.release()
        self.pull_request({**GOOD, "forgecrew.toml": "not TOML", "forgecrew-reports": "in the way"})
        text = f"--help $(touch {self.folder}/ran)\n'\"`touch {self.folder}/ran`"

        self.assert_ends(self.job(CI_MERGE_REQUEST_TITLE=text, CI_MERGE_REQUEST_DESCRIPTION=text), 0, "Passed")
        self.assertFalse((self.folder / "ran").exists())

    def test_a_secret_from_a_fork_fails_and_is_in_the_report(self):
        self.pull_request(LEAK)

        self.assert_ends(self.job(FORGECREW_BINARY=BINARY, CI_PROJECT_ID="8"), 1, "crew/security failed")
        report = json.loads((self.build / "forgecrew-reports/code-quality.json").read_text())
        self.assertEqual([it["location"]["path"] for it in report], ["deploy.sh"])

    def test_broken_tests_fail_by_the_settings_at_the_targets_tip(self):
        strict = (self.repo / ".crew/config.toml").read_text()
        lax = self.commit({".crew/config.toml": 'test = "echo ok"\n'})
        self.commit({".crew/config.toml": strict})
        self.pull_request(BROKEN, start=lax)

        self.assert_ends(self.job(FORGECREW_BINARY=BINARY), 1, "not ok 2 - 2:30")

    def test_nothing_runs_from_a_missing_release_or_one_with_another_checksum(self):
        self.release()
        self.pull_request(GOOD)

        self.assert_ends(self.job(FORGECREW_CHECKSUM="0" * 64), 2, "should have 000")
        self.assert_ends(self.job(FORGECREW_VERSION="9.9.9"), 2, "could not be downloaded")
        self.assertFalse(self.started.exists())
