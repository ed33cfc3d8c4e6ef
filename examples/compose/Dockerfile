# rigorrun, built from this repository, whose root is the context. It has no browser and no sandbox.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package rigorrun

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home rigorrun \
    && install --directory --owner rigorrun /project
COPY --from=build /source/target/release/rigorrun /usr/local/bin/
USER rigorrun
WORKDIR /project
CMD ["rigorrun", "--help"]
