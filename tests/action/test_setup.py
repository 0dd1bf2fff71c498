"""actions/setup under act."""

import shutil

from support import ARCHIVE, BINARY, VERSION, Case

PUSH = {"ref": "refs/heads/main"}


class Setup(Case):
    def set_up(self, inputs, **options):
        return self.use("/actions/setup", inputs, PUSH, name="push", **options)

    def test_the_actions_own_release_is_put_on_path(self):
        self.release()

        job = self.set_up({}, after=[{"run": 'test "$(command -v forgecrew)" = "${{ steps.it.outputs.path }}"'}])

        self.assert_passes(job)
        self.assertEqual(job.outputs["version"], VERSION)
        self.assertTrue(self.started.exists())

    def test_a_mirror_needs_no_list_if_the_checksum_is_given(self):
        folder, checksum = self.release("9.9.9")
        (folder / "SHA256SUMS").unlink()
        (self.folder / "forge/OWNER").rename(self.folder / "forge/mirror")
        mirror = {"version": "v9.9.9", "download-url": f"{self.url}/mirror/forgecrew/releases/download/"}

        self.assert_passes(self.set_up({**mirror, "checksum": checksum.upper()}))

    def test_nothing_runs_from_an_archive_with_another_checksum(self):
        folder, checksum = self.release()
        self.assert_fails(self.set_up({"checksum": "0" * 64}), f"has the SHA-256 {checksum}")

        (folder / "SHA256SUMS").write_text(f"{'1' * 64}  {ARCHIVE}\n{checksum}  other.tar.gz\n")
        self.assert_fails(self.set_up({}), f"should have {'1' * 64}")

        (folder / "SHA256SUMS").write_text(f"{checksum}  other.tar.gz\n")
        self.assert_fails(self.set_up({}), f"lists no {ARCHIVE}")
        self.assertFalse(self.started.exists())

    def test_a_missing_release_is_named_without_the_mirrors_password(self):
        url = f"{self.url}/OWNER/forgecrew/releases/download"
        job = self.set_up({"version": "9.9.9", "download-url": url, "checksum": "0" * 64})
        self.assert_fails(job, f"{url}/v9.9.9/{ARCHIVE} could not be downloaded")

        login = url.replace("//", "//user:made-up-password@")
        job = self.set_up({"download-url": login, "checksum": "0" * 64})
        self.assert_fails(job, "could not be downloaded")
        self.assertNotIn("made-up-password", job.log)

    def test_a_server_without_the_release_is_pointed_to_github_com(self):
        advice = "set download-url to https://github.com/OWNER/forgecrew/releases/download"

        self.assert_fails(self.set_up({}), advice)

    def test_a_list_of_checksums_is_not_taken_over_plain_http(self):
        self.release()
        # The same server, at an address that the action does not know for loopback.
        url = f"{self.url}/OWNER/forgecrew/releases/download".replace("//", "//user@")

        self.assert_fails(self.set_up({"download-url": url}), "must start with https://")

    def test_a_checksum_is_never_ignored(self):
        self.assert_fails(self.set_up({"binary": BINARY, "checksum": "0" * 64}), "would not be checked")

    def test_source_is_built_in_the_actions_own_folder(self):
        cargo = f"""#!/bin/bash
            [[ "${{*:1:5}}" == 'install --locked --path . --root' && -f Cargo.toml && -f action.yml ]] || exit 1
            ln -s '{BINARY}' "$6/bin/forgecrew"
        """
        self.write(self.bin, {"cargo": cargo})
        self.assert_passes(self.set_up({"version": "source"}, after=[{"run": "forgecrew --version"}]))

        self.write(self.bin, {"cargo": "#!/bin/sh\nexit 101\n"})
        self.assert_fails(self.set_up({"version": "source"}), "could not be built")

    def test_only_a_runner_that_github_hosts_gets_an_apparmor_profile(self):
        profile = self.folder / "profile"
        stand_ins = {
            "bwrap": f'#!/bin/sh\ngrep -qs userns {profile} && exec {shutil.which("bwrap")} "$@"\nexit 1\n',
            "apparmor_parser": f"#!/bin/sh\ncat >{profile}\n",
            "sudo": '#!/bin/sh\nshift\nexec "$@"\n',
        }
        self.write(self.bin, stand_ins)
        inputs = {"binary": BINARY, "sandbox": "bubblewrap"}

        self.assert_fails(self.set_up(inputs, env={"RUNNER_ENVIRONMENT": "self-hosted"}), "bubblewrap does not work")
        self.assertFalse(profile.exists())
        self.assert_passes(self.set_up(inputs, env={"RUNNER_ENVIRONMENT": "github-hosted"}))
