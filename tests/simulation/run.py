"""One seeded run: random events, and then calm until the fleet has converged.

Each run draws its own few kinds of commit and fault. Runs that mix everything seldom get far in any one direction.
"""

from collections import Counter
from dataclasses import replace
from math import ceil
from random import Random

from tests.simulation import commits
from tests.simulation.cluster import Cluster
from tests.simulation.connection import Connection, Crash
from tests.simulation.desired import CLUSTERS, KINDS, Key
from tests.simulation.oracle import Oracle, Violation

STEPS = 100  # random events in a run
FAULTS = ("crash", "dead cluster", "stale report", "lagging reconciler", "lost inventory", "little room")
_STALE_STEPS = 15  # the age of the oldest report that may be served
_ROUNDS = 60  # of calm, after which a fleet that has not converged is stuck


class Run:
    """`driver_type` is made from the history, and has `report(cluster)` and `reconcile(connection, commit)`.

    `only` names the kinds of commit and fault to use, instead of drawing them.
    """

    def __init__(self, seed, driver_type, only=()):
        self.seed = seed
        self.random = random = Random(seed)
        self.commits = random.sample(list(commits.COMMITS), random.randint(2, 8))
        self.faults = [fault for fault in FAULTS if random.random() < 0.4]
        if only:
            self.commits = [kind for kind in only if kind not in FAULTS]
            self.faults = [kind for kind in only if kind in FAULTS]
        room = 6 if "little room" in self.faults else 100
        self.clusters = {name: Cluster(name, dict.fromkeys(KINDS, room)) for name in CLUSTERS}
        self.history = []
        self.oracle = Oracle(self.history, self.clusters)
        self.driver = driver_type(self.history)
        self.counts = Counter()
        self.events = []
        self._reports = {name: [] for name in CLUSTERS}  # each with the step at which it was made
        self._waits = {name: [] for name in CLUSTERS}
        self._calm = True

    def play(self):
        """Raises Violation."""
        self.commit("first", commits.first_commit(self.random))
        for _ in range(5):
            self.round()
        self._calm = False
        events = (self._pass, self._tick, self._random_commit, self._fault, self._approve, self._change_load)
        for event in self.random.choices(events, (55, 24, 9, 7, 3, 2), k=STEPS):
            self.counts["step"] += 1
            event()
        self._converge()
        self.counts += self.oracle.judged

    def explain(self, violation, last=70):
        """Return the seed, the last events and the state of the fleet, as text."""
        lines = [f"seed {self.seed}: {violation}", f"faults: {', '.join(self.faults)}"]
        lines += [*self.events[-last:], "at last:"]
        lines += [f"  git asks for {app}" for app in self.history[-1].apps.values()]
        for name, cluster in self.clusters.items():
            lines += [f"  {name} serves {cluster.serving(k)} of {cluster.replicas(k)} of {k}" for k in cluster.pods]
            lines += [f"  {name} waits: {wait.text}" for wait in self._waits[name]]
        return "\n".join(lines)

    def _log(self, text):
        if text not in self.events[-1:]:
            self.events.append(text)

    def commit(self, kind, desired):
        before = self.history[-1].apps if self.history else {}
        self._log(f"commit {len(self.history)}: {kind}; waves {desired.waves}, draining {sorted(desired.draining)}")
        for identity in KINDS:
            if desired.apps.get(identity) != before.get(identity):
                self._log(f"    {desired.apps.get(identity, f'no {identity}')}")
        self.history.append(desired)
        self.counts[kind] += 1

    def _random_commit(self):
        kind = self.random.choice(self.commits)
        self.commit(kind, commits.COMMITS[kind](self.random, self.history))

    def _approve(self):
        desired = self.history[-1]
        held = {wait.approval for waits in self._waits.values() for wait in waits if wait.approval}
        if held - desired.approvals:
            self.commit("approve", replace(desired, approvals=desired.approvals | held))

    def _strikes(self, fault, chance):
        return not self._calm and fault in self.faults and self.random.random() < chance

    def _fault(self):
        cluster = self.clusters[self.random.choice(CLUSTERS)]
        if cluster.dead:
            cluster.dead = False
            self._log(f"{cluster.name} answers again")
        elif cluster.inventory and self._strikes("lost inventory", 0.4):
            cluster.inventory = None
            self.counts["lost inventory"] += 1
            self._log(f"{cluster.name} loses its inventory")
        elif self._strikes("dead cluster", 1):
            cluster.dead = True
            self.counts["dead cluster"] += 1
            self._log(f"{cluster.name} stops answering")

    def _only_autoscaled_copy(self):
        """Return the cluster and key of the copy that gets all traffic, unless the app is absent or moving."""
        copies = [(cluster, key) for cluster in self.clusters.values() for key in cluster.copies("autoscaled")]
        return copies[0] if len(copies) == 1 else None

    def _change_load(self):
        if self._only_autoscaled_copy():
            self.oracle.load = self.random.choice((2, 5, 10))
            self._log(f"the load needs {self.oracle.load} replicas")
            self._tick()

    def _tick(self):
        if copy := self._only_autoscaled_copy():
            cluster, key = copy
            if Key("autoscaling", "HorizontalPodAutoscaler", key.namespace, key.name) in cluster.objects:
                self.counts["autoscaling"] += cluster.replicas(key) != self.oracle.load
                cluster.autoscale(key, self.oracle.load)
        for cluster in self.clusters.values():
            cluster.tick(self.random)
            self.counts["little room"] += any(not pod.scheduled for pods in cluster.pods.values() for pod in pods)
        self.oracle.watch()
        self._log("tick")

    def _ask(self, name):
        now, cluster = self.counts["step"], self.clusters[name]
        if cluster.dead:
            return None
        recent = [(step, report) for step, report in self._reports[name] if now - step <= _STALE_STEPS]
        if recent and self._strikes("stale report", 0.5):
            step, report = self.random.choice(recent)
            self.counts["stale report"] += 1
            self._log(f"  the report of {name} is {now - step} steps old")
            return report
        report = self.driver.report(cluster)
        self._reports[name] = [*recent, (now, report)]
        return report

    def _pass(self, name=None):
        cluster = self.clusters[name or self.random.choice(CLUSTERS)]
        if cluster.dead:
            return
        commit = len(self.history) - 1
        if commit and self._strikes("lagging reconciler", 0.4):
            commit = max(commit - self.random.randint(1, 2), 0)
            self.counts["lagging reconciler"] += 1
            self._log(f"the reconciler of {cluster.name} sees only commit {commit}")
        self.reconcile(cluster, commit)

    def reconcile(self, cluster, commit):
        writes_left = self.random.randint(0, 5) if self._strikes("crash", 0.5) else None
        self.oracle.before_pass(cluster, commit)
        try:
            connection = Connection(cluster, self.oracle, self._ask, self._log, writes_left)
            self._waits[cluster.name] = self.driver.reconcile(connection, commit)
        except Crash as crash:
            self.counts[f"crash before {crash}"] += 1
            self._log(f"  the reconciler of {cluster.name} crashes")

    def round(self):
        """Reconcile each cluster, and let the controllers act."""
        for name in CLUSTERS:
            self._pass(name)
        self._tick()

    def _make_room(self):
        """Give each cluster room for its share beside its old copies, and no more.

        A rollout cannot finish, nor an autoscaled copy arrive, without room for its present count.
        """
        for app in self.history[-1].apps.values():
            for cluster in self.clusters.values():
                needed = ceil(self.oracle.share(cluster, app.identity))
                is_here = needed and app.key in cluster.pods
                if is_here and (cluster.is_rolling_out(app.key) or app.identity == "autoscaled"):
                    needed = max(needed, cluster.replicas(app.key))
                old = sum(len(cluster.pods[key]) for key in cluster.copies(app.identity) if key != app.key)
                cluster.room[app.identity] = max(cluster.room[app.identity], needed + old)

    def _scale_up_by_hand(self):
        """Do as a wait for an autoscaled copy's size says, since that copy gets no traffic to make it grow."""
        app = self.history[-1].apps.get("autoscaled")
        if app and any(wait.reason == "size" for waits in self._waits.values() for wait in waits):
            for cluster in self.clusters.values():
                if self.oracle.share(cluster, app.identity) and app.key in cluster.pods:
                    self.counts["scaled up by hand"] += cluster.replicas(app.key) < self.oracle.load
                    cluster.autoscale(app.key, self.oracle.load)

    def _remove_finalizers_by_hand(self):
        """Do as a wait for a finalizer says, but only where git had divided its operator down to no replica."""
        for cluster in self.clusters.values():
            operators = cluster.copies("operator")
            is_waiting = any(wait.reason == "terminating" for wait in self._waits[cluster.name])
            if is_waiting and operators and not any(map(cluster.replicas, operators)):
                for key in [key for key, body in cluster.objects.items() if "deletionTimestamp" in body["metadata"]]:
                    self.counts["finalizer removed by hand"] += 1
                    del cluster.objects[key]

    def _converge(self):
        self._calm = True
        for cluster in self.clusters.values():
            cluster.dead = False
        self.commit("faults stop, and people mend what they broke", commits.mend(self.random, self.history))
        for number in range(_ROUNDS):
            if number >= _ROUNDS // 2:
                self._scale_up_by_hand()
                self._remove_finalizers_by_hand()
            self._make_room()
            self.round()
            self._approve()
            differences = self.oracle.differences()
            if not differences and not any(self._waits.values()):
                return
        reasons = Counter(reason for waits in self._waits.values() for reason in {wait.reason for wait in waits})
        facts = {f"{reason} waits on several clusters": count > 1 for reason, count in reasons.items()}
        raise Violation("converges", "; ".join(differences) or "a wait never ends", **facts)
