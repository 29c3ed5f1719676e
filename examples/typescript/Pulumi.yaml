name: greeter-typescript
description: A Restate service, deployed from TypeScript
runtime: nodejs
main: index.ts
