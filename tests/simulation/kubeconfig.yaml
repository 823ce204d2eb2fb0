# Only the names count: requests go to `api_server.py`, and no socket is opened.
clusters:
  - {name: east, cluster: {server: east.invalid}}
  - {name: north, cluster: {server: north.invalid}}
  - {name: south, cluster: {server: south.invalid}}
  - {name: west, cluster: {server: west.invalid}}
contexts:
  - {name: east, context: {cluster: east}}
  - {name: north, context: {cluster: north}}
  - {name: south, context: {cluster: south}}
  - {name: west, context: {cluster: west}}
