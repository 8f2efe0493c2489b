# Differences that the guard may undo, beyond order and spelling. docs/guard.md has an example.
apiVersion: permadiff/v1
kind: Rules
rules: []
