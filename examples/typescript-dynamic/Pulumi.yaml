name: greeter-dynamic
description: A Restate service, deployed from TypeScript with no plugin
runtime: nodejs
main: index.ts
