# The gateway with its model inside, so that a container starts with no download.
# See docs/deployment.md.
FROM python:3.11-slim AS build
ARG EXTRAS=redis
ARG HF_ENDPOINT=https://huggingface.co
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/askonce \
 && /opt/askonce/bin/pip install --no-cache-dir ".[${EXTRAS}]" \
 && /opt/askonce/bin/python -m askonce.encoders.install /opt/askonce/model \
 && chmod -R a+rX /opt/askonce/model

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home askonce \
 && install -d -o askonce -m 700 /data
COPY --from=build /opt/askonce /opt/askonce
ENV PATH=/opt/askonce/bin:$PATH \
    ASKONCE_HOST=0.0.0.0 \
    ASKONCE_ENCODER=/opt/askonce/model \
    ASKONCE_STORE=sqlite:////data/cache.db
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8787
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.getenv('ASKONCE_PORT', 8787)), timeout=5); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["askonce"]
CMD ["serve"]
