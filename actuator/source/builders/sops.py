"""Decrypts Secrets with the real sops program, through pipes.

The program never sees a repo's file. It gets a document made here, of the encrypted values and of those keys that may
be used, so a repo cannot make it contact a server or run a plugin. Its error output is dropped, since that can quote
a value; the exit status gives the cause. A generated Secret takes one such document for each of its encrypted files.

The MAC is not checked, because it covers the metadata, which kustomize and sources change. Each value is still
authenticated by itself, together with its field's name.

So nothing ties a file to its namespace, and a tenant could commit a copy of another's. A tenant's Secrets are therefore
decrypted with that tenant's key file alone.
"""

import asyncio
import base64
import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from actuator.model import sops
from actuator.model.objects import Body, dig, dig_map, dig_maps, put, without
from actuator.model.sops import CannotDecrypt, EncryptedFile
from actuator.model.words import listing
from actuator.process import NotStarted, Process, TimedOut
from actuator.source.builders.sops_files import SELECTORS, format_named_by, with_block

_CONCURRENCY = 4
_DEADLINE_SECONDS = 30
_SHARED_SECONDS = 10  # for which values stay in memory after their last use, so that clusters share one decryption
_ARGUMENTS = ("--config", os.devnull, "--decrypt", "--ignore-mac")
_BLOCK_FIELDS: tuple[str, ...] = ("lastmodified", "mac", "version", "shamir_threshold")
_NO_KEY_STATUS = 128
_OWN_KEY_VARIABLES = ("PATH", "HOME", "XDG_CONFIG_HOME", "GNUPGHOME", "SOPS_GPG_EXEC")
_NETWORK_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_")
_EDITED_FILES = "the files in its sops block were not put there by a secretGenerator; remove what sets sops.files"
_BUILT_IN_AGE_PREFIXES = ("age", "age1pq")


class _KeyType(NamedTuple):
    name_field: str  # which tells the key apart, and for a service is its address
    other_fields: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()  # how a service's variables start


# By their names in the sops block.
_KEY_TYPES = {
    "age": _KeyType("recipient"),
    "pgp": _KeyType("fp"),
    "hc_vault": _KeyType("vault_address", ("engine_path", "key_name"), ("VAULT_",)),
    "kms": _KeyType("arn", ("role", "context", "aws_profile"), ("AWS_",)),
    "gcp_kms": _KeyType("resource_id", (), ("GOOGLE_", "CLOUDSDK_", "SOPS_GCP_KMS_")),
    "azure_kv": _KeyType("vault_url", ("name", "version"), ("AZURE_", "IDENTITY_", "MSI_")),
    "hckms": _KeyType("key_id", (), ("HUAWEICLOUD_",)),
}


class _Key(NamedTuple):
    """One entry of a sops block: the data key, encrypted for one recipient."""

    type: str
    entry: Body

    @property
    def name(self) -> str:
        return str(self.entry.get(_KEY_TYPES[self.type].name_field))

    @property
    def service(self) -> str | None:
        """Return the address or plugin that using this key would reach, or None for a local key."""
        if self.type == "pgp" or (self.type == "age" and self.name.startswith("ssh-")):
            return None
        if self.type != "age":
            return self.name
        prefix = self.name.lower().rpartition("1")[0]  # a plugin's recipients start with age1NAME1
        return None if prefix in _BUILT_IN_AGE_PREFIXES else f"age-plugin-{prefix.removeprefix('age1')}"

    def is_allowed(self, services: Collection[str]) -> bool:
        """Return whether the key is a local one, or is held by one of these services."""
        return self.service is None or self.service in services


class _Input(NamedTuple):
    """What one run of sops is given. It holds ciphertext only."""

    document: str
    input_type: str
    output_type: str


_Run = Callable[[_Input, Body], Awaitable[bytes]]  # runs sops on an input, given the sops block that it was made from


class _Silent(CannotDecrypt):
    """Sops has passed its deadline."""


