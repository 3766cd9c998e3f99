FROM python:3.13-slim-trixie AS base


FROM base AS build
# cpu, or cuda. CUDA and cuDNN come as wheels, so both start from the same image.
ARG DEVICE=cpu
WORKDIR /src
COPY requirements/${DEVICE}.txt requirements.txt
RUN python -m venv /opt/dermacaps \
    && /opt/dermacaps/bin/pip install --no-cache-dir --no-deps --require-hashes \
        --only-binary :all: -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY pipeline pipeline
COPY models models
COPY service service
RUN /opt/dermacaps/bin/pip install --no-cache-dir --no-deps .


FROM base
ARG DEVICE=cpu
COPY --from=build /opt/dermacaps /opt/dermacaps
ENV PATH=/opt/dermacaps/bin:$PATH \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    DERMACAPS_DEVICE=${DEVICE} \
    DERMACAPS_HOST=0.0.0.0 \
    DERMACAPS_PORT=8000
USER 10001:10001
EXPOSE 8000
# http.client, because urllib would send the request to a site's HTTP_PROXY.
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['DERMACAPS_PORT'])); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["dermacaps"]
CMD ["serve"]
