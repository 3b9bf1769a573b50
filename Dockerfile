FROM python:3.12-slim AS build
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/beespace
RUN /opt/beespace/bin/pip install --no-cache-dir -c /source/constraints.txt '/source[postgres]'

FROM python:3.12-slim
COPY --from=build /opt/beespace /opt/beespace
RUN useradd --uid 10001 beespace && install -d -o beespace -m 700 /data
USER 10001
ENV PATH=/opt/beespace/bin:$PATH BEESPACE_HOME=/data
VOLUME /data
EXPOSE 8420
HEALTHCHECK --interval=10s CMD python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/readyz')"
ENTRYPOINT ["beespace"]
CMD ["serve", "--host", "0.0.0.0"]