class _Lane:
    """Runs sops for Secrets that have alike keys, a few at a time, so that a silent key holds up no other.

    Once one run has passed its deadline, all others fail at once. One run at a time then goes on trying, and nobody
    waits for that.
    """

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_CONCURRENCY, "sops")
        self._silence = ""  # the error, for as long as the keys are taken to be silent
        self._trial: Future[None] | None = None

    async def run(self, work: Callable[[], bytes]) -> bytes:
        if self._silence and (self._trial is None or self._trial.done()):
            self._trial = self._threads.submit(self._try_and_forget, work)
        self._fail_if_silent()
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._try_unless_silent, work)

    def _fail_if_silent(self) -> None:
        if silence := self._silence:
            raise _Silent(silence, is_retryable=True)

    def _try_unless_silent(self, work: Callable[[], bytes]) -> bytes:
        self._fail_if_silent()  # which may have been found while this run waited for a thread
        return self._try(work)

    def _try_and_forget(self, work: Callable[[], bytes]) -> None:
        with suppress(CannotDecrypt):
            self._try(work)

    def _try(self, work: Callable[[], bytes]) -> bytes:
        silence = ""
        try:
            return work()
        except _Silent as error:
            silence = str(error)
            raise
        finally:
            self._silence = silence


class Decryptor:
    """Decrypts Secrets for the reconcilers of one event loop."""

    def __init__(self) -> None:
        self._lanes: dict[Hashable, _Lane] = defaultdict(_Lane)
        self._runs: dict[Hashable, asyncio.Future[bytes]] = {}  # by their tenant and their input
        self._expiries: dict[Hashable, asyncio.TimerHandle] = {}

    async def decrypt(
        self, secret: Body, services: Collection[str] = (), tenant: str = "", tenant_keys: Path | None = None
    ) -> Body:
        """Return a Secret with its values decrypted and no sops block. Raises CannotDecrypt.

        `services` are the key services that may be used, and `tenant_keys` is the folder with each tenant's age keys.
        """
        if tenant:
            services = ()  # only its own key file may open a tenant's Secret

        async def run(given: _Input, block: Body) -> bytes:
            if tenant:
                work = partial(_run_sops_for_tenant, given, tenant, tenant_keys)
            else:
                work = partial(_run_sops, given, _keys(block), services)
            lane = self._lanes[_lane_of(_keys(block), services, tenant)]
            return await self._shared_run((tenant, given), partial(lane.run, work))

        for file in sops.files_of(secret):
            for key, value in (await _file_values(file, services, run)).items():
                secret = put(secret, ("data", key), base64.b64encode(value).decode())
        return without(await _own_values(secret, services, run), sops.BLOCK)

    async def _shared_run(self, key: Hashable, run_sops: Callable[[], Awaitable[bytes]]) -> bytes:
        """Return what sops answers, running it unless it has just run for this key. A failure is not kept."""
        loop = asyncio.get_running_loop()
        if key not in self._runs:
            self._runs[key] = asyncio.ensure_future(run_sops())
        run = self._runs[key]
        try:
            return await asyncio.shield(run)  # other clusters may be waiting for it
        except CannotDecrypt:
            self._forget(key)
            raise
        finally:
            if expiry := self._expiries.pop(key, None):
                expiry.cancel()
            self._expiries[key] = loop.call_later(_SHARED_SECONDS, self._forget, key)

    def _forget(self, key: Hashable) -> None:
        self._runs.pop(key, None)
        if expiry := self._expiries.pop(key, None):
            expiry.cancel()


async def _own_values(secret: Body, services: Collection[str], run: _Run) -> Body:
    """Return a Secret with the values decrypted that its own sops block is for."""
    ciphertext, block = _ciphertext(secret), secret[sops.BLOCK]
    if not any(ciphertext.values()):
        return secret
    allowed = {**_allowed_block(block, services), "encrypted_regex": "^(data|stringData)$"}
    document = json.dumps({**ciphertext, sops.BLOCK: allowed}, sort_keys=True)
    plaintext = _from_json(await run(_Input(document, "json", "json"), block))
    for field, values in ciphertext.items():
        for name in values:
            value = dig(plaintext, field, name)
            if not isinstance(value, str):
                raise CannotDecrypt(f"{field}.{name} is not text; put quotes around it, with sops edit")
            secret = put(secret, (field, name), value)
    return secret


