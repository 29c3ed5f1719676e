@echo off
where /q node
if errorlevel 1 (
  echo The restate plugin needs Node.js, and there is no 'node' on PATH. Install Node.js 26 or later and run Pulumi again. 1>&2
  exit /b 1
)
node "%~dp0bin\pulumi-resource-restate" %*
exit /b %errorlevel%
