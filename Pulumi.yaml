name: quickstart
description: One Restate service, rolled out version by version. `npm run demo` runs it.
runtime: nodejs
main: examples/quickstart/index.ts
