"""Planning with Helm releases."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from actuator.sandbox.programs import find_programs
from benchmarks.measure import beside_release, measure, side_by_side, versions
from benchmarks.repos import write
from tests.helm import charts
from tests.support import files

_RELEASES, _CLUSTERS, _REGIONS = 20, 100, 5
_SAMPLED_PAIRS = 40


def helm(scratch: Path) -> Iterator[str]:
    """Every release has other values in each region, so there are 100 distinct renders."""
    program = find_programs(["helm"], ["kubernetes-helm 4.2.*"])["helm"]
    repo = scratch / "repo"
    subprocess.run([program, "create", scratch / "shop"], check=True, capture_output=True)
    (repo / "charts").mkdir(parents=True)
    chart = (scratch / "shop").rename(repo / "charts/shop")
    names = [f"app-{number}" for number in range(_RELEASES)]
    overrides = [
        files.override(
            f"r{region}", "HelmRelease", name, "spec.values.image.tag", f"v{region}", "helm.toolkit.fluxcd.io/v2"
        )
        for region in range(_REGIONS)
        for name in names
    ]
    spread = {"spreadMode": "Duplicate", "topologyKey": "region", "overrides": overrides}
    releases = [charts.release(name, values={"image": {"tag": "v0"}}) for name in names]
    targets = [files.target(f"c{number}", {"region": f"r{number % _REGIONS}"}) for number in range(_CLUSTERS)]
    write(repo / "all.yaml", [*releases, *targets, files.policy("shop", spreadConstraints=spread)])
    write(repo / "actuator.yaml", [{"helm": "render"}])

    path = f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}"
    commands = [
        [
            "env",
            f"XDG_CACHE_HOME={scratch}/cache/{version.name}",
            f"PATH={path}",
            *version.command("plan", "--repo", repo),
        ]
        for version in versions(scratch)
    ]
    template = f"{shlex.quote(program)} template app-$n {shlex.quote(str(chart))} -n shop --set image.tag=v$n"
    yield f"cold, one run: {beside_release(*map(measure, commands))}"
    loop = f"for n in $(seq {_SAMPLED_PAIRS}); do {template}; done"
    peer, warm, warm_before = side_by_side(["sh", "-ec", loop], *commands)
    all_pairs = peer.seconds * _RELEASES * _CLUSTERS / _SAMPLED_PAIRS
    yield f"warm: {beside_release(warm, warm_before)}"
    ratio = all_pairs / warm.seconds
    yield f"helm template for each pair, from a sample of {_SAMPLED_PAIRS}: {all_pairs:.0f} s; {ratio:.0f} times faster"
