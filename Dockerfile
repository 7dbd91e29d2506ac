# Targets: cuda (the default) and cpu. The wheels bring the CUDA libraries; the host gives the driver.
FROM python:3.11.13-slim-bookworm AS base

FROM base AS build-cpu
WORKDIR /source
COPY . .
RUN TORCH_INDEX=https://download.pytorch.org/whl/cpu docker/install.sh cpu /opt/matclip

FROM base AS build-cuda
WORKDIR /source
COPY . .
RUN docker/install.sh cuda /opt/matclip

FROM base AS runtime
RUN useradd --uid 1000 --home-dir /data --no-create-home matclip && install -d -o matclip /data
COPY docker/healthcheck.py /opt/healthcheck.py
ENV PATH=/opt/matclip/bin:$PATH \
    MATCLIP_HOME=/data \
    NUMBA_CACHE_DIR=/data/numba
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 8000
# The first start builds the starter catalogue, and one after an upgrade may index anew.
HEALTHCHECK --interval=15s --timeout=10s --start-period=15m CMD ["python", "/opt/healthcheck.py", "8000"]
ENTRYPOINT ["matclip"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]

FROM runtime AS cpu
COPY --from=build-cpu /opt/matclip /opt/matclip

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/matclip /opt/matclip
