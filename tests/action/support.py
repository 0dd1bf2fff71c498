"""A forge on loopback, with real git behind it, and act to run workflows against it."""

import base64
import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
import threading
import unittest
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ["FORGECREW_TEST_BINARY"]
VERSION = re.search(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[1]
ARCHIVE = f"forgecrew-{platform.machine()}-linux.tar.gz"
CHECKOUT = re.search(r"actions/checkout@\w+", (ROOT / "templates/workflows/gates.yml").read_text())[0]
TOKEN = "made-up-job-token"
LOGIN = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
# In two parts, so that this file holds no secret.
SECRET = "ghp_" + "x7Kq2Lm9Vb4Nc8Rt1Yw6Zp3Hd5Jf0GsA9eUi"

GOOD = {"README.md": "Turns MM:SS into seconds.\n"}
BROKEN = {"duration.sh": "echo 0\n"}
LEAK = {"deploy.sh": f"GITHUB_TOKEN={SECRET}\n"}

# What actions/checkout leaves: one commit, a detached HEAD and, unless told otherwise, the token in .git/config.
CHECKOUT_STAND_IN = """
name: checkout
inputs:
  ref: {default: '${{ github.ref }}'}
  repository: {default: acme/clock}
  path: {default: .}
  fetch-depth: {default: '1'}
  persist-credentials: {default: 'true'}
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        git init --quiet '${{ inputs.path }}' && cd '${{ inputs.path }}'
        git remote add origin "$GITHUB_SERVER_URL/${{ inputs.repository }}"
        git config "http.$GITHUB_SERVER_URL/.extraheader" 'AUTHORIZATION: basic LOGIN'
        if [ '${{ inputs.fetch-depth }}' = 0 ]; then git fetch --quiet origin; else depth=--depth=1; fi
        git fetch --quiet --no-tags $depth origin '${{ inputs.ref }}'
        git checkout --quiet --detach FETCH_HEAD
        if [ '${{ inputs.persist-credentials }}' = false ]; then git config --remove-section "http.$GITHUB_SERVER_URL/"; fi
""".replace("LOGIN", LOGIN)


class Forge(BaseHTTPRequestHandler):
    """Private repositories over git's smart HTTP, and the public files of releases."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if "/releases/download/" in path:
            file = self.server.root / path.lstrip("/")
            return self.answer(200, file.read_bytes()) if file.is_file() else self.answer(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if [value.split()[-1] for value in self.headers.get_all("Authorization", [])] != [LOGIN]:
            return self.answer(403)
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        reply = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True, check=False
        ).stdout
        head, _, body = reply.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200")[:3]), body, headers)

    do_POST = do_GET

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@dataclass
class Job:
    passed: bool
    log: str
    outputs: dict
    summary: str

    def commands(self):
        """The lines that GitHub's runner would obey."""
        return [line for line in re.split(r"[\r\n]", self.log) if line.lstrip().startswith("::") or "##[" in line]

    def errors(self):
        return "\n".join(line for line in self.commands() if line.startswith("::error"))


class Case(unittest.TestCase):
    """The demo's project as acme/clock, with its work tree in `self.repo`."""

    def setUp(self):
        # Not in /tmp, which the sandbox covers with its own, whatever the action does.
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.repo, self.bin = self.folder / "forge/acme/clock", self.folder / "bin"
        self.env = {"PATH": f"{self.bin}:{os.environ['PATH']}", "HOME": str(self.folder / "home"), "LANG": "C.UTF-8"}
        self.write(self.folder, {"home/.gitconfig": "[user]\nname = Author\nemail = author@example.test\n"})

        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Forge))
        server.root, self.url = self.folder / "forge", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)

        self.action = self.folder / "action"
        shutil.copytree(ROOT / "actions", self.action / "actions")
        for name in "action.yml", "Cargo.toml":
            shutil.copy(ROOT / name, self.action)
        self.write(self.folder, {"checkout/action.yml": CHECKOUT_STAND_IN})

        shutil.copytree(ROOT / "demo/project", self.repo)
        self.git("init", "--initial-branch=main")
        self.commit({})

    def write(self, folder, files):
        for name, text in files.items():
            file = folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                file.unlink()
            else:
                file.write_text(text)
                file.chmod(0o755 if text.startswith("#!") else 0o644)

    def run_program(self, *command, cwd=None):
        done = subprocess.run(
            command, cwd=cwd or self.repo, env=self.env, text=True, capture_output=True, check=False, input=""
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout.strip()

    def git(self, *arguments):
        return self.run_program("git", *arguments)

    def commit(self, files):
        self.write(self.repo, files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change the clock")
        return self.git("rev-parse", "HEAD")

    def pull_request(self, *commits, start="main", title="Change the clock", body=None):
        """The event for these commits, with the merge commit that GitHub makes. main has moved on meanwhile."""
        self.git("checkout", "-B", "change", start)
        for files in commits:
            self.commit(files)
        self.git("checkout", "main")
        base = self.commit({"NEWS": self.git("rev-parse", "HEAD")})
        self.git("checkout", "--detach")
        self.git("merge", "--no-ff", "--no-edit", "change")
        self.git("update-ref", "refs/pull/1/merge", "HEAD")
        self.git("checkout", "main")
        head = {"ref": "change", "sha": self.git("rev-parse", "change")}
        pull = {"number": 1, "title": title, "body": body, "base": {"ref": "main", "sha": base}, "head": head}
        return {"number": 1, "pull_request": pull}

    def release(self, version=VERSION):
        """Publishes a release whose program notes each start in `self.started`. Returns its folder and checksum."""
        self.started = self.folder / "started"
        self.write(self.folder, {"wrapper": f'#!/bin/sh\ntouch "{self.started}"\nexec "{BINARY}" "$@"\n'})
        folder = self.folder / f"forge/OWNER/forgecrew/releases/download/v{version}"
        self.run_program(ROOT / "actions/package.sh", self.folder / "wrapper", folder)
        (folder / "SHA256SUMS").write_text(self.run_program("sha256sum", ARCHIVE, cwd=folder) + "\n")
        return folder, hashlib.sha256((folder / ARCHIVE).read_bytes()).hexdigest()

    def use(self, path, inputs, event, name="pull_request", checkout=None, before=(), after=(), env=None):
        """Runs the action at `path` after a checkout."""
        # As variables, since act reads `${{` in any text of a workflow.
        values = {key.replace("-", "_").upper(): value for key, value in inputs.items()}
        given = {key: "${{ vars." + variable + " }}" for key, variable in zip(inputs, values)}
        keep = {"OUTPUTS": "${{ toJSON(steps.it.outputs) }}"}
        steps = [
            {"uses": CHECKOUT, "with": checkout or {}},
            *before,
            {"id": "it", "uses": f"OWNER/forgecrew{path}@v1", "with": given, "env": env or {}},
            {"if": "always()", "env": keep, "run": f'printf %s "$OUTPUTS" >{self.folder}/outputs.json'},
            *after,
        ]
        workflow = {"on": name, "jobs": {"job": {"runs-on": "ubuntu-latest", "steps": steps}}}
        self.write(self.folder, {"workflow.yml": json.dumps(workflow)})
        return self.act(self.folder / "workflow.yml", event, name, values)

    def act(self, workflow, event, name="pull_request", variables=None):
        event = {"repository": {"default_branch": "main"}, **event}
        self.write(self.folder, {"event.json": json.dumps(event), "vars.yml": json.dumps(variables or {})})
        outputs = self.folder / "outputs.json"
        outputs.unlink(missing_ok=True)
        empty = self.folder / "empty"
        if not empty.exists():
            self.git("clone", "--no-checkout", ".", empty)
        command = [
            *("act", name, "--json", "--workflows", workflow, "--eventpath", self.folder / "event.json"),
            *("--platform", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-", "--no-skip-checkout"),
            *("--no-cache-server", "--action-offline-mode", "--artifact-server-addr", "127.0.0.1"),
            *("--local-repository", f"OWNER/forgecrew@v1={self.action}"),
            *("--local-repository", f"{CHECKOUT}={self.folder / 'checkout'}"),
            *("--env", f"GITHUB_SERVER_URL={self.url}", "--env", "GITHUB_REPOSITORY=acme/clock"),
            *("--secret", f"GITHUB_TOKEN={TOKEN}", "--var-file", self.folder / "vars.yml"),
        ]
        env = {**self.env, "ACT_DISABLE_VERSION_CHECK": "1"}
        done = subprocess.run(
            command, cwd=empty, env=env, text=True, capture_output=True, check=False, input="", timeout=300
        )
        log, summary = "", ""
        for line in (done.stdout + done.stderr).split("\n"):
            entry = json.loads(line) if line.startswith("{") else {"msg": line, "level": "error"}
            if entry.get("command") == "summary":
                summary += entry["content"]
            elif "raw" in entry:
                log += entry["raw"]
            elif entry.get("raw_output"):
                log += entry["msg"]
            elif entry["level"] == "error":
                log += entry["msg"] + "\n"
        return Job(done.returncode == 0, log, json.loads(outputs.read_text()) if outputs.exists() else {}, summary)

    def assert_passes(self, job):
        self.assertTrue(job.passed, job.log)

    def assert_fails(self, job, error):
        self.assertFalse(job.passed, job.log)
        self.assertIn(error, job.errors(), job.log)
