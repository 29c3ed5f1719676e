# Lets Pulumi run the plugin from this folder or from a git URL. Its `npm install` builds dist/, which index.js loads.
runtime:
  name: nodejs
  options:
    typescript: false
    packagemanager: npm
