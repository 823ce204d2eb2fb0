# Build from the root of the checkout: docker build --file deploy/Dockerfile --tag actuator .
FROM mambaorg/micromamba:2 AS kustomize
RUN micromamba create --yes --prefix /tmp/tools --override-channels --channel conda-forge "kustomize=5.8"

FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/actuator \
 && /opt/actuator/bin/pip install --no-cache-dir --constraint /source/requirements.lock /source

FROM python:3.11-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --home-dir /tmp --no-create-home actuator
COPY --from=kustomize /tmp/tools/bin/kustomize /usr/local/bin/kustomize
COPY --from=build /opt/actuator /opt/actuator
ENV PATH=/opt/actuator/bin:$PATH
USER 65532
# git leaves children behind, which an init must reap.
ENTRYPOINT ["tini", "--", "actuator"]
