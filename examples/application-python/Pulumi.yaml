name: greeter-application-python
description: A whole Restate service, with its configuration, storage, permissions and Ingress
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
