# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
x-gpu: &gpu
  image: dermacaps-cuda # a name of its own, so that an earlier CPU build is not reused
  pull_policy: build
  build:
    args:
      DEVICE: cuda
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: 1
            capabilities: [gpu, compute, utility]

services:
  serve:
    <<: *gpu
    command: [serve, --device, cuda]

  score:
    <<: *gpu
    image: dermacaps-cuda-score
    entrypoint: [dermacaps, score, /images, --out, /out, --device, cuda]
