# Builds the wheel and the archive, and keeps them as an artifact of the run. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: sudo apt-get update && sudo apt-get install -y gdb qemu-system-arm cpio debian-archive-keyring
      - run: scripts/release
      - run: scripts/release aarch64
      - run: scripts/measure install release
      - uses: actions/upload-artifact@v4
        with:
          name: dbgprof
          path: target/dist-files/
