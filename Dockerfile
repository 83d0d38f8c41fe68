# NVML is loaded from the host at run time, which needs cgo and glibc.
ARG BUILD_IMAGE=golang:1.26-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION=${VERSION}

FROM ${BASE_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends smartmontools \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/bin/taintd /usr/local/bin/taintd
ENTRYPOINT ["/usr/local/bin/taintd"]
CMD ["run"]
