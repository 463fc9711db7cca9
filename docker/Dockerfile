# Build from the project's root: docker build --file docker/Dockerfile --tag nifi-udf .
ARG NIFI_VERSION=2.3.0

# Every stage has NiFi's own Python, for which the packages must be built.
FROM apache/nifi:${NIFI_VERSION} AS source
COPY --chown=nifi:nifi . /tmp/nifi-udf

FROM source AS bundle
# More packages for scripts to import, separated by spaces.
ARG REQUIREMENTS=""
# hadolint ignore=SC2086
RUN set -f && sh /tmp/nifi-udf/docker/install.sh "${NIFI_HOME}" ${REQUIREMENTS}

# An optional Ray head for TableUDF.
FROM source AS ray
ARG REQUIREMENTS=""
# The lock pins the versions.
# hadolint ignore=DL3013,SC2086
RUN set -f && python3 -m venv /home/nifi/ray \
    && /home/nifi/ray/bin/pip install --no-cache-dir --constraint /tmp/nifi-udf/requirements.lock \
        /tmp/nifi-udf "ray[client,default]" ${REQUIREMENTS} \
    && mkdir -m 700 /home/nifi/.ray
ENV PATH=/home/nifi/ray/bin:${PATH}
ENTRYPOINT ["sh", "-c", "ray get-auth-token --generate >/dev/null && exec ray start --head --block --disable-usage-stats --include-dashboard=false"]

# NiFi's entry point stays, and with it HTTPS and the login.
FROM apache/nifi:${NIFI_VERSION}
# That is the user nifi. A number lets Kubernetes see that it is not root.
USER 1000
# Not into nar_extensions: that is a volume, which would keep an old bundle after an upgrade.
COPY --from=bundle ${NIFI_HOME}/lib/nifi-udf.nar ${NIFI_HOME}/lib/
# For uploaded NARs and Ray's token. A volume on a missing folder would belong to root.
RUN mkdir -p "${NIFI_HOME}/nar_repository" && mkdir -m 700 /home/nifi/.ray
ENV XDG_CACHE_HOME=${NIFI_HOME}/state/cache
