# The image for pods, and for the hub and the worker beside this file. Build it at the top of the repository:
#
#   docker build -f deploy/Dockerfile -t YOUR-REGISTRY/beespace .
#
# Then add your project's toolchain, here or in an image that starts FROM this one. A pod runs as user 1000 and can
# write only to its clone, its home and /tmp, so install everything where all users can read it.
FROM node:22-slim AS node

FROM python:3.12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential ca-certificates curl git git-lfs openssh-client procps \
    && rm -rf /var/lib/apt/lists/*

COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
ARG AGENT_CLIS="@anthropic-ai/claude-code @openai/codex"
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
    && npm install --global $AGENT_CLIS \
    && npm cache clean --force

# Beespace has a Python environment of its own. That is not on PATH, where `python` and `pip` are your project's.
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/beespace \
    && /opt/beespace/bin/pip install --no-cache-dir -c /source/constraints.txt '/source[kubernetes,postgres]' \
    && ln -s /opt/beespace/bin/beespace /usr/local/bin/ \
    && rm -r /source

RUN useradd --uid 1000 --create-home agent
USER 1000
