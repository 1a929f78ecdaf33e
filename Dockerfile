# One image holds every program. Name one as the command: docker run evenkeel queue-processor --help

FROM node:24-trixie-slim AS build
# sqlite3 is compiled where its prebuilt binary cannot be downloaded.
RUN apt-get update && apt-get install -y --no-install-recommends g++ make python3
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts && npm rebuild sqlite3
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts && rm -rf node_modules/sqlite3/build/Release/obj*

FROM node:24-trixie-slim
ENV NODE_ENV=production
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/package.json /app/package.json
COPY --from=build /app/dist /app/dist
RUN npm install --global --ignore-scripts /app && install -d -o node -g node /data
USER node
# The default --data-dir, ./data/<service>, is then in /data.
WORKDIR /
CMD ["evenkeel", "--help"]
