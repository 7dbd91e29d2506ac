name: matclip

x-common: &common
  init: true
  volumes:
    - data:/data
  environment:
    MATCLIP_API_KEY: ${MATCLIP_API_KEY:-}
    MATCLIP_GUARD_READS: ${MATCLIP_GUARD_READS:-}
    MATCLIP_WORKERS: ${MATCLIP_WORKERS:-}
    MATCLIP_CONCURRENT_FITS: ${MATCLIP_CONCURRENT_FITS:-}
    MATCLIP_MAX_QUEUED: ${MATCLIP_MAX_QUEUED:-}
    MATCLIP_MAX_QUEUED_MIB: ${MATCLIP_MAX_QUEUED_MIB:-}
    MATCLIP_STALL_SECONDS: ${MATCLIP_STALL_SECONDS:-}
    MATCLIP_CHECKPOINT: ${MATCLIP_CHECKPOINT:-}
    MATCLIP_PREDICTORS: ${MATCLIP_PREDICTORS:-}
    MATCLIP_LLM_URL: ${MATCLIP_LLM_URL:-}
    MATCLIP_LLM_MODEL: ${MATCLIP_LLM_MODEL:-}
    MATCLIP_LLM_KEY: ${MATCLIP_LLM_KEY:-}

x-gpu: &gpu
  <<: *common
  build:
    context: .
    target: cuda
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: all
            capabilities: [gpu]

x-server: &server
  restart: unless-stopped
  stop_grace_period: 5m # a batch in flight is allowed to finish
  ports:
    # Reads need no key by default, so it is published on loopback unless MATCLIP_BIND is set.
    - ${MATCLIP_BIND:-127.0.0.1}:8000:8000

x-job: &job
  profiles: [jobs]
  healthcheck:
    disable: true

services:
  matclip:
    <<: [*gpu, *server]

  matclip-cpu:
    <<: [*common, *server]
    profiles: [cpu]
    build:
      context: .
      target: cpu

  train:
    <<: [*gpu, *job]
    entrypoint: [matclip, train]

  index:
    <<: [*gpu, *job]
    entrypoint: [matclip, index]

volumes:
  data:
