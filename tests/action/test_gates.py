"""action.yml under act."""

import json

from support import BINARY, BROKEN, GOOD, LEAK, LOGIN, ROOT, SECRET, TOKEN, Case


class GateCase(Case):
    def gate(self, event, inputs=None, **options):
        return self.use("", {"binary": BINARY, **(inputs or {})}, event, **options)

    def verdicts(self, job):
        return [job.outputs[name] for name in ("passed", "qa", "security")]

    def reviewer(self, when):
        """The input `config` for a reviewer who answers only if its task holds these words."""
        verdict = {"name": "submit_verdict", "arguments": {"verdict": "approved", "summary": "Reads well."}}
        self.write(self.folder, {"replies.jsonl": json.dumps({"agent": "reviewer", "when": when, "calls": [verdict]})})
        return f'[providers.tape]\nkind = "replay"\nfile = "{self.folder}/replies.jsonl"\n'


class Verdicts(GateCase):
    def test_a_good_change_passes_and_the_review_is_reported_as_not_run(self):
        keep = {
            "run": f"cp '${{{{ steps.it.outputs.json-file }}}}' '${{{{ steps.it.outputs.sarif-file }}}}' {self.folder}"
        }
        job = self.gate(self.pull_request(GOOD), after=[keep, {"run": 'test -z "$(git status --porcelain)"'}])

        self.assert_passes(job)
        self.assertEqual([*self.verdicts(job), job.outputs["findings"]], ["true", "true", "true", "0"])
        self.assertIn("against origin/main: 1 file", job.log)
        self.assertIn("crew/qa", job.summary)
        outcomes = {it["gate"]: it["outcome"] for it in json.loads((self.folder / "report.json").read_text())["gates"]}
        self.assertEqual([outcomes[name] for name in ("secrets", "tests", "review")], ["passed", "passed", "not_run"])
        self.assertEqual(json.loads((self.folder / "report.sarif").read_text())["version"], "2.1.0")

    def test_a_secret_fails_on_its_line_and_is_not_shown(self):
        job = self.gate(self.pull_request(LEAK))

        self.assert_fails(job, "file=deploy.sh,line=1")
        self.assertEqual([job.outputs[name] for name in ("passed", "security", "findings")], ["false", "false", "1"])
        self.assertNotIn(SECRET, job.log + job.summary)

    def test_a_secret_that_a_later_commit_removes_fails_in_a_shallow_checkout(self):
        self.assert_fails(self.gate(self.pull_request(LEAK, {"deploy.sh": None}, GOOD)), "file=deploy.sh")

    def test_broken_tests_fail_unless_they_are_skipped(self):
        event = self.pull_request(BROKEN)
        job = self.gate(event)

        self.assert_fails(job, "tests")
        self.assertEqual(self.verdicts(job), ["false", "false", "true"])
        self.assertIn("not ok 2 - 2:30", job.log)
        self.assert_passes(self.gate(event, {"skip": "proof\ntests\n"}))

    def test_the_starter_workflow_runs_as_it_is(self):
        self.release()
        workflow = ROOT / "templates/workflows/gates.yml"

        self.assert_passes(self.act(workflow, self.pull_request(GOOD)))
        self.assert_fails(self.act(workflow, self.pull_request(BROKEN)), "tests")


class Bases(GateCase):
    def test_a_push_to_the_default_branch_is_compared_with_the_commit_before(self):
        before = self.git("rev-parse", "HEAD")
        self.commit(LEAK)
        self.commit(GOOD)
        push = {"ref": "refs/heads/main", "before": before}

        self.assert_fails(self.gate(push, name="push"), "file=deploy.sh")
        self.assert_fails(self.gate({**push, "before": "0" * 40}, name="push"), "no earlier commit")

    def test_a_second_push_to_a_branch_does_not_hide_the_first(self):
        self.git("checkout", "-b", "change")
        before = self.commit(LEAK)
        self.commit(GOOD)

        self.assert_fails(self.gate({"ref": "refs/heads/change", "before": before}, name="push"), "file=deploy.sh")

    def test_a_merge_group_is_compared_with_the_entry_before_it(self):
        self.git("checkout", "-b", "queue")
        ahead = self.commit(LEAK)
        self.commit(GOOD)
        event = {"merge_group": {"base_sha": ahead, "head_ref": "refs/heads/queue"}}

        self.assert_passes(self.gate(event, name="merge_group", checkout={"ref": "queue"}))

    def test_a_given_base_is_fetched_for_a_checkout_in_a_folder(self):
        self.git("checkout", "-b", "stable")
        self.commit(LEAK)
        event = self.pull_request(GOOD, start="stable")
        options = {"checkout": {"path": "a b", "ref": "change"}}

        self.assert_passes(self.gate(event, {"base": "stable", "working-directory": "a b"}, **options))
        self.assert_fails(self.gate(event, {"base": "stabel", "working-directory": "a b"}, **options), "stabel is not")

    def test_without_a_token_only_a_whole_checkout_will_do(self):
        event, bare = self.pull_request(GOOD), {"persist-credentials": "false"}

        self.assert_fails(self.gate(event, {"token": "wrong"}, checkout=bare), "fetch-depth: 0")
        self.assert_passes(self.gate(event, {"token": "wrong"}, checkout={**bare, "fetch-depth": "0"}))

    def test_a_checkout_without_the_pull_request_does_not_pass(self):
        job = self.gate(self.pull_request(BROKEN), name="pull_request_target", checkout={"ref": "main"})

        self.assert_fails(job, "does not hold the pull request")
        self.assertEqual(self.verdicts(job), ["false"] * 3)

    def test_a_fork_does_not_supply_the_base(self):
        event, fork = self.pull_request(LEAK), self.folder / "forge/fork/clock"
        self.git("clone", "--bare", ".", fork)
        self.git("-C", fork, "branch", "--force", "main", "change")

        job = self.gate(event, checkout={"repository": "fork/clock", "ref": "main", "fetch-depth": "0"})

        self.assert_fails(job, "file=deploy.sh")


