"""actions/verify under act, on the fix that `forgecrew demo` makes."""

from support import BINARY, BROKEN, GOOD, ROOT, Case


class Verify(Case):
    def setUp(self):
        super().setUp()
        data = self.folder / "data"
        self.run_program(BINARY, "--data-dir", data, "demo", "--replay")
        self.key = self.run_program(BINARY, "--data-dir", data, "key")
        self.git("fetch", next(data.glob("demo-*")), "refs/heads/crew/*:refs/heads/crew/*", "refs/notes/*:refs/notes/*")
        self.fix = self.git("for-each-ref", "--format=%(objectname)", "refs/heads/crew")
        self.git("reset", "--hard", self.git("rev-list", "--max-parents=0", self.fix))

    def verify(self, event, **inputs):
        inputs = {"binary": BINARY, "key": self.key, "author": "other-bot\nforgecrew\n", **inputs}
        return self.use("/actions/verify", inputs, event)

    def test_a_signed_fix_is_verified_with_its_key_alone(self):
        event = self.pull_request(start=self.fix)
        job = self.verify(event, all="true")
        self.assert_passes(job)
        self.assertEqual(job.outputs, {"verified": "true"})

        other = self.run_program(BINARY, "--data-dir", self.folder / "other", "key")
        self.assert_fails(self.verify(event, key=other), "not verified")

    def test_a_changed_fix_is_not(self):
        self.git("checkout", "--detach", self.fix)
        self.write(self.repo, BROKEN)
        self.git("commit", "--all", "--amend", "--no-edit")

        job = self.verify(self.pull_request(start="HEAD"))

        self.assert_fails(job, "not verified")
        self.assertEqual(job.outputs, {"verified": "false"})

    def test_a_persons_commit_needs_no_receipt_unless_all_do(self):
        self.git("update-ref", "-d", "refs/notes/crew")
        event = self.pull_request(GOOD)

        self.assert_passes(self.verify(event))
        self.assert_fails(self.verify(event, all="true"), "not verified")
        self.assert_fails(self.verify(event, all="yes"), "takes true or false")

    def test_the_key_is_not_read_from_the_change(self):
        event = self.pull_request({"crew.pub": self.key}, start=self.fix)

        self.assert_fails(self.verify(event, key="crew.pub"), "takes no path")

    def test_the_starter_workflow_runs_as_it_is(self):
        self.release()
        workflow, event = ROOT / "templates/workflows/receipts.yml", self.pull_request(start=self.fix)
        variables = {"CREW_PUBLIC_KEY": self.key, "CREW_BOT": "forgecrew"}
        self.assert_passes(self.act(workflow, event, variables=variables))

        self.git("update-ref", "-d", "refs/notes/crew")
        self.assert_fails(self.act(workflow, event, variables=variables), "not verified")
