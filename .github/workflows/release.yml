# A tag vX.Y.Z builds every package and drafts a GitHub release. Nothing goes to a registry until
# the repository variable for it is set: see docs/testing.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run: { shell: bash }

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      matrix:
        include:
          # In Debian 12, since a binary needs a C library as new as the one it was built on.
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, image: "rust:1.95-bookworm" }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, image: "rust:1.95-bookworm" }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, ending: .exe }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: rigorrun-${{ matrix.target }}${{ matrix.ending }}
      BUILT: target/${{ matrix.target }}/release/rigorrun${{ matrix.ending }}
      # As the wheels' names promise.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --locked --release --target "$TARGET" && cp "$BUILT" "$BINARY"
      - name: The binary is the tag's version, and runs
        run: |
          test "$("./$BINARY" --version)" = "rigorrun ${GITHUB_REF_NAME#v}"
          "./$BINARY" helpdesk try
      - uses: actions/upload-artifact@v7
        with:
          name: binary-${{ matrix.target }}
          path: ${{ env.BINARY }}

  pack:
    needs: build
    runs-on: ubuntu-24.04
    permissions: { contents: read, id-token: write, attestations: write }
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v8
        with: { pattern: binary-*, merge-multiple: true, path: dist/binaries }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Pack
        env:
          NPM_NAME: ${{ vars.NPM_NAME }}
          PYPI_NAME: ${{ vars.PYPI_NAME }}
        run: |
          binaries=()
          for file in dist/binaries/*; do
            target=${file##*/rigorrun-}
            binaries+=("${target%.exe}=$file")
          done
          python3 packaging/pack.py --out dist --npm-name "$NPM_NAME" --pypi-name "$PYPI_NAME" \
            --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "${binaries[@]}"
      - uses: actions/attest-build-provenance@v4
        with:
          subject-path: |
            dist/binaries/*
            dist/npm/**/*.tgz
            dist/wheels/*
      - uses: actions/upload-artifact@v7
        with: { name: dist, path: dist }

  github:
    needs: [test, pack]
    runs-on: ubuntu-24.04
    permissions: { contents: write }
    steps:
      - uses: actions/download-artifact@v8
        with: { name: dist, path: dist }
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mapfile -t files < <(find dist -type f)
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag "${files[@]}"

  npm:
    if: vars.NPM_NAME != ''
    needs: [test, pack]
    runs-on: ubuntu-24.04
    environment: release
    permissions: { id-token: write }
    steps:
      - uses: actions/download-artifact@v8
        with: { name: dist, path: dist }
      # Trusted publishing needs npm 11.5.1.
      - uses: actions/setup-node@v6
        with: { node-version: 24 }
      - name: Publish the binaries, then the launcher that needs them
        run: |
          for package in ./dist/npm/platforms/*.tgz ./dist/npm/*.tgz; do
            npm publish "$package" --access public --provenance
          done

  pypi:
    if: vars.PYPI_NAME != ''
    needs: [test, pack]
    runs-on: ubuntu-24.04
    environment: release
    permissions: { id-token: write }
    steps:
      - uses: actions/download-artifact@v8
        with: { name: dist, path: dist }
      - uses: pypa/gh-action-pypi-publish@release/v1
        with: { packages-dir: dist/wheels }

  crates:
    if: vars.PUBLISH_CRATES == 'true'
    needs: [test, pack]
    runs-on: ubuntu-24.04
    environment: release
    permissions: { contents: read, id-token: write }
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      # Built before the token is asked for, which is short-lived.
      - run: cargo package --locked --workspace
      - id: token
        uses: rust-lang/crates-io-auth-action@v1
      - run: cargo publish --locked --workspace --no-verify
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.token.outputs.token }}