class Trust(GateCase):
    def test_the_changes_own_settings_do_not_count(self):
        settings = {"forgecrew.toml": "not TOML", ".crew/config.toml": 'test = "true"\n'}

        self.assert_fails(self.gate(self.pull_request({**BROKEN, **settings})), "tests")

    def test_the_tests_see_no_token_and_no_key_even_with_the_checkout_on_path(self):
        look = (
            f"env; git config --list; cat {self.folder}/home/.cache/act/*/hostexecutor/.git/config; echo looked; exit 1"
        )
        # Reversed, as act and forgecrew would mask the plain text.
        event = self.pull_request(
            {"test.sh": f"({look}) 2>&1 | grep -e {LOGIN[:12]} -e made-up -e looked | rev; exit 1\n"}
        )
        on_path = {"run": 'echo "$GITHUB_WORKSPACE" >>"$GITHUB_PATH"'}

        job = self.gate(event, {"skip": "review"}, before=[on_path], env={"ANTHROPIC_API_KEY": "made-up-model-key"})

        self.assertIn("looked"[::-1], job.log)
        for secret in LOGIN, TOKEN, "made-up-model-key":
            self.assertNotIn(secret[::-1], job.log)

    def test_no_sandbox_is_refused_where_the_tests_could_read_a_token(self):
        event, none, bare = self.pull_request(GOOD), {"sandbox": "none"}, {"persist-credentials": "false"}

        self.assert_fails(self.gate(event, none), "persist-credentials: false")
        self.assert_fails(
            self.gate(event, none, name="pull_request_target", checkout={**bare, "ref": "change"}), "fork"
        )
        self.assert_passes(self.gate(event, none, checkout=bare))

    def test_a_sandbox_that_does_not_work_is_not_replaced_by_none(self):
        ran = self.folder / "ran"
        self.write(self.bin, {"bwrap": "#!/bin/sh\necho 'No permission' >&2\nexit 1\n"})
        no_docker = {"DOCKER_HOST": f"unix://{self.folder}/absent.sock"}
        event = self.pull_request({"test.sh": f"touch {ran}\n"})

        self.assert_fails(self.gate(event, {"sandbox": "bubblewrap"}), "No permission")
        self.assertFalse(self.gate(event, env=no_docker).passed)
        self.assertFalse(ran.exists())


class Text(GateCase):
    def setUp(self):
        super().setUp()
        self.ran = self.folder / "ran"
        touch = f"touch {self.ran}"
        self.text = f"--help $({touch}) `{touch}` \"; {touch}; '\n::error::forged\r::warning::forged\n ##[error]forged"

    def assert_inert(self, job):
        self.assertFalse(self.ran.exists())
        self.assertEqual(
            [line for line in job.commands() if "##[" in line or " title=" not in line.replace(",", " ")], []
        )

    def test_a_pull_requests_words_reach_the_reviewer_as_data(self):
        event = self.pull_request(GOOD, title=self.text, body=f"{self.text}\0 The body's end. {'語' * 60_000}")

        job = self.gate(event, {"config": self.reviewer(when="The body's end."), "model": "tape/any", "budget": "0.50"})

        self.assert_passes(job)
        self.assertIn("Reads well.", job.log)
        self.assert_inert(job)

    def test_what_the_tests_print_is_no_command(self):
        job = self.gate(self.pull_request({"words": self.text}), {"test": "cat words; exit 1"})

        self.assertIn("forged", job.log)
        self.assert_inert(job)

    def test_no_input_is_an_option_or_a_command(self):
        event = self.pull_request(GOOD)
        inputs = "base skip model budget sandbox config working-directory version checksum download-url binary"
        for name in inputs.split():
            with self.subTest(name):
                download = {"binary": ""} if name in ("version", "checksum", "download-url") else {}
                job = self.gate(event, {**download, name: self.text})

                self.assert_fails(job, "title=forgecrew")
                self.assert_inert(job)
