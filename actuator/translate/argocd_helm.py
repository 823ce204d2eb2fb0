"""Translates the chart of an Argo CD Application into a HelmRelease.

See https://argo-cd.readthedocs.io/en/stable/user-guide/helm/. Values count in this order, the last the most:
the chart's own, `valueFiles`, `valuesObject` or else `values`, and `parameters`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from actuator.model import helm_set, well_known
from actuator.model.errors import FieldPath, InvalidValue
from actuator.model.objects import Body, dig, dig_map, dig_maps
from actuator.translate.apps import Found, LeftOut, Workspace, as_text, is_inside, joined, relative, texts
from actuator.translate.argocd_options import expand_environment
from actuator.translate.folders import kustomization, wrapper_folder
from actuator.translate.layout import as_name

HELM_FIELDS = {
    *("releaseName", "namespace", "values", "valuesObject", "valueFiles", "ignoreMissingValueFiles", "parameters"),
    *("fileParameters", "skipCrds", "skipSchemaValidation", "skipTests", "version", "apiVersions"),
}
_SOURCES = "source.toolkit.fluxcd.io/v1"
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")


@dataclass(frozen=True)
class ArgoChart:
    """One source of an Application, which is a chart."""

    workspace: Workspace
    application: Found
    at: FieldPath  # of the source
    folder: str | None  # None for a chart outside the repo
    refs: Mapping[str, bool]  # for each source that has a `ref`, whether it is this repo

    @property
    def helm(self) -> Body:
        return dig_map(self.application.body, *self.at, "helm")

    @property
    def release_name(self) -> str:
        return as_text(self.helm.get("releaseName")) or self.application.name

    @property
    def namespace(self) -> str:
        return (
            as_text(self.helm.get("namespace") or dig(self.application.spec, "destination", "namespace")) or "default"
        )

    def files(self) -> dict[str, list[Body]]:
        """Return the files to generate, by name. Raises LeftOut."""
        is_first = self.at[-1] in ("source", 0)
        name = as_name(self.application.name if is_first else f"{self.application.name}-{self.at[-1]}")
        metadata = {"name": name, "namespace": self.namespace}
        chart, repository = self._chart(metadata)
        own, outside = self._values_files()
        if own:
            # Flux's valuesFiles replace the chart's values.yaml, where Argo CD's come on top of it.
            default = joined(self.folder or "", "values.yaml")
            has_default = self.folder is None or default in self.workspace.files(self.folder)
            chart["valuesFiles"] = [default, *own] if has_default else own
            if self.folder is None and self.helm.get("ignoreMissingValueFiles"):
                chart["ignoreMissingValuesFiles"] = True
        keys = [f"{number}.yaml" for number in range(len(outside))]
        install: Body = {}
        if self.helm.get("skipCrds"):
            install["crds"] = "Skip"  # not the deprecated skipCRDs, which Flux no longer reads
        if self.helm.get("skipSchemaValidation"):
            install["disableSchemaValidation"] = True
        spec = {
            "releaseName": self.release_name,
            "chart": {"spec": chart},
            "install": install,
            "valuesFrom": [{"kind": "ConfigMap", "name": f"{name}-values", "valuesKey": key} for key in keys],
            "values": self.inline_values(),
        }
        release: Body = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": metadata}
        if versions := texts(self.helm, "apiVersions"):
            release["metadata"] = {**metadata, "annotations": {well_known.API_VERSIONS: ",".join(versions)}}
        files = {"release.yaml": [*repository, release | {"spec": {key: item for key, item in spec.items() if item}}]}
        if outside:
            files["kustomization.yaml"] = [self._kustomization(f"{name}-values", dict(zip(keys, outside, strict=True)))]
        return files

    def _kustomization(self, config_map: str, paths: Mapping[str, str]) -> Body:
        """Return a kustomization that puts values files, by key, into a ConfigMap beside the release."""
        here = wrapper_folder(self.workspace)
        generator = {
            "name": config_map,
            "namespace": self.namespace,
            "files": [f"{key}={relative(path, here)}" for key, path in paths.items()],
            "options": {"disableNameSuffixHash": True},
        }
        return kustomization(resources=["release.yaml"], configMapGenerator=[generator])

    def _chart(self, metadata: Body) -> tuple[Body, list[Body]]:
        """Return the release's chart, and the object that says where it is published."""
        if self.folder is not None:
            return {"chart": f"./{self.folder}", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}, []
        url, name, version = (self.application.text(*self.at, key) for key in ("repoURL", "chart", "targetRevision"))
        is_http = url.startswith(("http://", "https://"))
        spec = {"url": url} if is_http else {"type": "oci", "url": f"oci://{url.removeprefix('oci://')}"}
        repository = {"apiVersion": _SOURCES, "kind": "HelmRepository", "metadata": metadata, "spec": spec}
        reference = {"kind": "HelmRepository", "name": metadata["name"]}
        return {"chart": name, "version": version or "*", "sourceRef": reference}, [repository]

    def _values_files(self) -> tuple[list[str], list[str]]:
        """Return the values files that are in the chart, and then those elsewhere in the repo."""
        own: list[str] = []
        outside: list[str] = []
        for number, name in enumerate(texts(self.helm, "valueFiles")):
            at = (*self.at, "helm", "valueFiles", number)
            if self.folder is None and not name.startswith(("$", "/")) and "://" not in name:
                if outside:
                    remedy = "list the chart's first, and take the values that it overrides out of the repo's"
                    raise LeftOut(at, "a file of the chart comes after one of the repo", remedy)
                own.append(expand_environment(name, at))
            elif path := self._in_repo(name, at):
                is_own = self.folder is not None and is_inside(path, self.folder) and not outside
                (own if is_own else outside).append(path)
        return own, outside

    def _in_repo(self, name: str, at: FieldPath) -> str | None:
        """Return the path of a file that the source names, or None if it is missing and may be."""
        first, _, rest = name.partition("/")
        if self.refs.get(first.removeprefix("$")) and first.startswith("$"):
            path = joined(rest)
        elif self.folder is None or "$" in name or "://" in name:
            raise LeftOut(at, f"{name} is not in this repo", "copy the file here, and name that")
        else:
            path = joined(name) if name.startswith("/") else joined(self.folder, name)
        if path in self.workspace.files(joined(path, "..")):
            return path
        if self.helm.get("ignoreMissingValueFiles"):
            return None
        raise LeftOut(at, f"the repo has no file {path}", "correct the path")

    def all_values(self) -> list[Body]:
        """Return the values of a chart in the repo, weakest first."""
        own, outside = self._values_files()
        found = [self.workspace.parse(self.workspace.text(path), self.application.where) for path in own + outside]
        return [*(values for values in found if isinstance(values, dict)), self.inline_values()]

    def inline_values(self) -> Body:
        """Return the values that the Application itself gives. Raises LeftOut."""
        at = (*self.at, "helm")
        where = self.application.where.at(*at, "values")
        values = self.helm.get("valuesObject")
        if values is None:
            values = self.workspace.parse(as_text(self.helm.get("values")), where) or {}
        if not isinstance(values, dict):
            raise LeftOut(at, "its values are no map", "write them as key: value lines")
        for field in "parameters", "fileParameters":
            numbered = enumerate(dig_maps(self.helm, field))
            # Helm lets --set-string win over --set, whatever their order.
            for number, parameter in sorted(numbered, key=lambda item: bool(item[1].get("forceString"))):
                try:
                    values = self._with_parameter(values, parameter, (*at, field, number))
                except InvalidValue as error:
                    raise LeftOut((*at, field, number), error.problem, error.remedy) from None
        return values

    def _with_parameter(self, values: Body, parameter: Body, at: FieldPath) -> Body:
        """Return the values with one parameter set. Raises LeftOut or InvalidValue."""
        path = helm_set.parse_path(as_text(parameter.get("name")))
        for depth, part in enumerate(path):
            if isinstance(part, int) and self.helm.get("valueFiles") and dig(values, *path[:depth]) is None:
                raise LeftOut(at, "it sets an item of a list that a values file may hold", "move it to that file")
        if "path" in parameter:
            file = self._in_repo(as_text(parameter["path"]), at)
            value = self.workspace.text(file) if file else ""
        else:
            value = _parameter_value(parameter, at)
        result: Body = helm_set.with_value(values, path, value)
        return result


def _parameter_value(parameter: Body, at: FieldPath) -> Any:
    """Return a parameter's value as helm reads it, once Argo CD has escaped the commas outside a list."""
    text = expand_environment(as_text(parameter.get("value")), at)
    if not helm_set.is_list(text):
        text = _UNESCAPED_COMMA.sub(r"\\,", text)
    convert = str if parameter.get("forceString") else helm_set.typed
    return helm_set.parse_value(text, convert, "move it to valuesObject")