async def _file_values(file: EncryptedFile, services: Collection[str], run: _Run) -> dict[str, bytes]:
    """Return the values that a file gives a Secret, by key. As in Flux, a key's ending can ask for another format."""
    selectors = {name: file.block[name] for name in SELECTORS if name in file.block}
    document = with_block(file.text, {**_allowed_block(file.block, services), **selectors})
    if document is None:
        raise CannotDecrypt(_EDITED_FILES)
    values = {}
    for key, variable in file.keys.items():
        if not variable:
            output_type = file.format if file.format == "binary" else format_named_by(key) or file.format
            values[key] = await run(_Input(document, "yaml", output_type), file.block)
            continue
        value = dig(_from_json(await run(_Input(document, "yaml", "json"), file.block)), variable)
        if not isinstance(value, str):
            raise CannotDecrypt(f"data.{key} is not text; encrypt its file afresh")
        values[key] = sops.as_in_dotenv(value).encode()
    return values


def asks_key_service(secret: Body, services: Collection[str]) -> bool:
    """Return whether decrypting an object may wait for one of these key services."""
    if not sops.is_encrypted(secret):
        return False
    blocks = (secret[sops.BLOCK], *(file.block for file in sops.files_of(secret)))
    return any(_services_among(_keys(block), services) for block in blocks)


def _services_among(keys: list[_Key], services: Collection[str]) -> frozenset[str]:
    return frozenset(key.service for key in keys if key.service and key.is_allowed(services))


def _lane_of(keys: list[_Key], services: Collection[str], tenant: str) -> Hashable:
    """Return what is the same for Secrets whose decryption can hang for the same cause."""
    if tenant:  # whose key file is all that is read, whatever its Secrets name
        return tenant
    return _services_among(keys, services), frozenset(key.type for key in keys if key.service is None)


def _ciphertext(secret: Body) -> dict[str, Body]:
    """Return the values to decrypt, by field. A patch or an override may have put plain ones beside them."""
    return {
        field: {name: value for name, value in dig_map(secret, field).items() if sops.is_ciphertext(value)}
        for field in sops.VALUE_FIELDS
    }


def _keys_in_group(group: Body) -> list[_Key]:
    return [_Key(key_type, entry) for key_type in _KEY_TYPES for entry in dig_maps(group, key_type)]


def _keys(block: Body) -> list[_Key]:
    return [key for group in (block, *dig_maps(block, "key_groups")) for key in _keys_in_group(group)]


def _allowed_block(block: Body, services: Collection[str]) -> Body:
    """Return a sops block with only the allowed keys, and only fields whose meaning is known here."""
    allowed: Body = {name: block[name] for name in _BLOCK_FIELDS if name in block}
    if groups := dig_maps(block, "key_groups"):
        allowed["key_groups"] = [_allowed_group(group, services) for group in groups]
    return {**allowed, **_allowed_group(block, services)}


def _allowed_group(group: Body, services: Collection[str]) -> Body:
    allowed: Body = {}
    for key in _keys_in_group(group):
        if key.is_allowed(services):
            fields = ("enc", "created_at", _KEY_TYPES[key.type].name_field, *_KEY_TYPES[key.type].other_fields)
            allowed.setdefault(key.type, []).append({name: key.entry[name] for name in fields if name in key.entry})
    return allowed


def _environment(keys: list[_Key]) -> dict[str, str]:
    """Return the variables that lead to these keys. Our own tokens are not among them."""
    prefixes = ["SOPS_AGE_"]
    for key in keys:
        if key.service:
            prefixes += [*_KEY_TYPES[key.type].credentials, *_NETWORK_VARIABLES]
    return {
        name: value
        for name, value in os.environ.items()
        if name in _OWN_KEY_VARIABLES or name.upper().startswith(tuple(prefixes))
    }


