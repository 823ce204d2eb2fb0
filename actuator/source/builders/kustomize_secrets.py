"""Takes the encrypted inputs of a secretGenerator through kustomize, with no key.

Kustomize gets a stand-in for each file. The stand-in follows the file's ciphertext and not its sops block, so the
generated name changes with a value, and stays through `sops updatekeys`. Afterwards each Secret that holds a stand-in
gets the file in its own sops block, for the reconciler to decrypt.
"""

import json

from actuator.model import sops
from actuator.model.errors import InvalidRepo
from actuator.model.objects import Body, dig, dig_map, digest, in_base64, put
from actuator.model.sops import EncryptedFile
from actuator.source.builders.sops_files import first_ciphertext, read_encrypted_file
from actuator.source.yaml.parse import Document, parse


class EncryptedInputs:
    """The encrypted files that one build's secretGenerators read."""

    def __init__(self) -> None:
        self._files: dict[str, EncryptedFile] = {}  # by path
        # By a stand-in's base64, as kustomize writes it under data: its file, its variable if any, and its ciphertext.
        self._stand_ins: dict[str, tuple[str, str, str]] = {}

    def stand_in(self, content: bytes, file: str, is_under_envs: bool) -> bytes:
        """Return what kustomize reads instead of an encrypted file. Raises InvalidRepo."""
        encrypted = self._files[file] = read_encrypted_file(content, file)
        text = ciphertext = f"{sops.CIPHERTEXT_START}file:{digest([encrypted.format, encrypted.text])}]"
        if is_under_envs and encrypted.format != "dotenv":
            problem = f"it is listed under envs, and SOPS has encrypted it as {encrypted.format}"
            remedy = "write it as NAME=VALUE lines, and encrypt those with --input-type dotenv --output-type dotenv"
            raise InvalidRepo(first_ciphertext(content, file).diagnostic((), problem, remedy))
        if is_under_envs:
            text = f"#{ciphertext}\n"
            for name, value in (item for found, _ in parse(encrypted.text, file) for item in found.items()):
                text += f"{name}={sops.as_in_dotenv(value)}\n"
                if sops.is_ciphertext(value):
                    self._stand_ins[in_base64(value)] = file, name, value
        self._stand_ins[in_base64(text)] = file, "", ciphertext
        return text.encode()

    def restored(self, document: Document) -> Document:
        """Return a built object, as an encrypted Secret if it holds stand-ins. Raises InvalidRepo."""
        body, where = document
        if not self._stand_ins:
            return document
        if (dig(body, "apiVersion"), dig(body, "kind")) == ("v1", "Secret"):
            body = self._with_files(body)
        # Kustomize breaks long base64 into lines.
        rest = json.dumps({**body, sops.BLOCK: None} if isinstance(body, dict) else body).replace("\\n", "")
        for encoded, (file, _, _) in self._stand_ins.items():
            if encoded in rest:
                problem = f"{dig(body, 'kind')} {dig(body, 'metadata', 'name')} gets a copy of a value of {file}"
                remedy = "refer to the generated Secret instead, since kustomize sees only ciphertext"
                raise InvalidRepo(where.diagnostic((), problem, remedy))
        return Document(body, where)

    def _with_files(self, secret: Body) -> Body:
        keys: dict[str, dict[str, str]] = {}
        for key, value in dig_map(secret, "data").items():
            if found := self._stand_ins.get(str(value).replace("\n", "")):
                file, variable, ciphertext = found
                keys.setdefault(file, {})[key] = variable
                secret = put(secret, ("data", key), ciphertext)
        return sops.with_files(secret, [self._files[file]._replace(keys=keys[file]) for file in keys])
