// Package permadiff compares Kubernetes objects by meaning and makes the smallest write that
// converges, so that an operator neither restarts pods at every sync nor misses a removal.
//
// Make one [Comparer] at start-up and share it. [Comparer.Compare] only reports.
// [Comparer.Sync] also writes, through a [Client]. [Comparer.Plan] and [Comparer.Stamp] serve
// operators that send their own writes.
//
// # Objects
//
// Wherever a function takes an object, it may be a typed struct or a pointer to one, an
// Unstructured, a map, or one JSON or YAML document as a string or bytes. A live object that is
// nil or an empty struct does not exist. Only Stamp changes the object that it is given.
//
// An empty TypeMeta, as client-go returns it, is filled in from the other object, the Go type,
// or live's managedFields. Only a typed custom resource that has no live counterpart needs its
// APIVersion set.
//
// # The engine
//
// The work is done by the same Rust engine as in the permadiff command, embedded as WebAssembly.
// The package needs no cgo and imports nothing from k8s.io. The module
// github.com/permadiff/permadiff/go/adapters connects it to client-go and controller-runtime.
//
// The first process on a machine compiles the engine, and keeps the result under
// [os.UserCacheDir], from where later ones load it. The environment variable PERMADIFF_ENGINE_CACHE
// names another directory, or is "off". Without a writable directory, each process compiles.
package permadiff
