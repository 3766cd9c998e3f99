name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    container: python:3.13-trixie # .ci/install is written for Debian, as root
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - name: Install npm and micromamba
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends npm
          curl -fsSL https://micro.mamba.pm/api/micromamba/linux-64/latest \
            | tar -xj -C /usr/local bin/micromamba
      - run: .ci/run

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        device: [cpu, cuda]
    steps:
      - uses: actions/checkout@v5
      - name: Build the CUDA image
        if: matrix.device == 'cuda'
        run: docker compose -f docker-compose.yml -f docker-compose.gpu.yml build serve
      - name: Build the CPU image, wait for its health check, and post a drawn lesion
        if: matrix.device == 'cpu'
        run: |
          docker compose up --build --wait
          curl --fail-with-body --silent -F file=@service/dermacaps_service/web/synthetic-lesion.jpg \
            'http://127.0.0.1:8000/predict?force=true' \
            | jq --exit-status '.malignancy_probability | numbers'
        shell: bash
      - if: failure()
        run: docker compose logs
