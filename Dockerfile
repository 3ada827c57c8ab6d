FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --locked --release --bin hookpost \
    && strip target/release/hookpost \
    && mkdir /empty

# It has the C library and the system's certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/hookpost /usr/local/bin/hookpost
COPY --from=build --chown=65532:65532 /empty /data
USER 65532:65532
# With SQLite, mount a volume here: the data folder is made inside it.
WORKDIR /data
ENV HOOKPOST_LISTEN=0.0.0.0:8070
EXPOSE 8070
ENTRYPOINT ["/usr/local/bin/hookpost"]
CMD ["serve"]
