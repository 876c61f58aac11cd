# One image with all three programs. From the repository's root:
#
#   docker build --file deploy/docker/Dockerfile --tag railcheck .

FROM debian:12-slim AS build
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /source
# By itself, so that a change to the sources does not install the packages again.
COPY tools/packages.sh tools/
RUN source tools/packages.sh && install_missing "${build_packages[@]}"
COPY . .
RUN cmake -S . -B /build -G Ninja -DRAILCHECK_TESTS=OFF -DCMAKE_INSTALL_PREFIX=/usr/local \
    && cmake --build /build --parallel "$(nproc)" \
    && DESTDIR=/staged cmake --install /build --strip

# libibverbs with the NICs' user-space drivers. Debian 12's lacks Thor 2, Pollara and Data Direct.
FROM mambaorg/micromamba:2 AS conda
USER root
RUN micromamba create --yes --prefix /opt/rdma-core --override-channels --channel conda-forge \
        --no-deps rdma-core=65 libnl=3
# HIP's runtime, for AMD's GPUs, and the newer C++ runtime that it needs. Many nodes have only the kernel's
# driver, and a node's own ROCm may need a newer glibc.
RUN mkdir /opt/cxx && if [ "$(uname -m)" = x86_64 ]; then \
        micromamba create --yes --prefix /opt/rocm --override-channels --channel conda-forge hip-runtime-amd=6.3 \
        && cp -L /opt/rocm/lib/libstdc++.so.6 /opt/rocm/lib/libgcc_s.so.1 /opt/cxx; \
    else mkdir /opt/rocm; fi

FROM debian:12-slim
# tzdata has the time zones of sweeps.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        libabsl20220623 libgrpc++1.51 libhwloc15 libmnl0 \
        libprometheus-cpp-core1.0 libprotobuf32 libspdlog1.10 libsqlite3-0 libssl3 libyaml-cpp0.7 \
        libjemalloc2 libsnmp40 libcgraph6 libpugixml1v5 libutf8proc2 libzip4 tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY --from=conda /opt/rdma-core /opt/rdma-core
COPY --from=conda /opt/rocm /opt/rocm
COPY --from=conda /opt/cxx /usr/local/lib
RUN echo /opt/rdma-core/lib >/etc/ld.so.conf.d/rdma-core.conf && ldconfig
RUN groupadd --gid 65532 railcheck \
    && useradd --uid 65532 --gid 65532 --home-dir /var/lib/railcheck --shell /usr/sbin/nologin railcheck \
    && install -d -o 65532 -g 65532 /var/lib/railcheck
COPY --from=build /staged/usr/local/bin /usr/local/bin
COPY --from=build /staged/usr/local/lib/railcheck /usr/local/lib/railcheck
# As a number, which is how Kubernetes can tell that it is not root.
USER 65532:65532
WORKDIR /var/lib/railcheck
EXPOSE 7470 9470
CMD ["railcheck", "--help"]
