package permadiff

import (
	"context"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// A Comparer compares and syncs objects. It is safe for concurrent use, and needs no closing.
//
// The zero value has no options and is ready to use. Keep one Comparer for each cluster: between
// syncs it remembers CRDs, which objects were in sync, and what admission did to them.
type Comparer struct {
	config   config
	memories memories
	schemas  schemas
	steady   steadySyncs
}

// New returns a Comparer, after checking the options. The first call in a process compiles the
// engine, which takes over a CPU second, or loads it from the cache that the package's overview
// describes. Later calls are cheap.
func New(options ...Option) (*Comparer, error) {
	config, err := config{}.with(options)
	if err != nil {
		return nil, err
	}
	if config.previous.given || config.live.given {
		return nil, inputError("Previous and Live describe one object: give them to a method, not to New")
	}
	if _, err := call(context.Background(), config.settings, "check"); err != nil {
		return nil, err
	}
	return &Comparer{config: config}, nil
}

// Compare reports how live differs from desired. It needs no cluster.
func (c *Comparer) Compare(ctx context.Context, desired, live any, options ...Option) (*Report, error) {
	results, err := c.callWithPair(ctx, "compare", desired, live, options)
	if err != nil {
		return nil, err
	}
	return decodeReport(results)
}

// Checksum returns a checksum of a ConfigMap's files. Put it in an annotation of a pod template,
// and the pods restart when a file changes, and only then.
//
// Metadata does not count, nor does the order of keys. [Rules] do: an ignored key is left out, and
// a file that is compared as json, yaml, ini or the like is summed by its meaning. Later releases
// give the same sums. A Secret is refused, since a short value could be guessed from its checksum.
func (c *Comparer) Checksum(ctx context.Context, configMap any, options ...Option) (string, error) {
	results, err := c.callWithPair(ctx, "checksum", configMap, nil, options)
	if err != nil {
		return "", err
	}
	return string(results[0]), nil
}

func (c *Comparer) callWithPair(ctx context.Context, op string, desired, live any, options []Option) ([][]byte, error) {
	config, err := c.config.with(options)
	if err != nil {
		return nil, err
	}
	if config.live.given {
		return nil, inputError("the Live option is for Sync")
	}
	objects, err := encodeObjects(desired, optional{live, true}, config.previous)
	if err != nil {
		return nil, err
	}
	return call(ctx, config.settings, op, objects.args()...)
}

func call(ctx context.Context, settings []engine.Setting, op string, args ...[]byte) ([][]byte, error) {
	pool, err := engine.Shared()
	if err != nil {
		return nil, wrap(err)
	}
	results, err := pool.Call(ctx, settings, op, args...)
	if err != nil {
		return nil, wrap(err)
	}
	return results, nil
}
