# One image for every role, and for NATS. BASE can be any Debian 12 or later, with or without the packages below.
ARG BASE=debian:13-slim
FROM ${BASE}

RUN packages="python3-venv nats-server gcc libc6-dev make git"; \
    dpkg -s $packages >/dev/null 2>&1 || { \
        apt-get update && apt-get install -y --no-install-recommends ca-certificates $packages \
        && rm -rf /var/lib/apt/lists/*; }

# Wheels in deploy/wheels take the place of the package index, for a machine that cannot reach one.
COPY deploy/wheels /src/wheels
COPY pyproject.toml constraints.txt /src/
RUN cd /src && python3 -m venv /opt/waggle \
    && python3 -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb")); \
print(*p["project"]["dependencies"], *p["build-system"]["requires"], sep="\n")' > needs.txt \
    && /opt/waggle/bin/pip install --quiet --no-cache-dir -c constraints.txt -r needs.txt \
        $(ls wheels/*.whl >/dev/null 2>&1 && echo --no-index --find-links wheels)

COPY . /src/waggle
RUN /opt/waggle/bin/pip install --quiet --no-cache-dir --no-deps --no-index --no-build-isolation /src/waggle \
    && cp /src/waggle/deploy/healthy /src/waggle/deploy/set-up /opt/waggle/bin/ \
    && install -D -m 644 /src/waggle/deploy/nats.conf /etc/waggle/nats.conf \
    && chmod 755 /opt/waggle/bin/healthy /opt/waggle/bin/set-up \
    && git config --system safe.directory '*'

ENV PATH=/opt/waggle/bin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/tmp LANG=C.UTF-8
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["waggle"]
