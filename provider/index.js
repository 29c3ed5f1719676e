// Where Pulumi's Node.js host starts the plugin; see PulumiPlugin.yaml.
require("../dist/bin/pulumi-resource-restate");
