// Package adapters holds the packages that connect permadiff to Kubernetes' client libraries:
// clientgo and ctrlruntime, and permadifftest for tests. The folder example has a whole operator.
//
// They are a module of their own so that the core package imposes no client-go version.
package adapters
