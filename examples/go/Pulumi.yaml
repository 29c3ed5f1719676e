name: greeter-go
description: A Restate service, deployed from Go
runtime: go
