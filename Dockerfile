# Temporal's core needs glibc, which rules out Alpine.
FROM node:24.13.0-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts
# The core ships for five platforms, with its source.
RUN cd node_modules/@temporalio/core-bridge && rm -r sdk-core && \
    find releases -mindepth 1 -maxdepth 1 ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

FROM node:24.13.0-bookworm-slim AS helm
ARG TARGETARCH
ARG HELM=helm-v4.2.0-linux-${TARGETARCH}.tar.gz
WORKDIR /helm
ADD https://get.helm.sh/${HELM} https://get.helm.sh/${HELM}.sha256sum ./
RUN sha256sum --check "${HELM}.sha256sum" && tar --extract --strip-components 1 --file "${HELM}"

FROM node:24.13.0-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=helm /helm/helm /usr/local/bin/
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
USER 1000:1000
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["worker"]
