name: greeter-python
description: A Restate service, deployed from Python
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
