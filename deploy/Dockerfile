# From the repository's root: docker build --file deploy/Dockerfile --tag tracegrade:0.2.0 .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# "[local]" adds PyTorch, for the evaluators that run a model; "[train]" adds scikit-learn, for `tracegrade train`.
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY collector collector
COPY evaluators evaluators
RUN python -m venv --without-pip /opt/tracegrade \
    && pip --python /opt/tracegrade/bin/python install --no-cache-dir --constraint constraints.txt ".${EXTRAS}"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --home-dir /data --create-home --shell /usr/sbin/nologin tracegrade
COPY --from=build /opt/tracegrade /opt/tracegrade
ENV PATH=/opt/tracegrade/bin:$PATH
ENV TRACEGRADE_HOST=0.0.0.0
ENV TRACEGRADE_STORE=sqlite:////data/tracegrade.db
COPY deploy/healthcheck.py /opt/healthcheck.py
# A number, because Kubernetes cannot tell from a name that the user is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 4317 4318 9464
HEALTHCHECK --interval=10s --timeout=8s --start-period=60s CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["tracegrade"]
CMD ["serve"]
