"""Random values and `lookup` give what they would under Helm."""

import base64

MORE = {"webhooks": ["first", "second"], "keys": ["password", "token"]}
IGNORE = [
    {"kind": "Secret", "name": "credentials", "paths": ["data"]},
    {"kind": "Secret", "name": "authority", "paths": ["data"]},
    {"kind": "ValidatingWebhookConfiguration", "paths": ["webhooks[*].clientConfig.caBundle"]},
]


def authorities(trial):
    webhooks = f"ValidatingWebhookConfiguration/{trial.namespace}"
    bundles = [trial.value(webhooks, f"webhooks.{number}.clientConfig.caBundle") for number in (0, 1)]
    return {trial.value("Secret/authority", "data.ca"), *bundles}


def install_upgrade_and_repair(trial):
    trial.install()
    authority, password = trial.value("Secret/authority", "data.ca"), trial.value("Secret/credentials", "data.password")

    trial.upgrade(**MORE)
    assert authorities(trial) == {authority}
    assert trial.value("Secret/credentials", "data.password") == password
    assert len(trial.value("Secret/credentials", "data.token")) == 16

    trial.repair("secrets", "authority")
    assert authorities(trial) == {authority}


def test_generated_values_are_shared_and_kept_as_under_helm(trial_of):
    trial = trial_of("generated")
    install_upgrade_and_repair(trial)
    trial.commit_something_else()
    password = trial.value("Secret/credentials", "data.password")
    trial.remove()
    trial.reinstall()
    assert trial.value("Secret/credentials", "data.password") != password


def test_ignore_rules_split_no_authority_and_hide_no_new_key(trial_of):
    install_upgrade_and_repair(trial_of("generated", ignore=IGNORE))


def test_a_takeover_keeps_every_password(trial_of, clusters, ns):
    trial = trial_of("generated")
    trial.install_with_helm_on_both()
    for number in (1, 2):
        clusters[number].patch("secrets", ns, "credentials", {"data": {"admin": base64.b64encode(b"mine").decode()}})

    trial.take_over()
    assert trial.value("Secret/credentials", "data.admin") == "mine"

    trial.upgrade(**MORE)
    assert trial.value("Secret/credentials", "data.admin") == "mine"
