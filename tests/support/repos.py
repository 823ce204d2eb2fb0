"""Real git repos, and the command line as a user runs it."""

import io
import json
import secrets
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import typer.main

from actuator.cli import main, make_app

CHECKOUT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "actuator"]
_ONLINE = ("sync", "approve", "status", "observe", "decide", "run")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


def actuator(*args, status=0):
    """`status=None` accepts any."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(arg) for arg in args])
    result = Result(ended.value.code or 0, out.getvalue(), err.getvalue())
    assert status in (None, result.status), f"exit status {result.status}:\n{result.text}"
    return result


@cache
def offered_options():
    def of(command, path):
        yield from (f"{path} {flag}" for parameter in command.params for flag in parameter.opts if flag[0] == "-")
        for name, inner in getattr(command, "commands", {}).items():
            yield from of(inner, f"{path} {name}")

    return sorted(of(typer.main.get_command(make_app()), "actuator"))


def git(folder, *args, env=None):
    done = subprocess.run(["git", *map(str, args)], cwd=folder, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def as_yaml(objects):
    return "".join(f"---\n{json.dumps(item, ensure_ascii=False)}\n" for item in objects)


class Repo:
    def __init__(self, folder, clone=None):
        self.folder, self.kubeconfig = Path(folder), None
        self.folder.mkdir(parents=True)
        if clone:
            self.git("clone", clone, ".")
        else:
            self.git("init", "--initial-branch=main")
            self.git("commit", "--allow-empty", "-m", f"Start {secrets.token_hex(8)}")  # so that its owner is its own

    def git(self, *args, env=None):
        return git(self.folder, *args, env=env)

    def write(self, paths=None, **files):
        """Keywords name YAML files. A value is text, bytes, an object, a list of objects, or None to delete."""
        for name, content in ({f"{name}.yaml": content for name, content in files.items()} | (paths or {})).items():
            file = self.folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
                continue
            if isinstance(content, dict | list):
                content = as_yaml(content if isinstance(content, list) else [content])
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def copy(self, *sources, into=""):
        for source in sources:
            destination = self.folder / into / source.name
            destination.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                self.copy(*source.iterdir(), into=Path(into, source.name))
            else:
                shutil.copyfile(source, destination)
        return self

    def commit(self, paths=None, message="Change", **files):
        self.write(paths, **files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", message)
        return self

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def bare_copy(self, folder):
        """Makes it this repo's origin, and returns its URL."""
        self.git("clone", "--bare", ".", folder)
        self.git("remote", "add", "origin", f"file://{folder}")
        self.git("push", "--set-upstream", "origin", "main")
        return f"file://{folder}"

    def arguments(self, command, *args):
        online = ["--kubeconfig", self.kubeconfig] if command in _ONLINE and self.kubeconfig else []
        return [str(arg) for arg in (command, "--repo", self.folder, *online, *args)]

    def run(self, command, *args, status=0):
        return actuator(*self.arguments(command, *args), status=status)

    def sync(self, *args, status=0):
        return self.run("sync", *args, status=status)

    def settle(self, *args, status=0):
        return self.sync("--wait", "--timeout", "120s", *args, status=status)

    def steps(self, command, *args, status=None):
        """Each step's action and reason, by cluster number and Kind/name. Of several, the last."""
        return {
            (int(cluster["name"][-1]), f"{step['object']['kind']}/{step['object']['name']}"): (
                f"{step['action']} {step['reason']}"
            )
            for cluster in self.run(command, *args, "-o", "json", status=status).json["clusters"]
            for step in cluster["steps"]
        }

    def errors(self):
        return self.run("validate", status=2).err

    def warnings(self):
        return self.run("validate").err

    def plan(self):
        return self.run("plan", "-o", "json").json

    def rendered(self, cluster):
        """The cluster's manifests, by Kind/name."""
        items = self.run("render", "--target", cluster, "-o", "json").json["items"]
        return {f"{item['kind']}/{item['metadata']['name']}": item for item in items}

    def placed(self):
        """The clusters of every placed or pending object, by Kind/name."""
        found = {}
        for group in self.plan()["groups"]:
            for item in group["objects"]:
                found.setdefault(f"{item['kind']}/{item['name']}", set()).update(group["clusters"])
        return {name: sorted(clusters) for name, clusters in found.items()}
