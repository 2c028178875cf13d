# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu  -t huddle:cpu  .
#   docker build -f docker/Dockerfile --target cuda -t huddle:cuda .
# Ray wants one Python, to the patch level, on every node, so both images share this base.
ARG BASE=python:3.14.8-slim-bookworm

FROM ${BASE} AS base
# g++ is for torch.compile, wget for KubeRay's probes, rsync and ssh for `ray up`.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*
# With this file in its home, a Ray head does not ask cloud metadata addresses where it runs.
RUN useradd --create-home --uid 1000 --shell /bin/bash huddle \
    && echo '{}' > /home/huddle/ray_bootstrap_config.yaml \
    && mkdir /shared \
    && chown huddle:huddle /shared /home/huddle/ray_bootstrap_config.yaml
ENV PIP_NO_CACHE_DIR=1 \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=none
# The tested versions, as constraints, which may name no extras.
COPY requirements.txt /opt/huddle/
RUN sed 's/\[.*\]//' /opt/huddle/requirements.txt > /opt/huddle/constraints.txt
WORKDIR /home/huddle
CMD ["huddle", "--help"]

FROM base AS cuda
# The default build of torch brings its CUDA libraries along; the host supplies the driver.
RUN pip install -c /opt/huddle/constraints.txt torch
COPY . /opt/huddle/source
RUN pip install -c /opt/huddle/constraints.txt "/opt/huddle/source[all]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS cpu
ARG TORCH_OPTIONS="--index-url https://download.pytorch.org/whl/cpu"
RUN pip install -c /opt/huddle/constraints.txt ${TORCH_OPTIONS} torch
COPY . /opt/huddle/source
RUN pip install -c /opt/huddle/constraints.txt "/opt/huddle/source[all]"
USER 1000
