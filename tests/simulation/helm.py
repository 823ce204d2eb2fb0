"""The simulation's one chart, and what helm does with it. The product's own code makes the preview."""

import json
from functools import partial
from random import Random

from actuator.model.at_apply import Lookup
from actuator.source.builders.helm_preview import Output, preview
from actuator.source.load.releases import TreeRenderer, _revision
from tests.simulation.desired import PASSWORD, decoded, encoded

# It renders the objects in its values. Where they name a Secret, it fills in that Secret's password, or a new one.
_TEMPLATE = """
{{ $password := "" }}
{{ with .Values.secret }}
{{ $found := lookup "v1" "Secret" $.Release.Namespace . }}
{{ $password = dig "data" "key" "" $found | b64dec | default (randAlphaNum 16) }}
{{ end }}
{{ range .Values.objects }}
---
{{ toJson . | replace "PASSWORD" $password | replace (b64enc "PASSWORD") (b64enc $password) }}
{{ end }}
""".replace("PASSWORD", PASSWORD)
CHART = {
    "charts/objects/Chart.yaml": "{apiVersion: v2, name: objects, version: 1.0.0}",
    "charts/objects/templates/all.yaml": _TEMPLATE,
}


def _run(random, request, situation, values):
    lookup = Lookup("v1", "Secret", request.options.namespace, values["secret"])
    if situation.asks and lookup not in situation.found:
        return lookup
    secret = situation.found.get(lookup)
    password = decoded(secret["data"]["key"]) if secret else random.randbytes(8).hex()
    return json.loads(
        json.dumps(values["objects"]).replace(PASSWORD, password).replace(encoded(PASSWORD), encoded(password))
    )


def render_chart(loop, program, files, request, situation):
    """Stand in for the product's function of this name, with chances that the seed determines."""
    random = Random(loop.chance("password", request.release.id))
    return _run(random, request, situation, request.options.values)


class RendererWithoutHelm(TreeRenderer):
    def _outputs(self, charts):
        return {request: _output(request, chart) for request, chart in charts.items()}


def _output(request, chart):
    if not request.options.values["secret"]:
        return Output(documents=request.options.values["objects"])
    return preview(partial(_run, Random(0), request), request, _revision(chart, request))
