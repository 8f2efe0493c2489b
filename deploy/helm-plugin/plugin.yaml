# Adds `helm permadiff`, which runs the permadiff on your PATH. Helm 3 and 4 both read this format.
name: permadiff
version: 0.1.0
usage: Say what an upgrade would restart, delete or fail on
description: Previews `helm upgrade` with the same arguments, and changes nothing.
platformCommand:
- command: permadiff helm
