"""A chart's hooks and Jobs run when they would under Helm."""


def test_hooks_and_jobs_run_as_under_helm(trial_of):
    trial = trial_of("migrations")
    trial.install()
    assert [name.partition("-")[0] for name in trial.hooks] == ["schema", "notify"]

    trial.upgrade(**{"global": {"tag": "two"}})
    assert [name.partition("-")[0] for name in trial.hooks] == ["schema", "migrate", "notify"]
    assert any(key.startswith("Job/index-") and event == "is created" for key, event in trial.scene.events)
    assert trial.value("Service/cache", "metadata.labels.installing") == "false"

    trial.commit_something_else()
    trial.remove()
    assert trial.hooks == ["backup"]

    trial.reinstall()
    assert trial.value("Service/cache", "metadata.labels.installing") == "true"


def test_a_takeover_runs_no_hook_and_no_job(trial_of, clusters, ns):
    trial = trial_of("migrations")
    trial.install_with_helm_on_both()
    trial.take_over()
    assert not trial.scene.events

    # The actuator adopts only what it renders, so it would never prune the Job that is named for Helm's revision.
    for number in (1, 2):
        clusters[number].kubectl("--namespace", ns, "delete", "job", "index-1")
    trial.upgrade(**{"global": {"tag": "two"}})
    assert "migrate" in trial.hooks
