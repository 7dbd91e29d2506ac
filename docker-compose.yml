name: matclip

x-common: &common
  init: true
  volumes:
    - data:/data
  environment:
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
  ports:
    # The service has no log-in, so it is published on loopback unless MATCLIP_BIND says otherwise.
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
