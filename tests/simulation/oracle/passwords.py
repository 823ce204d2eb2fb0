"""The promises about a release that generates a password, and so is rendered at apply."""

import json

from tests.simulation.cluster import SYSTEM_NAMESPACE
from tests.simulation.desired import PASSWORD_ANNOTATION, decoded
from tests.simulation.oracle.facts import Violation


def password_in(key, body):
    """Return the password that an object has, or None."""
    if key.namespace == SYSTEM_NAMESPACE:
        return None
    if key.kind == "Secret":
        return decoded(body["data"]["key"])
    if key.kind == "ConfigMap" and key.name.endswith("-client"):
        return body["data"]["key"]
    return body["metadata"].get("annotations", {}).get(PASSWORD_ANNOTATION)


def writes_no_placeholder(facts, write):
    if write.new and write.key.namespace != SYSTEM_NAMESPACE and "knownAtApply" in json.dumps(write.new):
        raise Violation("writes no placeholder", f"{write.key} has one")


def keeps_its_password(facts, write):
    """It holds until the cluster enforces a commit that takes the release away, and for delete hooks even then."""
    known, desired = facts.passwords[write.cluster.name], facts.history[write.commit]
    staying = {
        (app.namespace, app.name)
        for app in desired.apps.values()
        if app.has_password and write.cluster.name in (desired.shares(app.identity) or [write.cluster.name])
    }
    facts.may_change_password.update((write.cluster.name, release) for release in known.keys() - staying)
    if write.verb != "apply" or not (password := password_in(write.key, write.new)):
        return
    release = write.key.namespace, write.new["metadata"]["labels"]["app"]
    is_delete_hook = write.key.kind == "Job" and write.key.name.endswith("-delete")
    if not is_delete_hook and (write.cluster.name, release) in facts.may_change_password:
        facts.may_change_password.remove((write.cluster.name, release))
        del known[release]
    facts.judged["password that is written again"] += release in known and bool(write.old)
    if known.setdefault(release, password) != password:
        raise Violation("keeps its password", f"{write.key} got {password} in the place of {known[release]}")


def differences(cluster, apps):
    """Return how the passwords and the kept renders of a cluster differ from what these apps need."""
    apps, found = [app for app in apps if app.has_password], []
    for app in apps:
        keys = [key for key in (app.secret_key, app.client_key, app.key) if key in cluster.objects]
        if len({password_in(key, cluster.objects[key]) for key in keys}) > 1:
            found.append(f"{cluster.name} has several passwords for {app.key}")
    renders = (body for key, body in cluster.objects.items() if key[1:3] == ("Secret", SYSTEM_NAMESPACE))
    kept = {body["metadata"]["annotations"]["actuator.dev/app"] for body in renders}
    needed = {f"release {app.namespace}/{app.name}" for app in apps}
    found += [f"{cluster.name} still keeps the render of {name}" for name in sorted(kept - needed)]
    return found + [f"{cluster.name} keeps no render of {name}" for name in sorted(needed - kept)]