def _run_sops(given: _Input, keys: list[_Key], services: Collection[str]) -> bytes:
    allowed = [key for key in keys if key.is_allowed(services)]
    if not allowed:
        raise _no_key(keys, services)
    status, output = _communicate(given, _environment(allowed))
    if status == _NO_KEY_STATUS:
        raise _no_key(keys, services)
    return _plaintext(status, output)


def _run_sops_for_tenant(given: _Input, tenant: str, folder: Path | None) -> bytes:
    file = f"{tenant}.agekey"
    if folder is None or not os.access(folder / file, os.R_OK):
        remedy = f"put its age key into {file}, in the folder that --tenant-keys names"
        raise CannotDecrypt(f"the reconciler has no key of tenant {tenant}, and uses no other for it; {remedy}")
    with tempfile.TemporaryDirectory() as empty:  # sops also tries the age, SSH and PGP keys that it finds at home
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": empty,
            "GNUPGHOME": empty,
            "SOPS_AGE_KEY_FILE": str(folder / file),
        }
        status, output = _communicate(given, environment)
    if status == _NO_KEY_STATUS:
        raise CannotDecrypt(f"no key of tenant {tenant} opens it; encrypt it for the age key in {file}")
    return _plaintext(status, output)


def _plaintext(status: int, output: bytes) -> bytes:
    if status < 0:
        raise CannotDecrypt(f"sops was killed by signal {-status}; check the memory limit", is_retryable=True)
    if status:
        raise CannotDecrypt(
            f"a value or the sops block is damaged, or a key was renamed (sops ended with status {status}); "
            "restore the file from git's history, and change it only with sops edit"
        )
    return output


def _from_json(output: bytes) -> Body:
    with suppress(ValueError):  # whose text and traceback would hold the output
        plaintext: Body = json.loads(output)
        return plaintext
    raise CannotDecrypt("sops did not answer in JSON; install it again")


def _communicate(given: _Input, environment: dict[str, str]) -> tuple[int, bytes]:
    """Return the exit status and output of sops. Its own session keeps it from asking a terminal for a passphrase."""
    program = shutil.which("sops")
    if program is None:
        raise CannotDecrypt("sops is not on PATH; install it, with brew install sops or conda install go-sops")
    try:
        types = ("--input-type", given.input_type, "--output-type", given.output_type)
        process = Process([program, *_ARGUMENTS, *types, "/dev/stdin"], env=environment, detached=True)
        done = process.finish(_DEADLINE_SECONDS, given.document.encode())
    except NotStarted as error:
        raise CannotDecrypt(f"{program} cannot be started: {error}; install it again") from None
    except TimedOut:
        problem = f"sops ran for more than {_DEADLINE_SECONDS} s; check that its key service answers"
        raise _Silent(f"{problem}, and that its key needs no passphrase", is_retryable=True) from None
    return done.returncode, done.stdout


def _no_key(keys: list[_Key], services: Collection[str]) -> CannotDecrypt:
    if not keys:
        return CannotDecrypt("its sops block names no key; restore the file from git's history")
    remedies = []
    if any(key.type == "age" and key.service is None for key in keys):
        remedies.append("name a readable file with the age key in SOPS_AGE_KEY_FILE")
    if any(key.type == "pgp" for key in keys):
        remedies.append("install gpg and import the key into GNUPGHOME")
    if tried := sorted({key.service for key in keys if key.service and key.is_allowed(services)}):
        remedies.append(f"check the credentials for {tried[0]}, and that it answers")
    if refused := sorted({key.service for key in keys if key.service and not key.is_allowed(services)}):
        remedies.append(f"if you trust that service, allow it with --sops-key-service {refused[0]}")
    remedies.append("add the reconciler's key with sops updatekeys")
    problem = f"no key here opens it, and it is encrypted for {listing([key.name for key in keys], 3)}"
    return CannotDecrypt(f"{problem}; {', or '.join(remedies)}", is_retryable=bool(tried))
