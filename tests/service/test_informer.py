"""The cache of `run`, on a real API server."""

import asyncio
import re

import pytest

from actuator.cluster.api import Api
from actuator.cluster.discovery import Discovery
from actuator.cluster.informer import Collection, Informer
from actuator.cluster.kubeconfig import Kubeconfig
from actuator.cluster.watching import WatchingReader
from actuator.model.objects import ObjectId
from tests.support.clusters import eventually
from tests.support.files import config_map, obj, template


def with_informer(clusters, collection, story):
    """Runs a story. While it calls a cluster without `await`, the informer gets no event."""

    async def run():
        api, changed = Api(Kubeconfig(str(clusters.kubeconfig)).context(["wlc-1"])), []
        informer = Informer(api, collection, lambda key, *_: changed.append(key and key.name))
        try:
            await informer.objects()
            await story(informer, changed)
        finally:
            informer.stop()
            await api.close()

    asyncio.run(run())


def test_an_object_that_its_deletion_called_terminating_goes_with_its_event(clusters, ns):
    pods = [obj("v1", "Pod", name, ns, spec=template(name, nodeSelector={ns: "on"})["spec"]) for name in ("a", "b")]
    clusters[1].create(obj("v1", "Namespace", ns), obj("v1", "ServiceAccount", "default", ns), pods[0])

    async def story(informer, changed):
        # A pod that does not run goes at once, but the answer has it with a deletionTimestamp.
        informer.remember(clusters[1].request("DELETE", clusters[1].path("pods", ns, "a")))
        clusters[1].create(pods[1])
        await asyncio.to_thread(eventually, lambda: "b" in changed)
        assert [key.name for key in await informer.objects()] == ["b"]

    with_informer(clusters, Collection(("", "Pod"), clusters[1].path("pods", ns)), story)


def test_a_new_list_tells_of_what_changed_while_there_was_no_watch(clusters, ns):
    maps = [config_map(ns, name, labels={"ours": "yes"}) for name in ("same", "edited", "deleted", "added")]
    clusters[1].create(obj("v1", "Namespace", ns), *maps[:3])

    async def story(informer, changed):
        informer.stop()
        clusters[1].patch("configmaps", ns, "edited", {"data": {"key": "edited"}})
        clusters[1].delete("configmaps", ns, "deleted")
        clusters[1].create(maps[3])
        await informer.objects()
        assert sorted(changed) == ["added", "deleted", "edited"]

    with_informer(clusters, Collection(("", "ConfigMap"), clusters[1].path("configmaps", ns), "ours=yes"), story)


@pytest.mark.parametrize(("later_edits", "changes"), [(0, []), (1, ["settings"])])
def test_the_event_of_our_own_write_is_no_change_even_if_it_comes_before_the_answer(clusters, ns, later_edits, changes):
    key, path = ObjectId("", "ConfigMap", ns, "settings"), clusters[1].path("configmaps", ns)
    clusters[1].create(obj("v1", "Namespace", ns))

    async def story():
        api, told = Api(Kubeconfig(str(clusters.kubeconfig)).context(["wlc-1"])), []
        reader = WatchingReader(api, Discovery(api), lambda: told.append(None))
        try:
            await reader.objects(ns, {key: "v1"}, ())
            reader.take_changes()
            answer = clusters[1].request("POST", path, json=config_map(ns, labels={"actuator.dev/owner": ns}))
            for _ in range(later_edits):
                clusters[1].patch("configmaps", ns, "settings", {"data": {"key": "edited"}})
            await asyncio.to_thread(eventually, lambda: len(told) > later_edits)
            reader.remember(key, answer)
            return reader.has_changes, [changed.name for changed in reader.take_changes()]
        finally:
            reader.forget_all()
            await api.close()

    assert asyncio.run(story()) == (bool(changes), changes)


@pytest.mark.parametrize("count", [1, 5])  # a few are asked for by name, and more are listed
def test_a_secret_that_is_not_ours_is_kept_without_its_values(clusters, ns, count):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": '{"stringData": {"key": "hunter2"}}'}
    clusters[1].create(obj("v1", "Namespace", ns))
    for number in range(count):
        body = obj("v1", "Secret", f"s{number}", ns, annotations=applied, stringData={"key": "hunter2"})
        clusters[1].request("POST", clusters[1].path("secrets", ns), json=body)
    wanted = {ObjectId("", "Secret", ns, f"s{number}"): "v1" for number in range(count)}

    async def read():
        api = Api(Kubeconfig(str(clusters.kubeconfig)).context(["wlc-1"]))
        reader = WatchingReader(api, Discovery(api), lambda: None)
        try:
            return await reader.objects(ns, wanted, ())
        finally:
            reader.forget_all()
            await api.close()

    objects = asyncio.run(read()).objects
    assert not re.search("hunter2|aHVudGVy", str([objects[key] for key in wanted]))
