# One image for the gateway and all four pools. From the repository's root:
#   docker build -f deploy/Dockerfile -t lookalike .
# constraints.txt records the versions that were tested on this Python.
FROM python:3.11-slim-bookworm AS build

# Extras of pyproject.toml, with commas between. `surf` has no wheel for Arm.
ARG EXTRAS=
WORKDIR /source
COPY . .
RUN python -m venv /opt/lookalike \
    && /opt/lookalike/bin/pip install --no-cache-dir -c constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim-bookworm

# A new volume takes its owner from the image's folder, and is root's if the image has none.
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/lookalike lookalike \
    && install -d -o lookalike -g lookalike /var/lib/lookalike/models
COPY --from=build /opt/lookalike /opt/lookalike
ENV PATH="/opt/lookalike/bin:$PATH"
# All that is written goes to one folder, so the rest can be read-only. None of it need be kept.
ENV HOME=/var/lib/lookalike
ENV LOOKALIKE_HOME=/var/lib/lookalike
ENV LOOKALIKE_MODEL_CACHE=/var/lib/lookalike/models
ENV TMPDIR=/var/lib/lookalike
ENV NUMBA_CACHE_DIR=/var/lib/lookalike/numba
VOLUME /var/lib/lookalike
WORKDIR /var/lib/lookalike
USER 10001:10001
EXPOSE 8470
ENTRYPOINT ["lookalike"]
CMD ["gateway", "--host", "0.0.0.0"]
