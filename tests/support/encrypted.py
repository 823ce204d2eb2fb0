"""Encrypts objects with the real sops, for keys that the test makes."""

import os
import subprocess

import yaml

from tests.support.files import obj

PASSWORD = "correct-horse-$battery"
VALUES_ONLY = ("--encrypted-regex", "^(data|stringData)$")


def secret(namespace, name="login", annotations=None, **values):
    return obj("v1", "Secret", name, namespace, None, annotations, stringData=values or {"password": PASSWORD})


class Keys:
    """An age key, and a sops on PATH that records each time that it runs."""

    def __init__(self, programs, folder, monkeypatch):
        self._sops, self._keygen, self._folder = programs["sops"], programs["age-keygen"], folder
        self.file, self._calls = folder / "age.key", folder / "calls"
        subprocess.run([programs["age-keygen"], "-o", self.file], check=True, capture_output=True)
        self.recipient = subprocess.check_output([programs["age-keygen"], "-y", self.file], text=True).strip()
        self._calls.touch()
        self.install(f'echo >> {self._calls}; env > {folder}/environment; exec {self._sops} "$@"')
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        for name in ("HOME", "XDG_CONFIG_HOME", "GNUPGHOME"):
            monkeypatch.setenv(name, str(folder))
        for name in [name for name in os.environ if name.startswith("SOPS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(self.file))

    def install(self, script):
        (self._folder / "sops").write_text(f"#!/bin/sh\n{script}\n")
        (self._folder / "sops").chmod(0o755)

    @property
    def calls(self):
        return self._calls.read_text().count("\n")

    @property
    def environment(self):
        return (self._folder / "environment").read_text()

    def run(self, *arguments, text=None):
        command = [self._sops, "--config", os.devnull, *map(str, arguments)]
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout

    def encrypt(self, *objects, rules=VALUES_ONLY, keys=None, form="yaml"):
        keys = keys or ("--age", self.recipient)
        text = yaml.safe_dump_all(objects, sort_keys=False)
        return self.run("encrypt", *keys, *rules, "--filename-override", "x.yaml", "--output-type", form, text=text)

    def add_recipient(self, file):
        """Encrypt a file's data key for a second key too, with sops updatekeys."""
        other = subprocess.run([self._keygen], check=True, capture_output=True, text=True).stderr.split()[-1]
        rules = self._folder / "rules.yaml"
        rules.write_text(yaml.safe_dump({"creation_rules": [{"age": f"{self.recipient},{other}"}]}))
        subprocess.run([self._sops, "--config", rules, "updatekeys", "--yes", file], check=True, capture_output=True)

    def body(self, plain, **options):
        return yaml.safe_load(self.encrypt(plain, **options))
