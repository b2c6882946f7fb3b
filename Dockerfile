# The team gateway. See docs/gateway.md.
FROM python:3.13-slim AS build
RUN python -m venv /opt/pointsman
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN /opt/pointsman/bin/pip install --no-cache-dir "/source[gateway]"

FROM python:3.13-slim
RUN useradd --uid 10001 pointsman && install -d -o pointsman -m 0700 /data
COPY --from=build /opt/pointsman /opt/pointsman
ENV PATH=/opt/pointsman/bin:$PATH POINTSMAN_HOME=/data PYTHONUNBUFFERED=1
USER pointsman
VOLUME /data
EXPOSE 7469
HEALTHCHECK --interval=10s --timeout=10s --start-period=20s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:7469/ready')"]
ENTRYPOINT ["pointsman", "gateway"]
CMD ["serve", "--host", "0.0.0.0"]
