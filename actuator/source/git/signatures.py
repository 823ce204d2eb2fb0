"""Signed commits. Git does the checking, with our keys only: none of the user's, and none from the repo."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from actuator.model.errors import Failure, UsageError
from actuator.process import Process
from actuator.source.git.command import ask, run
from actuator.source.git.repository import Git, scratch_folder

_IMPORT_SECONDS = 300
# By git's letter for the state of a signature.
_FAULTS = {
    "N": "it is not signed",
    "B": "its signature does not match its content",
    "X": "its signature has expired",
    "Y": "the key that signed it has expired",
    "R": "the key that signed it is revoked",
}


class Unverified(UsageError):
    """A commit has no signature by an allowed key."""


@dataclass(frozen=True)
class Keys:
    """Whose commits may be deployed, and what signs ours. The files are read each time, so they can be rotated."""

    allowed_signers: Path | None = None  # for SSH
    gpg_keyring: Path | None = None
    signing_key: str | None = None  # an SSH key's file, or a GPG key's id

    @property
    def are_checked(self) -> bool:
        """Return whether commits must be signed."""
        return bool(self.allowed_signers or self.gpg_keyring)

    def signer_of(self, git: Git, commit: str) -> str:
        """Return who signed a commit, or "" where signatures are not checked. Raises Unverified or Failure."""
        if not self.are_checked:
            return ""
        with scratch_folder() as home:
            self._prepare(home)
            settings = {
                "gpg.ssh.allowedSignersFile": self.allowed_signers or os.devnull,
                "gpg.ssh.program": "ssh-keygen",
                "gpg.openpgp.program": "gpg",
                "gpg.x509.program": "false",
                "gpg.minTrustLevel": "undefined",  # being in the keyring is what makes a key trusted
            }
            options = [word for name, value in settings.items() for word in ("-c", f"{name}={value}")]
            env = {"GNUPGHOME": str(home)}
            is_verified = ask(git.folder, *options, "verify-commit", commit, env=env) is not None
            facts = run(git.folder, *options, "log", "-1", "--format=%G?%n%GK%n%GS", commit, "--", env=env)
        state, key, signer = [*facts.split("\n", 2), "", ""][:3]
        if is_verified:
            return signer
        fault = _FAULTS.get(state, f"its key {key} is not among the allowed ones")
        raise Unverified(
            f"commit {commit[:8]} is not verified, because {fault}; add a commit that an allowed key signs"
        )

    def _prepare(self, home: Path) -> None:
        """Check the files and programs, so that their absence is not taken for a bad signature, and fill GPG's home."""
        for file, program in ((self.allowed_signers, "ssh-keygen"), (self.gpg_keyring, "gpg")):
            if file and not os.access(file, os.R_OK):
                raise Failure(f"{file} cannot be read, so no commit can be verified; check the path")
            if file and not shutil.which(program):
                raise Failure(f"{program} is not on PATH, so no commit can be verified; install it")
        (home / "gpg.conf").write_text("no-autostart\nno-auto-key-retrieve\n")
        if self.gpg_keyring:
            command = ["gpg", "--homedir", str(home), "--batch", "--quiet", "--import", str(self.gpg_keyring)]
            if Process(command).finish(_IMPORT_SECONDS).returncode:
                raise Failure(f"{self.gpg_keyring} holds no keys that gpg can import; write it with gpg --export")
